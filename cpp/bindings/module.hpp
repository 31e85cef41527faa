// The parts of the extension module.
#pragma once

#include <pybind11/pybind11.h>

namespace topsvd::bindings {

void load_lapack();
void bind_sweeps(pybind11::module_& module);

/// Lets Ctrl-C through. Call without the GIL.
inline void check_signals() {
  const pybind11::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw pybind11::error_already_set();
}

}  // namespace topsvd::bindings

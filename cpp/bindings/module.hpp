// The parts of the extension module.
#pragma once

#include <pybind11/pybind11.h>

namespace topsvd::bindings {

void load_blas();
void bind_decompose(pybind11::module_& module);
void bind_instruments(pybind11::module_& module);
void bind_regression(pybind11::module_& module);
void bind_rows(pybind11::module_& module);
void bind_stacks(pybind11::module_& module);
void bind_streams(pybind11::module_& module);
void bind_sweeps(pybind11::module_& module);
void bind_rules(pybind11::module_& module);

}  // namespace topsvd::bindings

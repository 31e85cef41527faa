// The extension module.
#include "module.hpp"

#include <pybind11/stl.h>

#include "blas/threads.hpp"
#include "sources/source.hpp"
#include "support/resources.hpp"

namespace topsvd::bindings {
namespace {

namespace py = pybind11;

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  while (const KernelSet* set = supported_kernels(static_cast<int>(names.size()))) {
    names.emplace_back(set->name);
  }
  return names;
}

/// A ValueError with a `row` and a `column`, so that Python can add their names.
void translate_refused_entry(std::exception_ptr thrown) {  // NOLINT(*-unnecessary-value-param)
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const RefusedEntry& refused) {
    const py::object error = py::handle(PyExc_ValueError)(refused.what());
    error.attr("row") = refused.position.row;
    error.attr("column") = refused.position.col;
    py::set_error(PyExc_ValueError, error);
  }
}

}  // namespace
}  // namespace topsvd::bindings

PYBIND11_MODULE(_core, module) {
  using namespace topsvd;
  bindings::load_blas();
  Py_AtExit(retire_blas);  // A daemon thread may still be inside BLAS when the process ends.
  pybind11::register_local_exception_translator(bindings::translate_refused_entry);
  bindings::bind_decompose(module);
  bindings::bind_regression(module);
  bindings::bind_rows(module);
  bindings::bind_stacks(module);
  bindings::bind_streams(module);
  bindings::bind_sweeps(module);
  bindings::bind_rules(module);
#ifdef TOPSVD_INSTRUMENTS
  bindings::bind_instruments(module);
#endif
  module.def("default_threads", &default_threads);
  module.def("ignore_present_thread_limits", &ignore_present_thread_limits);
  module.def("memory_limit", &memory_limit);
  module.def("instruction_sets", &bindings::instruction_sets);
  module.attr("instruction_set") = active_kernels().name;
  module.attr("compiler") = TOPSVD_COMPILER;
}

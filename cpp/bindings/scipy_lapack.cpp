// The LAPACK table of the Python build, from SciPy's function pointers.
#include <pybind11/pybind11.h>

#include "linalg/blas_threads.hpp"
#include "linalg/lapack.hpp"
#include "module.hpp"

namespace topsvd {
namespace {

namespace py = pybind11;

Lapack table;

template <class Function>
void load(const py::dict& capsules, const char* name, Function*& function) {
  const auto capsule = capsules[name].cast<py::capsule>();
  // A capsule's name is its C signature, and each of these ends with `info`.
  if (!std::string_view(capsule.name()).ends_with(", int *)")) {
    throw py::import_error("topsvd needs a SciPy whose cython_lapack takes 32-bit integers");
  }
  function = reinterpret_cast<Function*>(capsule.get_pointer());
}

}  // namespace

const Lapack& lapack() { return table; }

void bindings::load_lapack() {
  const py::dict capsules = py::module_::import("scipy.linalg.cython_lapack").attr("__pyx_capi__");
  load(capsules, "dsteqr", table.dsteqr);
  load(capsules, "dlaed4", table.dlaed4);
  load(capsules, "dgesdd", table.dgesdd);
  load(capsules, "dgesvd", table.dgesvd);
  find_blas_thread_controls(reinterpret_cast<const void*>(table.dsteqr));
}

}  // namespace topsvd

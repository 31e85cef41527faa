// The BLAS and LAPACK tables of the Python build, from SciPy's function pointers.
#include <pybind11/pybind11.h>

#include "blas/routines.hpp"
#include "blas/threads.hpp"
#include "module.hpp"

namespace topsvd {
namespace {

namespace py = pybind11;

Lapack table;
Blas<float> float_table;
Blas<double> double_table;

template <class Function>
void load(const py::dict& capsules, const char* name, Function*& function) {
  const auto capsule = capsules[name].cast<py::capsule>();
  // A capsule's name is its C signature, and each of these ends with an integer.
  if (!std::string_view(capsule.name()).ends_with(", int *)")) {
    throw py::import_error("topsvd needs a SciPy whose BLAS and LAPACK take 32-bit integers");
  }
  function = reinterpret_cast<Function*>(capsule.get_pointer());
}

}  // namespace

const Lapack& lapack() { return table; }
const Blas<float>& float_blas() { return float_table; }
const Blas<double>& double_blas() { return double_table; }

void bindings::load_blas() {
  const py::dict capsules = py::module_::import("scipy.linalg.cython_lapack").attr("__pyx_capi__");
  load(capsules, "dsteqr", table.dsteqr);
  load(capsules, "dlaed4", table.dlaed4);
  load(capsules, "dgesdd", table.dgesdd);
  load(capsules, "dgesvd", table.dgesvd);
  const py::dict products = py::module_::import("scipy.linalg.cython_blas").attr("__pyx_capi__");
  load(products, "sgemm", float_table.gemm);
  load(products, "ssyrk", float_table.syrk);
  load(products, "dgemm", double_table.gemm);
  load(products, "dsyrk", double_table.syrk);
  find_blas_thread_controls(reinterpret_cast<const void*>(table.dsteqr));
}

}  // namespace topsvd

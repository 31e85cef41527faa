// The rules that Python's own solvers share with the core's: the contract and the sign rule.
#include "accuracy/contract.hpp"
#include "arrays.hpp"
#include "linalg/sign_rule.hpp"
#include "module.hpp"

namespace topsvd::bindings {
namespace {

/// Turns the rows in place, and returns their phases.
template <class T>
py::array turned_rows(py::array_t<T, py::array::c_style> rows, bool in_float) {
  if (rows.ndim() != 2) throw py::value_error("expected some rows");
  py::array_t<T> phases(rows.shape(0));
  for (Index i = 0; i < rows.shape(0); ++i) {
    const std::span row(rows.mutable_data() + i * rows.shape(1), rows.shape(1));
    phases.mutable_data()[i] = apply_sign_rule(row, in_float);
  }
  return phases;
}

}  // namespace

void bind_rules(py::module_& module) {
  module.def("default_tolerance", &default_tolerance);
  module.def("floor_share", &floor_share);
  module.def("keeps_contract", [](const Doubles& values, const py::handle& residuals, double tol,
                                  double floor) {
    return keeps_contract(DoubleSpan(values), DoubleSpan(residuals, values.size()), tol, floor);
  });
  module.def("apply_sign_rule", &turned_rows<double>, py::arg().noconvert(), py::arg());
  module.def("apply_sign_rule", &turned_rows<std::complex<double>>, py::arg().noconvert(),
             py::arg());
}

}  // namespace topsvd::bindings

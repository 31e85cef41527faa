// The calls that a stream makes for each batch.
#include <cmath>

#include "arrays.hpp"
#include "decompose.hpp"
#include "gil.hpp"
#include "model/batches.hpp"
#include "module.hpp"

namespace topsvd::bindings {
namespace {

/// Returns the mean and the spreads.
py::tuple centred(py::array_t<double, py::array::c_style> batch, const Doubles& given) {
  if (batch.ndim() != 2 || batch.shape(0) < 1) throw py::value_error("expected some rows");
  const Block rows{batch.mutable_data(), batch.shape(0), batch.shape(1), batch.shape(1)};
  const DoubleSpan origin(given, rows.cols);
  const RowSummary summary = without_gil([&] { return centre_batch(rows, origin); });
  return py::make_tuple(to_array(summary.mean), to_array(summary.spreads));
}

/// From a topsvd._native.RowSummary.
RowSummary summary_of(const py::handle& given, Index cols) {
  return {given.attr("samples").cast<double>(), to_vector(given.attr("mean"), cols),
          to_vector(given.attr("spreads"), cols)};
}

/// Returns the mean and the spreads of both, and the row between them.
py::tuple merged_summaries(const py::handle& earlier, const py::handle& later) {
  const auto cols = static_cast<Index>(py::len(earlier.attr("mean")));
  Vector between;
  const RowSummary both =
      merge_batches(summary_of(earlier, cols), summary_of(later, cols), between);
  if (!std::ranges::all_of(both.spreads, [](double each) { return std::isfinite(each); })) {
    py::set_error(PyExc_FloatingPointError, "the rows' sums are not finite");
    throw py::error_already_set();
  }
  return py::make_tuple(to_array(both.mean), to_array(both.spreads), to_array(as_row(between)));
}

py::array extended(const py::array& triangle, const Doubles& rows, int threads) {
  const RawMatrix earlier = raw_matrix(triangle);
  const ConstBlock later = as_block(rows, earlier.cols);
  if (earlier.rows != 0 && earlier.rows != earlier.cols)
    throw py::value_error("expected a square factor");
  return adopted(without_gil([&] {
    Team team(thread_count(threads), check_signals);
    return extend_factor(team, earlier, later);
  }));
}

}  // namespace

void bind_streams(py::module_& module) {
  module.def("centre_batch", &centred, py::arg().noconvert(), py::arg());
  module.def("merge_batch", &merged_summaries);
  module.def("extend_factor", &extended);
}

}  // namespace topsvd::bindings

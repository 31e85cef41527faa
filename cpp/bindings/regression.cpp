// The sweeps from which Python works out a regression on covariates.
#include "bound_request.hpp"
#include "decompose.hpp"
#include "gil.hpp"
#include "input.hpp"
#include "module.hpp"
#include "sources/panel_source.hpp"

namespace topsvd::bindings {
namespace {

using namespace py::literals;

/// Some fields of ColumnStats, and the count of passes.
py::dict described(const py::handle& data, const py::handle& given, bool transposed,
                   const py::handle& progress) {
  const BoundRequest bound(given, progress, py::none());
  Input input(data);
  const auto [stats, passes] = without_gil([&] {
    Team team(thread_count(bound.request.threads), check_signals);
    return describe_columns(*input.open(team).oriented(transposed), team, bound.request);
  });
  return py::dict("centre"_a = to_array(stats.centre),
                  "centre_remainder"_a = to_array(stats.centre_remainder),
                  "scale"_a = to_array(stats.scale), "deviations"_a = to_array(stats.deviations),
                  "passes"_a = passes);
}

/// vectors A, for a topsvd._native.Residual A.
py::array times_residual(const Doubles& vectors, const py::handle& data, int threads) {
  const auto [rows, cols] = data.attr("shape").cast<std::pair<Index, Index>>();
  const ConstBlock block = as_block(vectors, rows);
  const auto [products, out] = new_output(cols, block.rows, false);
  Input input(data);
  without_gil([&, &output = out] {
    Team team(thread_count(threads), check_signals);
    input.open(team).oriented(true)->apply(team, {}, Matrix::copy_of(block), output);
  });
  return products.attr("T");
}

/// Some of such a matrix's rows, or with `transposed` some rows of its transpose.
py::array residual_rows(const py::handle& data, bool transposed, Index first, Index count,
                        bool in_float, int threads) {
  auto [outer, inner] = data.attr("shape").cast<std::pair<Index, Index>>();
  if (transposed) std::swap(outer, inner);
  if (first < 0 || count < 0 || first + count > outer) throw py::index_error("no such rows");
  const auto [rows, out] = new_output(count, inner, in_float);
  Input input(data);
  without_gil([&, &output = out] {
    Team team(thread_count(threads), check_signals);
    const auto source = input.open(team).oriented(transposed);
    dynamic_cast<const PanelSource&>(*source).write_rows(team, {first, first + count}, output);
  });
  return rows;
}

}  // namespace

void bind_regression(py::module_& module) {
  module.def("describe_columns", &described);
  module.def("times_residual", &times_residual);
  module.def("residual_rows", &residual_rows);
}

}  // namespace topsvd::bindings

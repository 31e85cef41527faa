// What is done with rows outside a solve: reading and projecting them.
#include "decompose.hpp"
#include "gil.hpp"
#include "input.hpp"
#include "module.hpp"
#include "operator/project.hpp"

namespace topsvd::bindings {
namespace {

/// `model` is a topsvd._native.Projection.
py::array scores_of(const py::handle& data, Index rows, const py::tuple& model, bool in_float,
                    Index first_row, int threads) {
  const auto components = model[0].cast<py::array>();
  const RawMatrix raw = raw_matrix(components);
  const DoubleSpan centre(model[1], raw.cols);
  const DoubleSpan scale(model[2], raw.cols);
  const DoubleSpan gains(model[3], raw.rows);
  const DoubleSpan fill(model[4], raw.cols);
  const DoubleSpan remainder(model[6], raw.cols);
  const Projection projection{raw, centre, remainder, scale, gains, fill, model[5].cast<double>()};
  const auto [scores, out] = new_output(rows, raw.rows, in_float);
  const auto require_shape = [&](Index given_rows, Index given_cols) {
    if (given_rows != rows || given_cols != raw.cols || rows < 1) {
      throw std::invalid_argument("X has " + std::to_string(given_cols) +
                                  " features, but components_ has " + std::to_string(raw.cols));
    }
  };
  Input input(data);
  if (const RawMatrix* dense = input.dense()) {
    require_shape(dense->rows, dense->cols);
    if (project_few_rows(*dense, projection, out)) return scores;
  }
  without_gil([&, &output = out] {
    Team team(thread_count(threads), check_signals);
    const Source& source = input.open(team);
    require_shape(source.storage().rows, source.storage().cols);
    project(team, source, projection, output, first_row);
  });
  return scores;
}

py::array dense_rows(const py::handle& data, Index first, Index count, double missing_code) {
  const auto matrix = std::get<RawMatrix>(stored_matrix(data));
  if (first < 0 || count < 0 || first + count > matrix.rows) throw py::index_error("no such rows");
  const auto [rows, out] = new_output(count, matrix.cols, false);
  kernels<double>().stage(matrix.part({first, first + count}, {0, matrix.cols}),
                          {.missing_code = missing_code},
                          {out.doubles.data, count, matrix.cols, matrix.cols});
  return rows;
}

void check_indices(const py::handle& data) {
  const StoredMatrix matrix = stored_matrix(data);
  without_gil([&] {
    Team team(thread_count(0), check_signals);
    open_source(team, matrix);
  });
}

}  // namespace

void bind_rows(py::module_& module) {
  module.def("project", &scores_of);
  module.def("dense_rows", &dense_rows);
  module.def("check_indices", &check_indices);
}

}  // namespace topsvd::bindings

// What is done with rows outside a solve: reading and projecting them.
#include "decompose.hpp"
#include "gil.hpp"
#include "input.hpp"
#include "model/gaps.hpp"
#include "module.hpp"
#include "operator/project.hpp"

namespace topsvd::bindings {
namespace {

/// A topsvd._native.Projection, with the arrays that its spans view.
class BoundModel {
 public:
  explicit BoundModel(const py::handle& given)
      : components_(given.attr("components")), model{.components = raw_matrix(components_)} {
    const auto view = [&](const char* name, Index size) -> std::span<const double> {
      return held_.emplace_back(given.attr(name), size);
    };
    const Index cols = model.components.cols;
    model.centre = view("centre", cols);
    model.centre_remainder = view("centre_remainder", cols);
    model.scale = view("scale", cols);
    model.gains = view("gains", model.size());
    model.fill = view("fill", cols);
    model.missing_code = given.attr("missing_code").cast<double>();
  }

 private:
  py::array components_;
  std::vector<DoubleSpan> held_;

 public:
  Model model;
};

/// Returns what `fill_gaps` leaves in `changes`.
py::array filled_gaps(const py::handle& data, const py::handle& given,
                      py::array_t<double, py::array::c_style> table, int threads) {
  const BoundModel bound(given);
  const auto rows = std::get<RawMatrix>(stored_matrix(data));
  const DoubleSpan ridges(given.attr("ridges").cast<Doubles>(), bound.model.size());
  if (rows.cols != bound.model.components.cols || as_block(table, rows.cols).rows != rows.rows) {
    throw py::value_error("X, the table and components_ disagree in shape");
  }
  const Block out{table.mutable_data(), rows.rows, rows.cols, rows.cols};
  Vector changes(rows.rows);
  without_gil([&] {
    Team team(thread_count(threads), check_signals);
    fill_gaps(team, rows, bound.model, ridges, out, changes.data());
  });
  return to_array(changes);
}

py::array scores_of(const py::handle& data, Index rows, const py::handle& given, bool in_float,
                    Index first_row, int threads) {
  const BoundModel bound(given);
  const Model& projection = bound.model;
  const RawMatrix& raw = projection.components;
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
  module.def("fill_gaps", &filled_gaps, py::arg(), py::arg(), py::arg().noconvert(), py::arg());
  module.def("dense_rows", &dense_rows);
  module.def("check_indices", &check_indices);
}

}  // namespace topsvd::bindings

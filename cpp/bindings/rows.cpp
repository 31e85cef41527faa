// What is done with rows outside a solve: reading and projecting them.
#include <pybind11/stl.h>

#include "decompose.hpp"
#include "gil.hpp"
#include "input.hpp"
#include "model/apply.hpp"
#include "model/gaps.hpp"
#include "module.hpp"
#include "sources/dense/genotypes.hpp"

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

void require_features(Index given, const Model& model) {
  if (given == model.components.cols) return;
  throw std::invalid_argument("X has " + std::to_string(given) + " features, but components_ has " +
                              std::to_string(model.components.cols));
}

/// The scores, and the distances or None. `units` is None, "standardized" or "own".
py::tuple applied(const py::handle& data, const py::handle& given, bool in_float,
                  const std::optional<std::string>& units, Index first_row, int threads) {
  const BoundModel bound(given);
  const StoredMatrix matrix = stored_matrix(data);
  const auto [rows, cols] = std::visit([](auto m) { return std::pair(m.rows, m.cols); }, matrix);
  require_features(cols, bound.model);
  const auto [scores, out] = new_output(rows, bound.model.size(), in_float);
  RowResults results{.scores = out, .in_own_units = units == "own"};
  py::object distances = py::none();
  if (units) {
    py::array_t<double> array(rows);
    results.distances = array.mutable_data();
    distances = std::move(array);
  }
  // Among busy threads, taking the GIL back would cost far more than a call of a few microseconds.
  constexpr double few_products = 1e5;
  if (real(rows) * real(cols) * real(bound.model.size() + 4) < few_products) {
    Team alone(1);
    apply_model(alone, matrix, bound.model, results, first_row);
  } else {
    without_gil([&] {
      Team team(thread_count(threads), check_signals);
      apply_model(team, matrix, bound.model, results, first_row);
    });
  }
  return py::make_tuple(scores, distances);
}

py::array applied_by_products(const py::handle& data, const py::handle& given, bool in_float,
                              int threads) {
  const BoundModel bound(given);
  const auto [rows, cols] = data.attr("shape").cast<std::pair<Index, Index>>();
  require_features(cols, bound.model);
  const auto [scores, out] = new_output(rows, bound.model.size(), in_float);
  Input input(data);
  without_gil([&, &output = out] {
    Team team(thread_count(threads), check_signals);
    apply_by_products(team, input.open(team), bound.model, output);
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

py::array gathered_calls(const py::handle& data,
                         const py::array_t<std::int64_t, py::array::c_style>& people,
                         const py::array_t<bool, py::array::c_style>& swapped) {
  const auto calls = std::get<RawMatrix>(stored_matrix(data));
  const std::span chosen(people.data(), people.size());
  const auto is_listed = [&](std::int64_t i) { return i >= 0 && i < calls.rows; };
  if (!calls.packed() || swapped.size() != calls.cols || !std::ranges::all_of(chosen, is_listed)) {
    throw py::value_error("the people or the swaps do not fit the genotypes");
  }
  const Index width = ceil_div(people.size(), 4);
  py::array_t<std::uint8_t> codes({calls.cols, width});
  const View<std::uint8_t> out{codes.mutable_data(), calls.cols, width, width};
  without_gil([&] {
    Team team(thread_count(0), check_signals);
    gather_calls(team, calls, chosen, swapped.data(), out);
  });
  return codes;
}

py::array lengths_of(const Doubles& rows) {
  Vector lengths(rows.shape(0));
  kernels<double>().add_lengths(as_block(rows, rows.shape(1)), lengths.data());
  return to_array(lengths);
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
  module.def("apply_model", &applied);
  module.def("apply_by_products", &applied_by_products);
  module.def("fill_gaps", &filled_gaps, py::arg(), py::arg(), py::arg().noconvert(), py::arg());
  module.def("lengths", &lengths_of);
  module.def("dense_rows", &dense_rows);
  module.def("gather_calls", &gathered_calls);
  module.def("check_indices", &check_indices);
}

}  // namespace topsvd::bindings

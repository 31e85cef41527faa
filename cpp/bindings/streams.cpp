// The arithmetic of a stream of batches. With small batches, NumPy's many calls would show.
#include <cmath>

#include "decompose.hpp"
#include "gil.hpp"
#include "input.hpp"
#include "linalg/triangular.hpp"
#include "module.hpp"

namespace topsvd::bindings {
namespace {

/// A stream's rows come in their own units, whose squares need not be in range.
bool has_plain_square(double size) { return size > 1e-140 && size < 1e140; }

Vector column_lengths(ConstBlock rows) {
  Vector lengths(rows.cols);
  Vector totals(rows.cols);
  for (Index i = 0; i < rows.rows; ++i) {
    for (Index c = 0; c < rows.cols; ++c) {
      lengths[c] += rows(i, c) * rows(i, c);
      totals[c] += std::abs(rows(i, c));
    }
  }
  for (Index c = 0; c < rows.cols; ++c) {
    lengths[c] = std::sqrt(lengths[c]);
    if (has_plain_square(lengths[c]) || totals[c] == 0) continue;
    lengths[c] = 0;
    for (Index i = 0; i < rows.rows; ++i) lengths[c] = std::hypot(lengths[c], rows(i, c));
  }
  return lengths;
}

/// Centres float64 rows in place. Returns their mean less `origin`, and their columns' lengths.
py::tuple centre_batch(py::array_t<double, py::array::c_style> batch, const py::handle& given) {
  if (batch.ndim() != 2 || batch.shape(0) < 1) throw py::value_error("expected some rows");
  const Block rows{batch.mutable_data(), batch.shape(0), batch.shape(1), batch.shape(1)};
  const DoubleSpan origin(given.cast<Doubles>(), rows.cols);
  Vector mean(rows.cols);
  const Vector lengths = without_gil([&] {
    for (Index i = 0; i < rows.rows; ++i) {
      for (Index c = 0; c < rows.cols; ++c) mean[c] += rows(i, c) -= origin[c];
    }
    for (double& entry : mean) entry /= real(rows.rows);
    for (Index i = 0; i < rows.rows; ++i) {
      for (Index c = 0; c < rows.cols; ++c) rows(i, c) -= mean[c];
    }
    return column_lengths(rows);
  });
  return py::make_tuple(to_array(mean), to_array(lengths));
}

/// Of some rows: their number, their mean, and their centred columns' lengths.
struct RowsSeen {
  RowsSeen(const py::tuple& given, Index cols)
      : count(given[0].cast<double>()),
        mean(given[1].cast<Doubles>(), cols),
        lengths(given[2].cast<Doubles>(), cols) {}

  double count;
  DoubleSpan mean;
  DoubleSpan lengths;
};

/// Chan, Golub and LeVeque's merge. Returns the mean and the lengths of both sets of rows together,
/// and the one row that the distance between their means adds to the Gram matrix.
py::tuple merge_batch(const py::tuple& given_earlier, const py::tuple& given_later) {
  const Index cols = given_earlier[1].cast<Doubles>().size();
  const RowsSeen earlier(given_earlier, cols);
  const RowsSeen later(given_later, cols);
  const double later_share = later.count / (earlier.count + later.count);
  const double gain = std::sqrt(earlier.count * later_share);
  const Matrix parts(3, cols);
  Vector mean(cols);
  for (Index c = 0; c < cols; ++c) {
    const double distance = later.mean[c] - earlier.mean[c];
    mean[c] = earlier.mean[c] + distance * later_share;
    parts(0, c) = distance * gain;
    parts(1, c) = earlier.lengths[c];
    parts(2, c) = later.lengths[c];
  }
  const Vector lengths = column_lengths(parts);
  if (!std::ranges::all_of(lengths, [](double each) { return std::isfinite(each); })) {
    py::set_error(PyExc_FloatingPointError, "the rows' sums are not finite");
    throw py::error_already_set();
  }
  return py::make_tuple(to_array(mean), to_array(lengths), to_array(parts.top(1)));
}

/// The R factor of `triangle`, which may have no rows, stacked on `rows`.
py::array folded(const py::array& triangle, const Doubles& rows, int threads) {
  const RawMatrix earlier = raw_matrix(triangle);
  const Index size = earlier.cols;
  const ConstBlock later = as_block(rows, size);
  const RawMatrix raw = raw_matrix(rows);
  if (earlier.rows != 0 && earlier.rows != size) throw py::value_error("expected a square factor");
  return adopted(without_gil([&] {
    Team team(thread_count(threads), check_signals);
    Matrix factor(size, size);
    for (Index i = 0; i < size; ++i) {
      std::fill_n(factor.row(i), i < earlier.rows ? i : size, 0.0);
      if (i >= earlier.rows) continue;
      kernels<double>().stage(earlier.part({i, i + 1}, {i, size}), {},
                              {&factor(i, i), 1, size - i, 0});
    }
    const bool tall = later.rows >= size;
    fold(team, factor, tall ? DenseSource(raw).r_factor(team, {}) : Matrix::copy_of(later), tall);
    return factor;
  }));
}

}  // namespace

void bind_streams(py::module_& module) {
  module.def("centre_batch", &centre_batch, py::arg().noconvert(), py::arg());
  module.def("merge_batch", &merge_batch);
  module.def("fold", &folded);
}

}  // namespace topsvd::bindings

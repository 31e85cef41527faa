#include "model/batches.hpp"

#include "linalg/rows.hpp"
#include "linalg/triangular.hpp"
#include "sources/dense/source.hpp"

namespace topsvd {
namespace {

Vector column_lengths(ConstBlock rows) {
  constexpr Index band = 64;  // Its transpose stays in cache.
  Vector lengths(rows.cols);
  for (Index top = 0; top < rows.rows; top += band) {
    const Matrix columns = transpose_of(rows.row_range(Range{0, rows.rows}.piece(top, band)));
    kernels<double>().add_lengths(columns, lengths.data());
  }
  return lengths;
}

}  // namespace

RowSummary centre_batch(Block rows, std::span<const double> origin) {
  Vector mean(rows.cols);
  for (Index i = 0; i < rows.rows; ++i) {
    for (Index c = 0; c < rows.cols; ++c) mean[c] += rows(i, c) -= origin[c];
  }
  for (double& entry : mean) entry /= real(rows.rows);
  for (Index i = 0; i < rows.rows; ++i) {
    for (Index c = 0; c < rows.cols; ++c) rows(i, c) -= mean[c];
  }
  return {real(rows.rows), std::move(mean), column_lengths(rows)};
}

RowSummary merge_batches(const RowSummary& earlier, const RowSummary& later, Vector& between) {
  RowSummary both = earlier;
  both.count += later.count;
  const double later_share = later.count / both.count;
  between.resize(both.mean.size());
  for (Index c = 0; c < length(between); ++c) {
    const double distance = later.mean[c] - earlier.mean[c];
    both.mean[c] += distance * later_share;
    between[c] = distance * std::sqrt(earlier.count * later_share);
  }
  const Matrix parts = transpose_of(stack(as_row(between), as_row(later.spreads)));
  kernels<double>().add_lengths(parts, both.spreads.data());
  return both;
}

Matrix extend_factor(Team& team, const RawMatrix& triangle, ConstBlock rows) {
  const Index size = triangle.cols;
  Matrix factor(size, size);
  for (Index i = 0; i < size; ++i) {
    std::fill_n(factor.row(i), i < triangle.rows ? i : size, 0.0);
    if (i >= triangle.rows) continue;
    kernels<double>().stage(triangle.part({i, i + 1}, {i, size}), {},
                            {&factor(i, i), 1, size - i, 0});
  }
  const bool tall = rows.rows >= size;
  qr_update(team, factor,
            tall ? DenseSource(raw_view(rows)).r_factor(team, {}) : Matrix::copy_of(rows), tall);
  return factor;
}

}  // namespace topsvd

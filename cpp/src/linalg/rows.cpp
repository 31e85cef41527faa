#include "linalg/rows.hpp"

#include <cmath>

#include "kernels/kernels.hpp"
#include "support/compensated_sum.hpp"

namespace topsvd {

double dot(const double* a, const double* b, Index size) {
  constexpr Index piece = 1024;  // Rounding grows with a sum's length.
  CompensatedSum<> sum;
  for (Index c = 0; c < size; c += piece) {
    sum.add(active_kernels().dot(a + c, b + c, least(piece, size - c)));
  }
  return sum.total;
}

double norm(ConstBlock block, Index row) {
  return std::sqrt(dot(block.row(row), block.row(row), block.cols));
}

double sum_of_squares(ConstBlock block) {
  double sum = 0;
  for (Index i = 0; i < block.rows; ++i) sum += std::pow(norm(block, i), 2);
  return sum;
}

Matrix transpose_of(ConstBlock block) {
  Matrix result(block.cols, block.rows);
  kernels<double>().transpose(block, result);
  return result;
}

Matrix scaled(ConstBlock block, double factor) {
  Matrix result = Matrix::copy_of(block);
  for (Index i = 0; i < result.rows; ++i) scale_row(result, i, factor);
  return result;
}

Matrix unit_peaks(ConstBlock block) {
  Matrix result = Matrix::copy_of(block);
  for (Index i = 0; i < block.rows; ++i) {
    const auto [low, high] = std::minmax_element(block.row(i), block.row(i) + block.cols);
    const double peak = std::max(-*low, *high);
    if (std::isnormal(peak)) scale_row(result, i, 1 / peak);
  }
  return result;
}

void scale_row(Block block, Index row, double factor) {
  for (Index j = 0; j < block.cols; ++j) block(row, j) *= factor;
}

void scale_columns(Block block, const Vector& factors) {
  for (Index i = 0; i < block.rows; ++i) {
    for (Index j = 0; j < length(factors); ++j) block(i, j) *= factors[j];
  }
}

}  // namespace topsvd

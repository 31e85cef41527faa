#include "linalg/tridiagonal.hpp"

#include <array>
#include <cfloat>
#include <cmath>

#include "linalg/blocks.hpp"

namespace topsvd {

double Tridiagonal::normalize() {
  double peak = 0;
  for (Index i = 0; i < length(diagonal); ++i) {
    peak = std::max(peak, std::abs(diagonal[i]) + std::abs(before(i)) + std::abs(beside[i]));
  }
  if (peak < DBL_MIN / DBL_EPSILON) return 0;
  const double unit = std::ldexp(2, std::ilogb(peak));
  for (double& entry : diagonal) entry /= unit;
  for (double& entry : beside) entry /= unit;
  return unit;
}

Vector Tridiagonal::largest_eigenvalues(Index count) const {
  const Index size = length(diagonal);
  Vector couplings(size);  // Never zero, so that two minors in a row never are.
  for (Index i = 0; i < size; ++i) couplings[i] = before(i) * before(i) + 1e-50;
  Vector values;
  for (Index first = size - count; first < size; first += sturm_points) {
    std::array<double, sturm_points> middles{};
    std::array<Index, sturm_points> below{};
    double step = 1;
    for (int halving = 0; halving < DBL_MANT_DIG + 2; ++halving) {
      active_kernels().symmetric.count_below(diagonal.data(), couplings.data(), size,
                                             middles.data(), below.data());
      step /= 2;
      for (Index j = 0; j < sturm_points; ++j) {
        middles[j] += below[j] > first + j ? -step : step;
      }
    }
    values.insert(values.end(), middles.begin(),
                  middles.begin() + least(sturm_points, size - first));
  }
  std::ranges::sort(values);
  return values;
}

bool Tridiagonal::has_eigenpairs(const Vector& values, ConstBlock vectors) const {
  for (Index j = 0; j < vectors.rows; ++j) {
    double squares = 0;
    for (Index i = 0; i < vectors.cols; ++i) {
      const double excess = (diagonal[i] - values[j]) * vectors(j, i) +
                            (i > 0 ? before(i) * vectors(j, i - 1) : 0) +
                            (i + 1 < vectors.cols ? beside[i] * vectors(j, i + 1) : 0);
      squares += excess * excess;
    }
    if (!(std::sqrt(squares) <= 4 * DBL_EPSILON)) return false;
  }
  return true;
}

Tridiagonal reduce_in_cache(ConstBlock symmetric, Block a) {
  double peak = DBL_MIN;
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j <= i; ++j) peak = std::max(peak, std::abs(symmetric(i, j)));
  }
  const double unit = std::ldexp(1, std::ilogb(peak));  // Keeps squares in range.
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j <= i; ++j) a(i, j) = a(j, i) = symmetric(i, j) * (1 / unit);
  }
  Tridiagonal reduced(a.rows);
  const Matrix work(1, a.cols);
  for (Index m = a.rows - 1; m > 0; --m) {
    const Block v = a.row_range({m, m + 1}).left(m);
    const double last = v(0, m - 1);
    const double others = norm(v.left(m - 1), 0);
    reduced.diagonal[m] = a(m, m) * unit;
    reduced.beside[m - 1] = last * unit;
    if (others < 1e-100) continue;
    const double entry = -std::copysign(std::sqrt(others * others + last * last), last);
    const double tau = reduced.reflections[m - 1] = (entry - last) / entry;
    reduced.beside[m - 1] = entry * unit;
    scale_row(v, 0, 1 / (last - entry));
    v(0, m - 1) = 1;
    std::fill(v.data + m, v.data + a.cols, 0.0);
    active_kernels().symmetric.reflect(a.top(m), v.data, tau, work.data);
  }
  reduced.diagonal[0] = a(0, 0) * unit;
  return reduced;
}

}  // namespace topsvd

// The leading eigenvalues of a symmetric tridiagonal matrix.
#pragma once

#include <cfloat>
#include <cmath>

#include "support/matrix.hpp"

namespace topsvd {

struct Tridiagonal {
  Vector diagonal;
  Vector beside;  ///< Entry i joins rows i and i + 1. The last is zero.

  /// Divides by a power of two that brings every eigenvalue inside (-1, 1), and returns it.
  /// Returns zero for a matrix that is too small to scale.
  double normalize() {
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

  /// Ascending, by bisection on Sturm counts. LAPACK's takes one value at a time and waits on
  /// each division; side by side they overlap. The matrix must be normalized.
  Vector largest_eigenvalues(Index count) const {
    const Index size = length(diagonal);
    Vector middles(count);
    Vector pivots(count);
    Vector below(count);
    for (int halving = 1; halving <= DBL_MANT_DIG + 2; ++halving) {
      std::ranges::fill(pivots, 1);
      std::ranges::fill(below, 0);
      for (Index i = 0; i < size; ++i) {
        const double entry = diagonal[i];
        // A zero pivot makes the next one infinite, which counts correctly. Only 0 / 0 would not.
        const double coupling = before(i) * before(i) + 1e-60;
        for (Index j = 0; j < count; ++j) {
          pivots[j] = (entry - middles[j]) - coupling / pivots[j];
          below[j] += 0.5 - std::copysign(0.5, pivots[j]);
        }
      }
      const double step = std::ldexp(1, -halving);
      for (Index j = 0; j < count; ++j) {
        middles[j] += below[j] > static_cast<double>(size - count + j) ? -step : step;
      }
    }
    std::ranges::sort(middles);
    return middles;
  }

  /// Whether each pair's residual is down to rounding. The matrix must be normalized.
  bool has_eigenpairs(const Vector& values, ConstBlock vectors) const {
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

 private:
  double before(Index i) const { return i > 0 ? beside[i - 1] : 0; }
};

}  // namespace topsvd

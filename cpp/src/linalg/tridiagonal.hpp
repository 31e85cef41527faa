// The steps of a symmetric eigenproblem at which LAPACK is slow for small sizes or a few values.
#pragma once

#include "support/matrix.hpp"

namespace topsvd {

struct Tridiagonal {
  explicit Tridiagonal(Index size) : diagonal(size), beside(size), reflections(size) {}

  Vector diagonal;
  Vector beside;       ///< Entry i joins rows i and i + 1. The last is zero.
  Vector reflections;  ///< LAPACK's `tau`, for the reflections that led here.

  /// Divides by a power of two that brings every eigenvalue inside (-1, 1), and returns it.
  /// Returns zero for a matrix that is too small to scale.
  double normalize();
  /// Ascending. The matrix must be normalized, as for the next.
  Vector largest_eigenvalues(Index count) const;
  /// Whether each pair's residual is down to rounding.
  bool has_eigenpairs(const Vector& values, ConstBlock vectors) const;

 private:
  double before(Index i) const { return i > 0 ? beside[i - 1] : 0; }
};

/// Householder's reduction of a lower triangle. Leaves what dsytrd would in `a`, an Array of zeros.
Tridiagonal reduce_in_cache(ConstBlock symmetric, Block a);

}  // namespace topsvd

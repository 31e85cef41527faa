// Symmetric tridiagonal matrices, and their largest eigenpairs.
#pragma once

#include "linalg/factorizations.hpp"
#include "support/team.hpp"

namespace topsvd {

struct Tridiagonal {
  explicit Tridiagonal(Index size) : diagonal(size), off_diagonal(size) {}

  Vector diagonal;
  Vector off_diagonal;  ///< Entry i joins rows i and i + 1. The last is zero.

  Index size() const { return length(diagonal); }
  double before(Index i) const { return i > 0 ? off_diagonal[i - 1] : 0; }

  /// Divides by a power of two that brings every eigenvalue inside (-1, 1), and returns it.
  double normalize();
};

// These take a normalized matrix, and give the largest first.

/// By bisection (Barth, Martin and Wilkinson, 1967). Rank 0 is the largest.
Vector eigenvalues(Team& team, const Tridiagonal& matrix, Range ranks);
Spectrum eigenpairs(Team& team, const Tridiagonal& matrix, Index count);
Spectrum divide_and_conquer(Team& team, const Tridiagonal& matrix, Index count);

}  // namespace topsvd

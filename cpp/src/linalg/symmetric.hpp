// The dense symmetric eigenproblem, on the team's threads.
#pragma once

#include "linalg/tridiagonal.hpp"

namespace topsvd {

/// A = Q T Q^T with T tridiagonal (Golub and Van Loan, algorithm 8.3.1). That is most of the work,
/// so one reduction serves any number of questions. Answers come largest first.
class SymmetricEigensolver {
 public:
  /// Reads the lower triangle.
  SymmetricEigensolver(Team& team, ConstBlock symmetric);

  /// Rank 0 is the largest.
  Vector values(Range ranks) const;
  Spectrum pairs(Index count) const;

 private:
  void reduce(Block a);
  void apply_reflections(Block vectors) const;

  Team& team_;
  Tridiagonal reduced_;
  double unit_;
  Matrix reflections_;  ///< Row m is the v of I - tau v v^T, which acts on the first m entries.
  Vector tau_;
};

inline Spectrum top_eigenpairs(Team& team, ConstBlock symmetric, Index count) {
  return SymmetricEigensolver(team, symmetric).pairs(count);
}

}  // namespace topsvd

// The R of a QR factorisation whose rows arrive in pieces.
#pragma once

#include "support/matrix.hpp"
#include "support/team.hpp"

namespace topsvd {

/// Turns the upper triangular R into the one for which R^T R has grown by rows^T rows, and may
/// spoil `rows`. With `triangular`, they are such a factor themselves, which saves two thirds of
/// the work.
void qr_update(Team& team, Block r, Block rows, bool triangular = false);

/// Merges factors pairwise as they come, since rounding grows with the length of a chain.
class TriangularSum {
 public:
  void add(Team& team, Matrix factor);
  /// At least one must have been added.
  Matrix total(Team& team) &&;

 private:
  std::vector<Matrix> factors_;
  Index count_ = 0;
};

}  // namespace topsvd

// The arithmetic of a stream of batches. Its rows come in their own units, so no square is taken
// to be in range.
#pragma once

#include <span>

#include "kernels/element.hpp"
#include "support/matrix.hpp"
#include "support/team.hpp"

namespace topsvd {

struct RowSummary {
  double count = 0;
  Vector mean;     ///< Less the stream's origin.
  Vector spreads;  ///< The lengths of the centred columns.
};

/// Centres the rows in place.
RowSummary centre_batch(Block rows, std::span<const double> origin);

/// Merges two sets of rows (Chan, Golub and LeVeque, 1983). The distance between their means adds
/// one row to what the Gram matrix is summed from, and `between` becomes that row.
RowSummary merge_batches(const RowSummary& earlier, const RowSummary& later, Vector& between);

/// The R factor of `triangle`, which may have no rows, stacked on `rows`.
Matrix extend_factor(Team& team, const RawMatrix& triangle, ConstBlock rows);

}  // namespace topsvd

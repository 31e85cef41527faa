// The first pass over X: its column statistics, and the check that it is finite.
#pragma once

#include "operator/pass_log.hpp"
#include "plan/arithmetic.hpp"
#include "request.hpp"
#include "sources/source.hpp"

namespace topsvd {

/// Solvers see A / 2^exponent, whose norm is near 1, so that no square leaves a double's range.
struct ColumnStats {
  /// How the pass read X. Its shift is the provisional mean, which the next three are relative to.
  Standardization pass;
  Vector mean_correction;    ///< The means, with missing entries filled.
  Vector centre_correction;  ///< What is to be subtracted; empty without centring.
  Vector fill_correction;    ///< What a missing entry counts as; empty if there is none.
  Vector implicit_zeros;     ///< As in Moments.
  Vector lengths;  ///< The lengths of the columns that solvers see. Only a sparse matrix has them.
  /// What each centred column is multiplied by. It is zero for a column of A that is zero.
  Vector factor;
  int exponent = 0;
  double weight = 0;  ///< The sum of the pass's weights.
  double total = 0;   ///< The solvers' sum of squares; NaN if only products are known.
  double total_error = 0;
  double scale_error = 0;  ///< The largest share of a standard deviation lost to cancellation.
  double mean_error = 0;   ///< The norm of what rounding the means adds to the solvers' matrix.
  double centre_norm = 0;  ///< The norm of what centring subtracts from the solvers' matrix.
  bool fits_float = false;
  /// A digest of the columns' lengths, for the seed of the start vectors. Of a repeated value's
  /// vectors, one call finds exactly those that its start block touches. So a matrix from which
  /// those triplets have been subtracted must get another start block.
  std::uint64_t fingerprint = 0;

  /// In X's units, as are the next three: the given centre, or else the observed mean.
  Vector centre;
  Vector centre_remainder;  ///< What rounding the mean to one double has lost.
  Vector scale;
  Vector deviations;  ///< Root mean squares about the mean.

  /// One column's part of `centre_norm`.
  double centre_length(Index c) const {
    if (centre_correction.empty()) return 0;
    return std::sqrt(weight) * std::abs((pass.shift_of(c) + centre_correction[c]) * factor[c]);
  }
};

/// A Gram matrix that the first pass is to sum as well: that of the shifted entries.
struct FusedGram {
  GramArithmetic arithmetic;
  Matrix probes;
  Matrix sums;  ///< As Entries::gram gives them. They are plain doubles if X's range demands it.
};

/// One pass for ordinary data. Extreme sizes, or a poor provisional mean, take more. `fused` may be
/// null. For a Gram matrix the source must be dense, with B = A.
ColumnStats column_stats(const Source& source, Team& team, PassLog& log, const Request& request,
                         double tol, FusedGram* fused);

/// The nearest number that X's entries can be shifted by in float without rounding it.
double representable_shift(const Storage& storage, double shift);

}  // namespace topsvd

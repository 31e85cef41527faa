// The chance that block Lanczos has missed an eigenvalue, from its own small matrices. It holds for
// any start with a random part, however that is blended with guesses.
// docs/internals/accuracy-model.md derives it.
#pragma once

#include <span>

#include "support/matrix.hpp"

namespace topsvd {

/// All the Ritz pairs of the basis between two restarts. Each block has a column for each pair.
struct LanczosCycle {
  Vector values;
  Matrix along_first;  ///< The vectors' coordinates in the block that the cycle began with.
  Matrix along_last;   ///< Their coordinates in the last block that was multiplied.
  Matrix residuals;    ///< Their residuals, as coordinates in the block after that.
};

/// An eigenpair that Lanczos might have missed.
struct Candidate {
  double value;
  /// A Ritz vector whose value is within this of the candidate's is orthogonal to the candidate.
  double tolerance;
  /// One row for each Ritz vector whose value it may repeat: that vector's overlaps with the start.
  ConstBlock twins;
};

/// `start` has a row for each vector of the first block: its overlaps with the start vectors, in
/// units in which their random part has a variance of 1 along any direction.
double chance_of_missing(const Candidate& candidate, ConstBlock start,
                         std::span<const LanczosCycle> earlier, const LanczosCycle& latest);

}  // namespace topsvd

// How much orthogonality Lanczos may let its basis lose, in order to save sweeps of it.
#pragma once

#include <cmath>

#include "linalg/orthogonalize.hpp"

namespace topsvd {

/// In exact arithmetic, a new block is already orthogonal to all but the last two. Rounding gives
/// it an overlap w with the older ones, which grows at each step (Simon, 1984):
///
///     w_next = ((w_last + w_before) ||G|| + noise + discarded) / shortest.
///
/// So steps may skip the older blocks while w ||G|| is far below the tolerance, and two full steps
/// then clear the overlap. The recurrence Q G = H Q stays exact, and the price is that H is not
/// quite symmetric. Its upper triangle is free of the overlap.
class OrthogonalityLoss {
 public:
  /// What `extend_basis` may let rounding errors grow by, in a step that skips.
  static constexpr double bearable_growth = 16;

  /// `tolerance` is the least that any residual will have, and lost orthogonality has already taken
  /// `used` of it. `top` is the largest value in magnitude.
  void allow(double tolerance, double used, double top);

  /// A step has expanded its images in the whole basis, whose first vectors are the `older` ones.
  void note_full_step(const Expansion& images, Index older);
  /// Whether the next block is likely to be allowed to skip.
  bool may_skip() const { return !restarted_ && is_bearable(overlap_after(shortest_)); }
  /// Whether images that were expanded in the last two blocks alone may stay as they are.
  bool try_to_skip(const Expansion& images);
  bool has_skipped() const { return worst_ > 0; }

  /// Call this before the basis shrinks to the `kept` eigenvectors of H's upper triangle.
  void note_restart(Team& team, ConstBlock square, ConstBlock kept);

  /// Bounds what the lost orthogonality adds to any residual, from the asymmetry of H's square
  /// part. Making the final vectors orthonormal may add as much again.
  double error(ConstBlock square) const;

 private:
  /// However loose the tolerance, the overlap stays so small that one projection removes nearly all
  /// of it.
  static constexpr double largest_overlap = 1e-5;

  void note_sizes(const Expansion& images);
  double overlap_after(double shortest) const;
  bool is_bearable(double overlap) const {
    return overlap < largest_overlap && overlap * top_ < bearable_;
  }

  double bearable_ = 0;
  double top_ = 0;
  double shortest_ = 0;  ///< The smallest length by which a vector of the last block was divided.

  // The predicted overlaps with the older blocks: w_last, w_before, and the largest so far.
  double last_ = 0;
  double before_ = 0;
  double worst_ = 0;
  bool restarted_ = false;

  /// What a product has along the older blocks while the basis is still orthogonal.
  double noise_ = HUGE_VAL;
  /// The restarted vectors' error outside their span, which adds to the overlap too.
  double discarded_ = 0;
  double earlier_ = 0;  ///< The `error` that earlier restarts have carried over.
};

}  // namespace topsvd

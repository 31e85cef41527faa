// How far Lanczos may let its basis drift from orthogonality, to save sweeps of it.
#pragma once

#include <cmath>

#include "linalg/orthogonalize.hpp"

namespace topsvd {

/// A new block is orthogonal to all but the last two already, apart from a leak that starts as
/// rounding and grows at each step (Simon, 1984). So blocks may skip the older ones while the leak
/// is far below the tolerance, and two full steps then clear it. The recurrence stays exact, and
/// the price is that its matrix H is not quite symmetric. H's upper triangle is free of the leak.
class Drift {
 public:
  /// In a block that skips, as `extend_basis` takes it.
  static constexpr double bearable_growth = 16;

  /// `tolerance` is the least that any residual will have, of which `used` has drifted already.
  /// `top` is the largest value in size.
  void allow(double tolerance, double used, double top);

  /// A step has expanded its images in the whole basis, whose first vectors are the `older` ones.
  void note_full_step(const Expansion& images, Index older);
  /// Whether the next block is likely to be allowed to skip.
  bool may_skip() const { return !restarted_ && is_bearable(leak_after(shortest_)); }
  /// Whether images that were expanded in the last two blocks alone may stay as they are.
  bool try_to_skip(const Expansion& images);
  bool has_skipped() const { return worst_ > 0; }

  /// The basis is about to shrink to the `kept` eigenvectors of that triangle.
  void note_restart(Team& team, ConstBlock square, ConstBlock kept);

  /// A bound on what the drift adds to any residual, from the square part of H. Making the
  /// final vectors orthonormal may add as much again as the asymmetry itself.
  double error(ConstBlock square) const;

 private:
  /// However loose the tolerance, one projection must take out nearly all of a leak.
  static constexpr double largest_leak = 1e-5;

  void note_sizes(const Expansion& images);
  double leak_after(double shortest) const;
  bool is_bearable(double leak) const { return leak < largest_leak && leak * top_ < bearable_; }

  double bearable_ = 0;
  double top_ = 0;
  double shortest_ = 0;  ///< The least that the last block's vectors were divided by.

  // Foreseen overlaps with the older blocks: of the last one, the one before, and the most so far.
  double last_ = 0;
  double before_ = 0;
  double worst_ = 0;
  bool restarted_ = false;

  double noise_ = HUGE_VAL;  ///< What a product has along the older blocks, where nothing leaks.
  double discarded_ = 0;     ///< The kept vectors' error outside their span, which leaks too.
  double earlier_ = 0;       ///< The `error` of the bases before this.
};

}  // namespace topsvd

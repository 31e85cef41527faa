// How far Lanczos may let its basis drift from orthogonality, to save sweeps of it.
#pragma once

#include <cfloat>
#include <cmath>

#include "linalg/blocks.hpp"

namespace topsvd {

/// A new block is orthogonal to all but the last two already, apart from a leak that starts as
/// rounding and grows at each step (Simon, 1984). So every second block may skip the older ones
/// while the leak, which the steps between measure, is far below the tolerance. The recurrence
/// stays exact, and the price is that its matrix H is not quite symmetric.
class Drift {
 public:
  /// In a block that skips, as `extend_basis` takes it. The error that this leaves is in the leak.
  static constexpr double bearable_growth = 16;

  /// `tolerance` is the least that any residual will have, and `top` the largest value in size.
  void allow(double tolerance, double top) {
    bearable_ = share_of_tolerance * tolerance;
    top_ = top;
  }

  /// A step has removed `along_older` from its block, and divided it by `within`.
  void note_full_step(ConstBlock along_older, ConstBlock within) {
    leak_ = along_older.cols > 0 ? std::sqrt(sum_of_squares(along_older)) : HUGE_VAL;
    may_skip_ = is_bearable(within);
  }
  bool may_skip() const { return may_skip_; }
  /// Whether a block that was divided by `within` may stay as it is.
  bool try_to_skip(ConstBlock within) {
    may_skip_ = false;
    if (!is_bearable(within)) return false;
    skipped_ = true;
    return true;
  }

  /// H is about to be replaced by the part that is symmetric.
  void note_restart(ConstBlock square) {
    earlier_ = error(square);
    may_skip_ = false;
  }

  /// A bound on what the drift adds to any residual, from the square part of H. Making the
  /// final vectors orthonormal may add as much again as the asymmetry itself.
  double error(ConstBlock square) const {
    if (!skipped_) return 0;
    double squares = 0;
    for (Index i = 0; i < square.rows; ++i) {
      for (Index j = 0; j < i; ++j) squares += std::pow(square(i, j) - square(j, i), 2);
    }
    return earlier_ + 2 * std::sqrt(squares);
  }

 private:
  static constexpr double share_of_tolerance = 1e-4;

  bool is_bearable(ConstBlock within) const {
    double shortest = HUGE_VAL;
    for (Index i = 0; i < within.rows; ++i) shortest = std::min(shortest, within(i, i));
    return (std::max(leak_, DBL_EPSILON * top_) + earlier_) * top_ < bearable_ * shortest;
  }

  double bearable_ = 0;
  double top_ = 0;
  double leak_ = HUGE_VAL;
  double earlier_ = 0;
  bool may_skip_ = false;
  bool skipped_ = false;
};

}  // namespace topsvd

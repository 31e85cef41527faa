// The block Lanczos factorisation (Golub and Underwood, 1977), with reorthogonalisation and
// thick restarts (Wu and Simon, 2000).
#pragma once

#include "accuracy/miss_chance.hpp"
#include "eigen/orthogonality_loss.hpp"
#include "eigen/rayleigh_ritz.hpp"

namespace topsvd {

/// With fewer products left than this, starting afresh would end worse than going on.
inline constexpr Index products_to_start_again = 8;

/// An orthonormal basis Q, one vector in each row, whose first `done` vectors have known images:
///
///     Q[:done] G = H Q,  with H of done x (done + width).
///
/// H's square part is G's projection. Its last columns couple that to the next block.
class LanczosBasis {
 public:
  /// The first block is orthonormal, and orthogonal to the locked vectors.
  LanczosBasis(const EigenProblem& problem, ConstBlock first_block);

  Index done() const { return done_; }
  bool exhausted() const { return done_ == problem_.room(); }
  bool has_next_block() const { return size_ - done_ == width_; }

  /// Zero means that the basis is full. A basis that can fill the whole space never restarts.
  Index steps_before_restart() const;

  /// One product. If the basis is full, it first shrinks to a little more than k Ritz vectors.
  void step(Index k);
  /// Makes room for a larger k.
  void reserve(Index k);
  /// As OrthogonalityLoss::allow. Until this is called, every block is made orthogonal to all the
  /// others. It returns the error from the loss so far, which the residuals of `ritz_pairs` leave
  /// out and those of `finished` include.
  double allow_loss(double tolerance, double top);
  /// Returns the first k pairs and some spare ones, with their vectors as coefficients of the
  /// basis. In a full basis they cost nothing, since the restart needs them too.
  RitzPairs ritz_pairs(Index k, Index spare = 0);
  /// Returns the first k of those pairs, with their vectors formed.
  RitzPairs finished(RitzPairs pairs, Index k, bool met) const;
  /// Each Ritz vector's inner products with a block, in a row.
  Matrix overlaps_with(ConstBlock block, ConstBlock coefficients) const;
  /// Needs all the pairs, and a next block.
  LanczosCycle cycle(const RitzPairs& pairs) const;

 private:
  double loss() const { return loss_.error(h_.top(done_)); }
  RitzPairs solve_projection(Index count) const;
  Index kept_by_restart(Index k) const { return k + std::max<Index>(1, 2 * (done_ - k) / 5); }
  Matrix couplings_of(ConstBlock coefficients) const;
  Expansion extend(Range fresh, Index recent);
  void extend_by_images(Range fresh, Block coordinates);
  void complete();
  void restart(Index k, RitzPairs pairs);

  const EigenProblem& problem_;
  Index width_;
  Matrix storage_;  // The locked vectors, then the basis, so that one sweep clears both.
  Block basis_;
  Matrix h_;
  Vector squared_norms_;
  OrthogonalityLoss loss_;
  RitzPairs for_restart_;  // Empty unless `ritz_pairs` has found them since the last step.
  Index kept_ = 0;         // How many vectors the last restart kept.
  Index done_ = 0;
  Index size_ = 0;
};

}  // namespace topsvd

// What Lanczos's first block proves about values that have not been found.
#pragma once

#include <cmath>
#include <numeric>

#include "accuracy/hidden_values.hpp"
#include "accuracy/rounding_model.hpp"
#include "eigen/lanczos_basis.hpp"

namespace topsvd {

class LanczosStart {
 public:
  /// `block` must outlive this.
  LanczosStart(const EigenProblem& problem, const StartBlock& block)
      : problem_(problem), block_(block), width_(block.vectors.rows) {}

  /// For k pairs that meet their tolerances, and a few more. On a plateau they must beat those.
  /// Where rounding puts that out of range, it asks for as many steps again, in which a hidden
  /// value would grow.
  bool rules_out_larger(const LanczosBasis& basis, const RitzPairs& pairs, const Vector& tolerances,
                        Index k, Index steps) {
    const Vector weights = basis.weights_along(block_.random(), pairs.vectors);
    const Vector blended =
        block_.is_blended() ? basis.weights_along(block_.blended, pairs.vectors) : weights;
    const GuessDamping damping{
        .found = std::span(pairs.values).first(k),
        .tolerance = tolerances[k - 1],
        .width = width_,
        .free_steps = steps - ceil_div(k, width_),
        .bottom = problem_.matrix.semidefinite ? 0 : -problem_.rule.norm(pairs)};
    // Some steps go on freeing a vector of the guesses, and until then a guard can converge
    // blindly.
    const bool guarded =
        block_.is_blended() && damping.free_steps > 2 &&
        (guard_agrees(pairs, damping, weights, blended) || is_gap_wide(pairs, damping, blended));
    bool in_rounding = false;
    for (Index i = 0; i < k; ++i) {
      const double rounding = problem_.rule.rounding(pairs, i);
      // Without a guard, a guess must get as far as it would have to from a random start.
      const double weight = guarded ? weights[i] : blended[i] / block_.random_share;
      const double factor = plateau_factor(weight, width_, problem_.room());
      const bool lost = problem_.matrix.semidefinite && pairs.values[i] <= rounding_band * rounding;
      if (lost || pairs.residuals[i] * factor <= tolerances[i]) continue;
      if (pairs.residuals[i] > rounding) return false;
      in_rounding = true;
    }
    if (in_rounding && first_in_rounding_ == 0) first_in_rounding_ = steps;
    return !in_rounding || steps > 2 * first_in_rounding_;
  }

 private:
  /// A guard is a pair after the k-th. A value above the k-th would have a share in it, and would
  /// show in its residual. The more that the guard owes to the guesses, the smaller that share, so
  /// the next pair may speak for one that owes them most of its weight, once that has settled.
  bool guard_agrees(const RitzPairs& pairs, const GuessDamping& damping, const Vector& weights,
                    const Vector& blended) const {
    for (Index guard = std::ssize(damping.found); guard < length(pairs.values); ++guard) {
      const double gap = damping.found.back() - pairs.values[guard] + damping.tolerance;
      const double weight = blended[guard] / block_.random_share;
      const double share = std::sqrt(least_start_weight(width_) /
                                     std::max(weight * real(problem_.room()), real(width_)));
      if (pairs.residuals[guard] <= share * damping.worst(gap) * gap) return true;
      const bool settled = pairs.residuals[guard] <= guard_share_of_gap * gap;
      if (!settled || weight < 2 * weights[guard]) return false;
    }
    return false;
  }

  /// Below a wide gap no guard need converge, since a value above it would have shown by now. The
  /// roots that free a vector of the guesses take some steps, and the k-th takes a direction.
  bool is_gap_wide(const RitzPairs& pairs, const GuessDamping& damping,
                   const Vector& blended) const {
    const Index k = std::ssize(damping.found);
    if (!problem_.matrix.semidefinite || length(pairs.values) <= k) return false;
    const double unexplained =
        sum_of_squares(block_.blended) - std::accumulate(blended.begin(), blended.begin() + k, 0.0);
    const double dilution = std::max(1.0, unexplained / (real(width_) * block_.random_share));
    const double last = damping.found.back();
    const double damped = damping.worst(last + damping.tolerance);
    return chance_lanczos_missed(
               pairs.values[k] + problem_.rule.rounding(pairs, k), last, damping.free_steps,
               width_ - 1, real(problem_.room()) * dilution / (damped * damped)) <= bearable_chance;
  }

  const EigenProblem& problem_;
  const StartBlock& block_;
  Index width_;
  Index first_in_rounding_ = 0;
};

}  // namespace topsvd

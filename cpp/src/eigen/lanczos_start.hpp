// Lanczos's first block, and what it proves about values that have not been found.
#pragma once

#include <cmath>
#include <numeric>

#include "accuracy/hidden_values.hpp"
#include "accuracy/rounding_model.hpp"
#include "eigen/lanczos_basis.hpp"

namespace topsvd {

class LanczosStart {
 public:
  /// Guesses are blended at random into a random block, where each gets `advantage` times the share
  /// of any other direction.
  LanczosStart(const EigenProblem& problem, Index width) : problem_(problem) {
    if (problem.known.vectors.rows == width) {
      random_ = problem.known.vectors;
      images_ = problem.known.images;
      return;
    }
    drawn_ = Matrix(width, problem.matrix.size);
    fill_start(problem, {}, drawn_);
    random_ = drawn_;
    const ConstBlock guesses = problem.start;
    if (guesses.rows == 0) return;
    const double blur =
        std::min(1.0, std::sqrt(real(problem.room()) / real(guesses.rows)) / advantage);
    const Matrix mixture(width, guesses.rows);
    problem.random.fill(mixture);
    blended_ = scaled(random_, blur);
    add_combinations(problem.team, scaled(mixture, std::sqrt(3 / real(guesses.rows))), guesses,
                     blended_);
    random_share_ = blur * blur;
  }

  ConstBlock block() const { return is_blended() ? ConstBlock(blended_) : random_; }
  /// Those of `block`, or none.
  ConstBlock images() const { return images_; }

  /// For k pairs that meet their tolerances, and a few more. On a plateau they must beat those.
  /// Where rounding puts that out of range, it asks for as many steps again, in which a hidden
  /// value would grow.
  bool rules_out_larger(const LanczosBasis& basis, const RitzPairs& pairs, const Vector& tolerances,
                        Index k, Index steps) {
    const Vector weights = basis.weights_along(random_, pairs.vectors);
    const Vector blended = is_blended() ? basis.weights_along(blended_, pairs.vectors) : weights;
    // Some steps go on freeing a vector of the guesses, and until then a guard can converge
    // blindly.
    const bool guarded = is_blended() && steps > ceil_div(k, random_.rows) + 2 &&
                         (guard_agrees(pairs, tolerances[k - 1], k, weights, blended) ||
                          is_gap_wide(pairs, tolerances[k - 1], k, blended, steps));
    bool in_rounding = false;
    for (Index i = 0; i < k; ++i) {
      const double rounding = problem_.rule.rounding(pairs, i);
      // Without a guard, a guess must get as far as it would have to from a random start.
      const double weight = guarded ? weights[i] : blended[i] / random_share_;
      const double factor = plateau_factor(weight, random_.rows, problem_.room());
      const bool lost = problem_.matrix.semidefinite && pairs.values[i] <= rounding_band * rounding;
      if (lost || pairs.residuals[i] * factor <= tolerances[i]) continue;
      if (pairs.residuals[i] > rounding) return false;
      in_rounding = true;
    }
    if (in_rounding && first_in_rounding_ == 0) first_in_rounding_ = steps;
    return !in_rounding || steps > 2 * first_in_rounding_;
  }

 private:
  static constexpr double advantage = 300;

  bool is_blended() const { return blended_.rows > 0; }

  /// A guard is a pair after the k-th. A value above the k-th would have a share in it, and would
  /// show in its residual. The more that the guard owes to the guesses, the smaller that share, so
  /// the next pair may speak for one that owes them most of its weight, once that has settled.
  bool guard_agrees(const RitzPairs& pairs, double tolerance, Index k, const Vector& weights,
                    const Vector& blended) const {
    const std::span<const double> found = std::span(pairs.values).first(k);
    for (Index guard = k; guard < length(pairs.values); ++guard) {
      const double gap = found.back() - pairs.values[guard] + tolerance;
      const double weight = blended[guard] / random_share_;
      const double share = std::sqrt(least_start_weight(random_.rows) /
                                     std::max(weight * real(problem_.room()), real(random_.rows)));
      const double damping = damping_by_guesses(found, tolerance, gap, random_.rows);
      if (pairs.residuals[guard] <= share * damping * gap) return true;
      const bool settled = pairs.residuals[guard] <= guard_share_of_gap * gap;
      if (!settled || weight < 2 * weights[guard]) return false;
    }
    return false;
  }

  /// Below a wide gap no guard need converge, since a value above it would have shown by now. The
  /// roots that free a vector of the guesses take some steps, and the k-th takes a direction.
  bool is_gap_wide(const RitzPairs& pairs, double tolerance, Index k, const Vector& blended,
                   Index steps) const {
    if (!problem_.matrix.semidefinite || length(pairs.values) <= k) return false;
    const std::span<const double> found = std::span(pairs.values).first(k);
    const Index width = random_.rows;
    const double unexplained =
        sum_of_squares(blended_) - std::accumulate(blended.begin(), blended.begin() + k, 0.0);
    const double dilution = std::max(1.0, unexplained / (real(width) * random_share_));
    const double damping = damping_by_guesses(found, tolerance, found.back() + tolerance, width);
    return chance_lanczos_missed(pairs.values[k] + problem_.rule.rounding(pairs, k), found.back(),
                                 steps - ceil_div(k, width), width - 1,
                                 real(problem_.room()) * dilution / (damping * damping)) <=
           bearable_chance;
  }

  const EigenProblem& problem_;
  Matrix drawn_;
  ConstBlock random_;  ///< Drawn here, or before the product that came with the statistics.
  Matrix blended_;
  ConstBlock images_;
  double random_share_ = 1;
  Index first_in_rounding_ = 0;
};

}  // namespace topsvd

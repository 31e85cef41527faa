// A small residual shows that a value is an eigenvalue, not that it is among the largest. These say
// when a random start has ruled out a larger one. docs/accuracy.md derives them.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "support/view.hpp"

namespace topsvd {

/// A guard pair, which grew from random vectors, has shown that it lies below the k-th once its
/// residual is this share of the gap between them.
inline constexpr double guard_share_of_gap = 0.03;
/// The chance of a miss that a bound on it may leave.
inline constexpr double bearable_chance = 1e-6;

/// A random vector holds 1/sqrt(size) of the top direction. Until that has had time to grow, a
/// loose tolerance could be met without it.
inline double wary_tolerance(double tol, Index size, Index steps) {
  return std::min(tol, steps < 8 ? std::max(1e-4, tol / std::sqrt(real(size))) : 0.25);
}

/// A random block of `width` vectors has about width / size of its squared length along any one
/// eigenvector. A Ritz vector with far more, `weight`, is a blend of many whose values are nearly
/// equal, and a larger value in the blend shows in the residual only by its share. Returns by how
/// much the residual must then beat its tolerance.
inline double plateau_factor(double weight, Index width, Index size) {
  const double excess = std::sqrt(std::max(0.0, weight * real(size) - 5 * real(width)));
  // In a small space no weight is far more than that, and yet a blend is one.
  return std::max(1.0, 4 * std::max(excess, weight));
}

/// Where a cluster fills a block, its Ritz vectors may be blends of more values than there are
/// vectors. One residual can then be small by chance, but hardly can all be as small as this.
inline double settled_residual(double spread, double tolerance) {
  return std::max(spread / 200, tolerance / 20);
}

/// The least squared length, times the size, that a random block of `width` vectors has along any
/// one eigenvector, but for a chance of 1e-5: that quantile of chi-squared, from its series.
inline double least_start_weight(Index width) {
  const double half = real(least(width, 64)) / 2;
  return 2 * std::pow(1e-5 * std::tgamma(half + 1), 1 / half);
}

/// A guard is free of the guesses because its polynomial has a root at each value `found`, in one
/// of `width` directions. Those roots also damp a value near them that was missed.
struct GuessDamping {
  std::span<const double> found;  ///< Descending.
  double tolerance;
  Index width;
  Index free_steps;  ///< Those that are not spent on the roots.
  double bottom;     ///< Of the spectrum.

  /// For a guard that lies `gap` below the last. The worst place is right beside one of the values,
  /// though the higher that lies, the more a missed one has grown in the free steps.
  double worst(double gap) const {
    double logarithm = 0;
    for (Index i = 0; i < std::ssize(found); ++i) {
      const double height =
          (found[i] - found.back()) / (std::abs(found.back() - bottom) + tolerance);
      logarithm =
          std::min(logarithm_beside(i, gap) + real(free_steps) * std::log1p(height), logarithm);
    }
    return std::exp(logarithm);
  }

  /// The directions take the roots in turn, nearest first, and that of value i itself is lost.
  double logarithm_beside(Index i, double gap) const {
    const Index count = std::ssize(found);
    const auto distance = [&](Index j) {
      return j < 0 || j == count ? HUGE_VAL : std::abs(found[j] - found[i]);
    };
    double sum = 0;
    for (Index turn = 1, above = i - 1, below = i + 1; turn < count; ++turn) {
      const Index j = distance(above) < distance(below) ? above-- : below++;
      if (turn % width == 0) continue;
      sum +=
          std::log((distance(j) + tolerance) / (found[j] - found.back() + gap)) / real(width - 1);
    }
    return sum;
  }
};

/// The chance that `steps` of Lanczos on a semidefinite matrix, from `width` random vectors, found
/// no more than `found` though it has an eigenvalue `sought` (Kuczynski and Wozniakowski, 1992).
inline double chance_lanczos_missed(double found, double sought, Index steps, Index width,
                                    double size) {
  if (!(found < sought && sought > 0)) return 1;
  const double root = std::sqrt(1 - std::max(found, 0.0) / sought);
  const double each =
      1.648 * std::sqrt(size) * std::pow((1 - root) / (1 + root), real(steps) - 0.5);
  return std::pow(std::min(each, 1.0), real(width));
}

/// The same for power iteration and an eigenvalue `gap` above `value`. Its share of the vector
/// would show in the residual, and would have grown with each step. Where rounding hides both, a
/// search still finds it more often than not.
inline double chance_power_missed(double value, double gap, double residual, Index steps,
                                  Index size) {
  const double ratio = std::max(value, 0.0) / (value + gap);
  return std::min({residual / gap, std::sqrt(real(size)) * std::pow(ratio, steps - 1), 0.25});
}

}  // namespace topsvd

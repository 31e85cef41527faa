// A small residual shows that a value is an eigenvalue, not that it is among the largest. These say
// when a random start has ruled out a larger one. docs/internals/accuracy-model.md derives them.
#pragma once

#include <algorithm>
#include <cmath>

#include "support/view.hpp"

namespace topsvd {

/// A guard pair, which grew from random vectors, has shown that it lies below the k-th once its
/// residual is this share of the gap between them.
inline constexpr double guard_share_of_gap = 0.03;
/// The largest chance of having missed a value that is still accepted.
inline constexpr double bearable_chance = 1e-6;

/// A random vector has about 1/sqrt(size) of its length along the top eigenvector. Until that part
/// has had a few steps to grow, a loose tolerance could be met without it, so this tightens `tol`.
inline double wary_tolerance(double tol, Index size, Index steps) {
  return std::min(tol, steps < 8 ? std::max(1e-4, tol / std::sqrt(real(size))) : 0.25);
}

/// A random block of `width` vectors has about width / size of its squared length along any one
/// eigenvector. A Ritz vector with far more, `weight`, is a blend of many whose values are nearly
/// equal, and a larger value in the blend shows in the residual only by its share. Returns by how
/// much the residual must then beat its tolerance.
inline double plateau_factor(double weight, Index width, Index size) {
  const double excess = std::sqrt(std::max(0.0, weight * real(size) - 5 * real(width)));
  // In a small space no weight can be far above width / size, so the weight itself counts too.
  return std::max(1.0, 4 * std::max(excess, weight));
}

/// Where a cluster of values fills a block, its Ritz vectors may be blends of more values than
/// there are vectors. One residual can then be small by chance, but all of them are hardly ever
/// below this bound.
inline double settled_residual(double spread, double tolerance) {
  return std::max(spread / 200, tolerance / 20);
}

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

// Randomized subspace iteration (Halko, Martinsson and Tropp, 2011, algorithm 4.4), with Chebyshev
// acceleration (Rutishauser, 1970):
//
//   V = a random block; repeat: W = V G; rotate both to Ritz vectors and test; V = orth(filter W).
#include <cmath>

#include "accuracy/hidden_values.hpp"
#include "accuracy/rounding_model.hpp"
#include "eigen/rayleigh_ritz.hpp"

namespace topsvd {
namespace {

/// After this many steps without convergence, the block is taken to end inside a flat part of the
/// spectrum.
constexpr Index steps_before_widening = 24;
/// No filter on [0, 2c] soon lifts a value that lies just above 2c. So a block whose unwanted
/// values all lie within this share of the k-th is on a plateau.
constexpr double flat_spread = 1e-3;
/// On a plateau, the residuals must halve within this many steps.
constexpr Index steps_on_plateau = 4;

/// V' = (G - c) V - c^2/4 V_previous, which damps [0, 2c] as fast as any polynomial can. Whatever
/// recombines V must recombine V_previous too.
void chebyshev_step(const EigenProblem& problem, double c, Matrix& vectors, Matrix& images,
                    Matrix& previous) {
  for (Index i = 0; i < images.rows; ++i) {
    for (Index j = 0; j < images.cols; ++j) {
      images(i, j) -= c * vectors(i, j) + (previous.rows > 0 ? c * c / 4 * previous(i, j) : 0);
    }
  }
  const Matrix lower = extend_basis(problem.team, problem.random, problem.locked, images).within;
  bool invertible = c > 0;
  for (Index i = 0; i < lower.rows; ++i) invertible &= lower(i, i) > c / 100;
  previous = invertible ? Matrix::copy_of(vectors) : Matrix();
  if (invertible) substitute(problem.team, lower, previous);
  std::swap(vectors, images);
}

/// Returns the first pair past the k-th that grew from the random vectors, and is not a guess that
/// a larger value has pushed down. Without one, it returns the number of pairs.
Index first_guard(const EigenProblem& problem, ConstBlock vectors) {
  const Matrix overlaps = inner_products(problem.team, vectors, problem.start);
  // The overlaps are summed, since equal values can share one guess among them.
  double from_random = 0;
  for (Index i = problem.k; i < overlaps.rows; ++i) {
    from_random += 1 - std::pow(norm(overlaps, i), 2);
    if (from_random > 0.5) return i;
  }
  return overlaps.rows;
}

/// A start can be exact and yet miss the top. So the random vectors that joined it must have got
/// far enough to show that pair `guard`, which is their own, lies below pair k.
bool guard_agrees(const RitzPairs& pairs, const Vector& tolerances, Index k, Index guard,
                  Index steps) {
  if (steps < 3 || guard == length(pairs.values)) return false;
  for (Index i = k; i <= guard; ++i) {
    const double gap = pairs.values[k - 1] - pairs.values[i];
    const double allowed = std::max({tolerances[k - 1], tolerances[i], guard_share_of_gap * gap});
    if (pairs.residuals[i] > allowed) return false;
  }
  return true;
}

/// The ratio of the first `count` residuals to those that would rule out a larger value on their
/// plateau.
double plateau_ratio(const EigenProblem& problem, const RitzPairs& pairs, const Vector& tolerances,
                     ConstBlock vectors, ConstBlock random_start, Index steps) {
  const Matrix overlaps = inner_products(problem.team, vectors, random_start);
  const double lowest = pairs.values[problem.k - 1];
  double worst = 0;
  for (Index i = 0; i < vectors.rows; ++i) {
    if (pairs.values[i] <= rounding_band * problem.rule.rounding(pairs, i)) continue;
    const double factor =
        plateau_factor(std::pow(norm(overlaps, i), 2), random_start.rows, problem.room());
    // A value that lies a gap above a guard's has grown faster than the guard at every step.
    const double left = factor * std::pow(std::min(1.0, pairs.values[i] / lowest), steps - 1);
    const double gap = std::max(0.0, lowest - pairs.values[i]);
    if (left > 1) worst = std::max(worst, pairs.residuals[i] * left / (tolerances[i] + gap));
  }
  return worst;
}

/// The block's `settling_ratio`, while the filter cannot yet have told its k-th value from its
/// last.
double cluster_ratio(const EigenProblem& problem, const RitzPairs& pairs, const Vector& tolerances,
                     Index steps) {
  constexpr double telling_growth = 10;
  const Index k = problem.k;
  const double kth = pairs.values[k - 1];
  const double last = pairs.values.back();
  if (length(pairs.values) == k || last <= 0) return 0;
  if (real(steps) * std::acosh(2 * kth / last - 1) > std::acosh(telling_growth)) return 0;
  return settling_ratio(problem.rule, pairs, {k - 1, length(pairs.values)}, tolerances[k - 1],
                        rounding_band);
}

}  // namespace

RitzPairs subspace_iteration(const EigenProblem& problem) {
  const Index k = problem.k;
  const Index size = problem.matrix.size;
  const bool guessed = problem.start.rows > 0;
  Matrix vectors(least(std::max(problem.subspace_width, guessed ? k + 4 : k), problem.room()),
                 size);
  Matrix images(vectors.rows, size);
  Matrix previous;
  fill_start(problem, problem.start, vectors);
  const Matrix random_start =
      Matrix::copy_of(vectors.row_range({problem.start.rows, vectors.rows}));
  StallWatch watch(10);
  double plateau_best = HUGE_VAL;
  Index plateau_deadline = 0;
  for (Index steps = 1;; ++steps) {
    apply_deflated(problem, vectors, images);
    Matrix rotation;
    RitzPairs pairs = rayleigh_ritz(problem.team, vectors, images, &rotation);
    problem.report(problem.rule.relative_residual(pairs, k));
    const Vector tolerances = problem.rule.tolerances(pairs, k, steps);
    const bool whole_space = vectors.rows == problem.room();
    const bool met =
        residual_ratio(pairs, tolerances, k) <= 1 || watch.stalled(problem, pairs, tolerances);
    const Index guard = met && guessed ? first_guard(problem, vectors) : k - 1;
    if (met && whole_space) {
      pairs.stop = Stop::by_rule;
    } else if (met && (!guessed || guard_agrees(pairs, tolerances, k, guard, steps))) {
      const double ratio = std::max(
          plateau_ratio(problem, pairs, tolerances, vectors.top(guard + 1), random_start, steps),
          cluster_ratio(problem, pairs, tolerances, steps));
      if (ratio < plateau_best / 2) {
        plateau_best = ratio;
        plateau_deadline = steps + steps_on_plateau;
      }
      if (steps >= plateau_deadline) pairs.stop = Stop::on_plateau;
      if (ratio <= 1) pairs.stop = Stop::by_rule;
    } else if (steps >= steps_before_widening && vectors.rows > k &&
               pairs.values.back() > (1 - flat_spread) * pairs.values[k - 1]) {
      pairs.stop = Stop::on_plateau;
    }
    if (pairs.stop != Stop::out_of_products || problem.matrix.products_left() == 0) {
      pairs.vectors = Matrix::copy_of(vectors.top(k));
      return pairs;
    }

    if (previous.rows > 0) recombine(problem.team, rotation, previous);
    const double unwanted = std::min(pairs.values.back(), 0.99 * pairs.values[k - 1]);
    const bool slow = pairs.values.back() > 0.8 * pairs.values[k - 1];
    chebyshev_step(problem, vectors.rows > k ? std::max(unwanted, 0.0) / 2 : 0, vectors, images,
                   previous);
    const bool stuck = steps % steps_before_widening == 0 && slow && vectors.rows < 8 * (k + 16);
    if (stuck || guard == vectors.rows) {
      Matrix wider(least(round_up(3 * vectors.rows / 2, 4), problem.room()), size);
      fill_start(problem, vectors, wider);
      vectors = std::move(wider);
      images = Matrix(vectors.rows, size);
      previous = Matrix();
    }
  }
}

}  // namespace topsvd

// Power iteration with implicit deflation: one direction at a time, each orthogonal to those
// before. It is LOBPCG with one vector and no preconditioner (Knyazev, 2001, algorithm 4.1):
//
//   repeat: r = G x - (x . G x) x;  x = the top Ritz vector in span(x, r, the step before).
//
// The images of x and of the step are combined from earlier ones, so a step costs one product.
#include <cfloat>
#include <cmath>

#include "accuracy/hidden_values.hpp"
#include "accuracy/rounding_model.hpp"
#include "eigen/rayleigh_ritz.hpp"

namespace topsvd {
namespace {

/// Errors of several directions can add up when they are rotated together at the end.
constexpr double rotation_margin = 8;
/// An unlucky start passes over a larger direction, which the next search usually finds. So spare
/// searches follow the k-th, until the chance that all would have missed one is this small.
constexpr double bearable_doubt = 1e-4;

struct Aim {
  double residual;
  double rounding;
};

/// The rule's tolerance for one pair, below a first value `top`.
Aim aim_for(const EigenProblem& problem, double top, double value, double residual, Index steps) {
  const auto root = [](double x) { return std::sqrt(std::abs(x)); };
  const RitzPairs pairs{{top, value}, {residual, residual}, {root(top), root(value)}};
  return {problem.rule.tolerances(pairs, problem.k, steps)[1], problem.rule.rounding(pairs, 1)};
}

/// Improves `direction` for at most `allowance` products. Returns whether it reached
/// aim_at(value, residual, steps), or came as near as rounding lets it.
template <class AimAt>
bool ascend(const EigenProblem& problem, ConstBlock earlier, Block direction, Index allowance,
            AimAt aim_at) {
  Team& team = problem.team;
  const Index size = direction.cols;
  // Rows: the current vector, the last step if there has been one, and the residual.
  const Matrix span(3, size);
  const Matrix images(3, size);
  EigenProblem deflated = problem;
  deflated.locked = earlier;
  copy(direction, span);
  Index held = 0;
  // Once the residual is within rounding error, further steps can raise it again, so `direction`
  // keeps the best vector seen there. A residual also rises while the vector leaves a saddle point,
  // so a few rises are tolerated.
  double lowest = HUGE_VAL;
  Index patience_ends = allowance;
  for (Index steps = 1; steps <= allowance; ++steps) {
    const Range newest{held, held + 1};
    apply_deflated(deflated, span.row_range(newest), images.row_range(newest));
    ++held;
    const Spectrum best =
        top_eigenpairs(team, inner_products(team, images.top(held), span.top(held)), held);
    const Matrix next = Matrix::copy_of(best.vectors.top(least(held, 2)));
    if (held > 1) {  // The step is the part of the old vector that is orthogonal to the new one.
      std::fill_n(next.row(1), held, 0.0);
      next(1, 0) = 1;
      extend_basis(team, problem.random, next.top(1), next.row_range({1, 2}));
    }
    recombine(team, next, span.top(held));
    recombine(team, next, images.top(held));
    held = least(next.rows, size - earlier.rows - 1);

    const Block residual = span.row_range({std::max<Index>(held, 1), std::max<Index>(held, 1) + 1});
    copy(images.top(1), residual);
    project_out(team, span.top(1), residual);
    const double error = held == 0 ? 0 : norm(residual, 0);
    const Aim aim = aim_at(best.values[0], error, steps);
    // The image is updated, never recomputed, so its rounding adds up until the next round.
    const bool in_rounding = error <= (rounding_band + std::sqrt(steps)) * aim.rounding;
    if (error < lowest) copy(span.top(1), direction);
    if (error <= std::max(aim.residual, aim.rounding / 2)) return true;
    if (in_rounding && error < lowest) {
      lowest = error;
      patience_ends = 2 * steps + 30;
    }
    if (steps == patience_ends) break;
    for (int round = 0; round < 2; ++round) {
      extend_basis(team, problem.random, span.top(held), residual);
      extend_basis(team, problem.random, earlier, residual);
    }
  }
  return lowest < HUGE_VAL;
}

/// Guesses are blurred, so that an exact but stale one cannot hide a larger direction.
void fill_blurred_start(const EigenProblem& problem, Block directions) {
  problem.random.fill(directions);
  for (Index i = 0; i < problem.start.rows; ++i)
    scale_row(directions, i, 0.1 / norm(directions, i));
  add(problem.start, directions);
}

}  // namespace

RitzPairs power(const EigenProblem& problem) {
  const Index k = problem.k;
  const Index size = problem.matrix.size;
  const Index locked = problem.locked.rows;
  const Index count = least(k + 1, problem.room());
  const Matrix storage(locked + count, size);
  const Block directions = storage.row_range({locked, storage.rows});
  const Matrix images(count, size);
  copy(problem.locked, storage);
  fill_blurred_start(problem, directions);

  RitzPairs pairs{.values = Vector(count), .residuals = Vector(count, HUGE_VAL)};
  Vector tolerances(count, DBL_MAX);
  StallWatch watch(2);
  double doubt = 1;
  while (true) {
    Vector values = pairs.values;
    double chance = 1;
    for (Index i = 0; i < count; ++i) {
      const Block direction = directions.row_range({i, i + 1});
      extend_basis(problem.team, problem.random, storage.top(locked + i), direction);
      if (i < k && pairs.residuals[i] <= tolerances[i] / 2) continue;
      const double lowest = *std::min_element(values.begin(), values.begin() + k);
      const auto aim_at = [&](double value, double residual, Index steps) {
        values[i] = value;
        problem.report(value > 0 ? residual / value : 0);
        const Aim aim = aim_for(problem, std::ranges::max(values), value, residual, steps);
        if (i < k)
          return Aim{std::min(aim.residual, tolerances[i]) / rotation_margin, aim.rounding};
        // The nearest value that would matter lies a tolerance above the lowest found.
        const double gap = lowest + aim.residual - value;
        chance = gap > 0 ? chance_power_missed(value, gap, residual, steps, size) : HUGE_VAL;
        if (doubt * chance <= bearable_doubt) return Aim{HUGE_VAL, aim.rounding};
        return Aim{bearable_doubt * std::max(gap, aim.residual), aim.rounding};
      };
      const Index allowance = (problem.matrix.products_left() - 1) / (count - i);
      const bool reached = ascend(problem, storage.top(locked + i), direction, allowance, aim_at);
      if (i == k && reached) doubt = chance > 1 ? 1 : doubt * chance;
    }

    apply_deflated(problem, directions, images);
    pairs = rayleigh_ritz(problem.team, directions, images);
    problem.report(problem.rule.relative_residual(pairs, k));
    tolerances = problem.rule.tolerances(pairs, k, size + 8);
    const bool met =
        residual_ratio(pairs, tolerances, k) <= 1 || watch.stalled(problem, pairs, tolerances);
    const bool confirmed = met && (doubt <= bearable_doubt || count == problem.room());
    if (confirmed) pairs.stop = Stop::by_rule;
    if (confirmed || problem.matrix.products_left() <= 2 * count) {
      pairs.vectors = Matrix::copy_of(directions.top(k));
      return pairs;
    }
    problem.random.fill(directions.row_range({k, count}));
  }
}

}  // namespace topsvd

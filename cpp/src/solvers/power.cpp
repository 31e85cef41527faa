// Power iteration with implicit deflation: one direction at a time, each orthogonal to those
// before. Each step takes the best vector in the span of the current one, its image and the step
// before (Knyazev, 2001), and still costs one product.
#include <cmath>

#include "solvers/search.hpp"

namespace topsvd {
namespace {

/// Errors of several directions can add up when they are rotated together at the end.
constexpr double margin = 8;
/// A direction that an unlucky start passes over is found by the next, but the last has no next.
/// The chance that it settles on the wrong one is in proportion to the residual that it accepts.
constexpr double last_margin = 1e4;

struct Aim {
  double residual;
  double noise;
};

/// Improves `direction` for at most `allowance` products. Returns whether it reached
/// aim_at(value, residual, steps), or came as near as rounding lets it.
template <class AimAt>
bool ascend(const Search& search, ConstBlock earlier, Block direction, Index allowance,
            AimAt aim_at) {
  Team& team = search.team;
  const Index size = direction.cols;
  // Rows: the current vector, the last step if there has been one, and the residual.
  const Matrix span(3, size);
  const Matrix images(3, size);
  Search deflated = search;
  deflated.locked = earlier;
  copy(direction, span);
  Index held = 0;
  // Steps taken in the noise lead away again, so `direction` keeps the best vector seen there.
  double lowest = HUGE_VAL;
  Index patience_ends = allowance;
  for (Index steps = 1; steps <= allowance; ++steps) {
    const Range newest{held, held + 1};
    apply_deflated(deflated, span.row_range(newest), images.row_range(newest));
    ++held;
    const Spectrum best =
        top_eigenpairs(inner_products(team, images.top(held), span.top(held)), held);
    const Matrix next = Matrix::copy_of(best.vectors.top(least(held, 2)));
    if (held > 1) {  // The step is what the old vector has beside the new one.
      std::fill_n(next.row(1), held, 0.0);
      next(1, 0) = 1;
      extend_basis(team, search.random, next.top(1), next.row_range({1, 2}));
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
    const bool in_noise = error <= (noise_band + std::sqrt(steps)) * aim.noise;
    if (error < lowest) copy(span.top(1), direction);
    if (error <= aim.residual) return true;
    if (in_noise && error < lowest) {
      lowest = error;
      patience_ends = steps + 8 + steps / 8;
    }
    if (steps == patience_ends) break;
    for (int round = 0; round < 2; ++round) {
      extend_basis(team, search.random, span.top(held), residual);
      extend_basis(team, search.random, earlier, residual);
    }
  }
  return lowest < HUGE_VAL;
}

/// Guesses are blurred, so that an exact but stale one cannot hide a larger direction.
void fill_blurred_start(const Search& search, Block directions) {
  search.random.fill(directions);
  for (Index i = 0; i < search.start.rows; ++i) {
    const double guess = norm(search.start, i);
    if (guess == 0) continue;
    scale_row(directions, i, 0.1 * guess / norm(directions, i));
    add(search.start.row_range({i, i + 1}), directions.row_range({i, i + 1}));
  }
}

}  // namespace

Ritz power(const Search& search) {
  const Target& target = search.target;
  const Index locked = search.locked.rows;
  const Matrix storage(locked + target.k, target.size);
  const Block directions = storage.row_range({locked, storage.rows});
  const Matrix images(target.k, target.size);
  copy(search.locked, storage);
  fill_blurred_start(search, directions);

  Ritz ritz;
  Vector goals(target.k, HUGE_VAL);
  StallWatch watch(2);
  for (bool first_round = true;; first_round = false) {
    Ritz top_and_own{.values = {first_round ? 0 : ritz.values[0], 0}};
    bool finished = true;
    for (Index i = 0; i < target.k; ++i) {
      const Block direction = directions.row_range({i, i + 1});
      extend_basis(search.team, search.random, storage.top(locked + i), direction);
      if (!first_round && ritz.residuals[i] <= goals[i] / 2) continue;
      const Index allowance = (search.products.left() - 1) / (target.k - i);
      const double own_margin = i + 1 == target.k ? last_margin : margin;
      const auto aim_at = [&](double value, double residual, Index steps) {
        top_and_own.values = {std::max(value, top_and_own.values[0]), value};
        top_and_own.residuals = {residual, residual};
        top_and_own.reach = {top_and_own.singular_value(0), top_and_own.singular_value(1)};
        search.products.note_residual(value > 0 ? residual / value : 0);
        const double goal = std::min(goals[i], target.goals(top_and_own, steps)[1]);
        const double noise = target.noise(top_and_own, 1);
        return Aim{std::max(goal / own_margin, noise / 2), noise};
      };
      const bool no_choice = locked + i + 1 == target.size;
      finished &=
          no_choice || ascend(search, storage.top(locked + i), direction, allowance, aim_at);
    }

    apply_deflated(search, directions, images);
    ritz = rayleigh_ritz(search.team, directions, images);
    search.products.note_residual(target.relative_residual(ritz));
    goals = target.goals(ritz, target.size + 8);
    const bool met = target.shortfall(ritz, goals) <= 1 || watch.stalled(target, ritz, goals);
    ritz.settled = met && (finished || locked + target.k == target.size || target.tol <= 1e-4);
    if (met || search.products.left() <= 2 * target.k) {
      ritz.vectors = Matrix::copy_of(directions);
      return ritz;
    }
  }
}

}  // namespace topsvd

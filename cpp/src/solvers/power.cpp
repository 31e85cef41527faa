// Power iteration with implicit deflation: one direction at a time, each orthogonal to those
// before. Each step takes the best vector in the span of the current one, its image and the step
// before (Knyazev, 2001), and still costs one product.
#include <cfloat>
#include <cmath>

#include "solvers/search.hpp"

namespace topsvd {
namespace {

/// Errors of several directions can add up when they are rotated together at the end.
constexpr double margin = 8;
/// An unlucky start passes over a larger direction, which the next search usually finds. So spare
/// searches follow the k-th, until the chance that all would have missed one is this small.
constexpr double bearable_doubt = 1e-4;

/// For an eigenvalue `gap` above `value`, from a random start. Its share of the vector would show
/// in the residual, and would have grown with each step (Kuczynski and Wozniakowski, 1992). Where
/// rounding hides both, a search still finds it more often than not.
double chance_of_missing(double value, double gap, double residual, Index steps, Index size) {
  const double ratio = std::max(value, 0.0) / (value + gap);
  return std::min({residual / gap, std::sqrt(size) * std::pow(ratio, steps - 1), 0.25});
}

struct Aim {
  double residual;
  double noise;
};

/// The target's goal for one pair, below a first value `top`.
Aim aim_for(const Target& target, double top, double value, double residual, Index steps) {
  Ritz pairs{.values = {top, value}, .residuals = {residual, residual}};
  pairs.reach = {pairs.singular_value(0), pairs.singular_value(1)};
  return {target.goals(pairs, steps)[1], target.noise(pairs, 1)};
}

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
  // But a residual also rises on the way out of a saddle, and that takes patience.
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
    if (error <= std::max(aim.residual, aim.noise / 2)) return true;
    if (in_noise && error < lowest) {
      lowest = error;
      patience_ends = 2 * steps + 30;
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
  for (Index i = 0; i < search.start.rows; ++i) scale_row(directions, i, 0.1 / norm(directions, i));
  add(search.start, directions);
}

}  // namespace

Ritz power(const Search& search) {
  const Target& target = search.target;
  const Index k = target.k;
  const Index locked = search.locked.rows;
  const Index count = least(k + 1, search.room());
  const Matrix storage(locked + count, target.size);
  const Block directions = storage.row_range({locked, storage.rows});
  const Matrix images(count, target.size);
  copy(search.locked, storage);
  fill_blurred_start(search, directions);

  Ritz ritz{.values = Vector(count), .residuals = Vector(count, HUGE_VAL)};
  Vector goals(count, DBL_MAX);
  StallWatch watch(2);
  double doubt = 1;
  while (true) {
    Vector values = ritz.values;
    double chance = 1;
    for (Index i = 0; i < count; ++i) {
      const Block direction = directions.row_range({i, i + 1});
      extend_basis(search.team, search.random, storage.top(locked + i), direction);
      if (i < k && ritz.residuals[i] <= goals[i] / 2) continue;
      const double lowest = *std::min_element(values.begin(), values.begin() + k);
      const auto aim_at = [&](double value, double residual, Index steps) {
        values[i] = value;
        search.products.note_residual(value > 0 ? residual / value : 0);
        const Aim aim = aim_for(target, std::ranges::max(values), value, residual, steps);
        if (i < k) return Aim{std::min(aim.residual, goals[i]) / margin, aim.noise};
        // The nearest value that would matter lies a goal above the lowest found.
        const double gap = lowest + aim.residual - value;
        chance = gap > 0 ? chance_of_missing(value, gap, residual, steps, target.size) : HUGE_VAL;
        if (doubt * chance <= bearable_doubt) return Aim{HUGE_VAL, aim.noise};
        return Aim{bearable_doubt * std::max(gap, aim.residual), aim.noise};
      };
      const Index allowance = (search.products.left() - 1) / (count - i);
      const bool reached = ascend(search, storage.top(locked + i), direction, allowance, aim_at);
      if (i == k && reached) doubt = chance > 1 ? 1 : doubt * chance;
    }

    apply_deflated(search, directions, images);
    ritz = rayleigh_ritz(search.team, directions, images);
    search.products.note_residual(target.relative_residual(ritz));
    goals = target.goals(ritz, target.size + 8);
    const bool met = target.shortfall(ritz, goals) <= 1 || watch.stalled(target, ritz, goals);
    ritz.settled = met && (doubt <= bearable_doubt || count == search.room());
    if (ritz.settled || search.products.left() <= 2 * count) {
      ritz.vectors = Matrix::copy_of(directions.top(k));
      return ritz;
    }
    search.random.fill(directions.row_range({k, count}));
  }
}

}  // namespace topsvd

// Improves guesses by block Lanczos on them alone. They cannot rule out a larger value, so a guard
// then searches what is orthogonal to them, from a random block.
#include <cfloat>
#include <cmath>

#include "accuracy/hidden_values.hpp"
#include "eigen/lanczos_basis.hpp"

namespace topsvd {
namespace {

/// The rule for a guard: one pair, which need only show on which side of `limit` it lies.
class GuardRule final : public StoppingRule {
 public:
  GuardRule(const EigenProblem& problem, const RitzPairs& found, double tolerance)
      : problem_(problem), found_(found), tolerance_(tolerance) {}

  /// A value up to here changes the answer by less than its tolerance.
  double limit() const { return found_.values[problem_.k - 1] + tolerance_ / 2; }

  Vector tolerances(const RitzPairs& pairs, Index /*k*/, Index steps) const override {
    const Index room = problem_.room() - problem_.k;
    const double value = pairs.values[0];
    const bool decided =
        value > limit() ||
        (problem_.matrix.semidefinite &&
         chance_lanczos_missed(value + rounding(pairs, 0), limit(), steps,
                               least(problem_.matrix.width, room), real(room)) <= bearable_chance);
    if (decided) return {HUGE_VAL};
    return {steps < 3 ? DBL_MIN : std::max(tolerance_, guard_share_of_gap * (limit() - value))};
  }
  double rounding(const RitzPairs& /*pairs*/, Index /*i*/) const override {
    return problem_.rule.rounding(found_, problem_.k - 1);
  }
  double relative_residual(const RitzPairs& /*pairs*/, Index /*k*/) const override {
    return problem_.rule.relative_residual(found_, problem_.k);
  }

 private:
  const EigenProblem& problem_;
  const RitzPairs& found_;
  double tolerance_;
};

Matrix unlocked_guesses(const EigenProblem& problem) {
  Matrix guesses(problem.start.rows, problem.matrix.size);
  fill_start(problem, problem.start, guesses);
  return guesses;
}

/// Returns nothing if the guesses are too poor to repay a block as wide as k.
std::optional<RitzPairs> improve_guesses(const EigenProblem& problem) {
  constexpr double poor = 0.25;
  const Index k = problem.k;
  LanczosBasis basis(problem, unlocked_guesses(problem));
  for (Index steps = 1;; ++steps) {
    basis.step(k);
    RitzPairs pairs = basis.ritz_pairs(k);
    const double residual = problem.rule.relative_residual(pairs, k);
    problem.report(residual);
    const bool met =
        residual_ratio(pairs, problem.rule.tolerances(pairs, k, problem.matrix.size + 8), k) <= 1;
    const Index left = problem.matrix.products_left();
    if (met || left == 0 || basis.exhausted()) return basis.finished(std::move(pairs), k, met);
    const bool slow = (steps == 1 && residual > poor) || steps > 2 * products_to_start_again;
    if (slow && left >= products_to_start_again) return std::nullopt;
  }
}

/// Puts the guard's pair in its place among the others, and drops the last.
void admit(const RitzPairs& guard, RitzPairs& pairs) {
  // The guard's search deflated the found vectors, so its residual leaves out its coupling to them.
  const double coupling = norm(as_row(pairs.residuals), 0);
  Index place = pairs.vectors.rows - 1;
  for (; place > 0 && pairs.values[place - 1] < guard.values[0]; --place) {
    for (Vector* field : {&pairs.values, &pairs.residuals, &pairs.product_norms}) {
      (*field)[place] = (*field)[place - 1];
    }
    std::copy_n(pairs.vectors.row(place - 1), pairs.vectors.cols, pairs.vectors.row(place));
  }
  pairs.values[place] = guard.values[0];
  pairs.residuals[place] = std::hypot(guard.residuals[0], coupling);
  pairs.product_norms[place] = guard.product_norms[0];
  copy(guard.vectors, pairs.vectors.row_range({place, place + 1}));
}

/// Returns nothing if the guesses are poor, or if they miss a larger value.
std::optional<RitzPairs> from_guesses(const EigenProblem& problem) {
  const Index k = problem.k;
  auto pairs = improve_guesses(problem);
  if (!pairs || pairs->stop != Stop::by_rule || k == problem.room()) return pairs;
  pairs->stop = Stop::out_of_products;
  if (problem.matrix.products_left() == 0) return pairs;

  const double tolerance = problem.rule.tolerances(*pairs, k, problem.matrix.size + 8)[k - 1];
  // Guesses whose values are negligible say nothing about the rest of the spectrum.
  if (std::isinf(tolerance)) return std::nullopt;
  const GuardRule rule(problem, *pairs, tolerance);
  const Matrix locked = stack(problem.locked, pairs->vectors);
  const RitzPairs guard = lanczos(
      {problem.team, problem.random, problem.matrix, rule, 1, locked, {}, 1, 0, problem.report});
  if (guard.values[0] <= rule.limit()) {
    pairs->stop = guard.stop;
  } else if (problem.matrix.products_left() >= products_to_start_again / 2) {
    return std::nullopt;
  } else {
    admit(guard, *pairs);
  }
  return pairs;
}

}  // namespace

RitzPairs polish(const EigenProblem& problem) {
  if (problem.start.rows < problem.k) return lanczos(problem);
  if (auto pairs = from_guesses(problem)) return std::move(*pairs);
  EigenProblem afresh = problem;
  afresh.start.rows = 0;
  return lanczos(afresh);
}

}  // namespace topsvd

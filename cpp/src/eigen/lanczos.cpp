// Restarted block Lanczos (Wu and Simon, 2000):
//
//   repeat: extend the basis by one product; now and then, take the Ritz pairs and test them.
//
// From a random block, the test also rules out larger values. Guesses cannot do that, so they are
// improved alone, and a guard then searches what is orthogonal to them from a random block.
#include <cmath>

#include "accuracy/hidden_values.hpp"
#include "accuracy/rounding_model.hpp"
#include "eigen/lanczos_basis.hpp"

namespace topsvd {
namespace {

/// With fewer products left than this, starting afresh would end worse than going on.
constexpr Index products_to_start_again = 8;

/// A block of `width` random vectors finds at most that many copies of a value. Where so many lie
/// together, tightens their tolerances until they are told apart; returns true if they never will
/// be. Copies of the k-th value itself are harmless.
bool separate_clusters(const StoppingRule& rule, const RitzPairs& pairs, Index k, Index width,
                       Vector& tolerances) {
  const Vector plain = tolerances;
  bool repeated = false;
  for (Index i = 0; i + width < k; ++i) {
    if (pairs.values[i] - pairs.values[k - 1] <= plain[k - 1]) break;
    const double spread = pairs.values[i] - pairs.values[i + width - 1];
    if (spread <= plain[i] / 100 + 4 * rule.rounding(pairs, i)) {
      repeated = true;
      continue;
    }
    for (Index j = i; j < i + width; ++j) tolerances[j] = std::min(tolerances[j], spread / 20);
  }
  return repeated;
}

/// Holds pairs that lie on a plateau to the tighter tolerance that it calls for. Where rounding
/// puts that out of range, it asks for as many steps again, in which a hidden value would grow.
class PlateauWatch {
 public:
  bool is_clear(const EigenProblem& problem, const RitzPairs& pairs, const Vector& tolerances,
                const Vector& weights, Index width, Index steps) {
    bool in_rounding = false;
    for (Index i = 0; i < length(weights); ++i) {
      const double rounding = problem.rule.rounding(pairs, i);
      const double factor = plateau_factor(weights[i], width, problem.room());
      const bool lost = problem.matrix.semidefinite && pairs.values[i] <= rounding_band * rounding;
      if (lost || pairs.residuals[i] * factor <= tolerances[i]) continue;
      if (pairs.residuals[i] > rounding) return false;
      in_rounding = true;
    }
    if (in_rounding && first_step_ == 0) first_step_ = steps;
    return !in_rounding || steps > 2 * first_step_;
  }

 private:
  Index first_step_ = 0;
};

Index steps_to_next_check(const EigenProblem& problem, Index basis_size, Index steps,
                          double ratio) {
  const double size = real(basis_size);
  const double check_time = size * size * (0.2 * size + 150);
  const double steps_per_check = check_time / problem.matrix.product_time;
  // Residuals seldom fall more than tenfold a step, so until then only a cheap check is worth
  // making.
  const double safe = std::min({10 * std::sqrt(steps_per_check), std::log10(ratio + 1), 8.0});
  // Where checks are dear, this balances them against the steps that may overshoot.
  const double thrifty = std::min(std::sqrt(real(steps) * steps_per_check) / 2, real(steps) / 3);
  return std::llround(std::max({1.0, safe, thrifty}));
}

RitzPairs finished(const LanczosBasis& basis, RitzPairs pairs, Index k, bool met) {
  pairs.stop = met || basis.exhausted() ? Stop::by_rule : Stop::out_of_products;
  pairs.vectors = basis.expand(pairs.vectors.top(k));
  return pairs;
}

/// Nothing if a value is repeated more often than the block can find.
std::optional<RitzPairs> from_random_block(const EigenProblem& problem, Index width) {
  const StoppingRule& rule = problem.rule;
  LanczosBasis basis(problem, {}, width);
  PlateauWatch plateau;
  for (Index k = problem.k, steps = 1, next_check = 1;; ++steps) {
    basis.step(k);
    const bool last = problem.matrix.products_left() == 0 || basis.exhausted();
    if (!last && (basis.done() <= k || steps < next_check)) continue;

    RitzPairs pairs = basis.ritz_pairs(k);
    const Index wanted = rule.wanted(pairs, k);
    const Index judged = least(wanted, length(pairs.values));
    problem.report(rule.relative_residual(pairs, judged));
    Vector tolerances = rule.tolerances(pairs, judged, steps);
    const bool repeated = separate_clusters(rule, pairs, judged, width, tolerances);
    const double ratio = residual_ratio(pairs, tolerances, judged);
    const bool met = ratio <= 1 &&
                     plateau.is_clear(problem, pairs, tolerances,
                                      basis.start_weights(pairs.vectors.top(judged)), width, steps);
    if (met && repeated && !last && problem.matrix.products_left() >= products_to_start_again) {
      return std::nullopt;
    }
    const bool grows = wanted > k && least(wanted, problem.room()) <= problem.most;
    if (met && grows && !last) {
      k = least(wanted, problem.room());
      basis.reserve(k);
    } else if (met || last) {
      return finished(basis, std::move(pairs), judged, met && !repeated);
    }
    next_check = steps + steps_to_next_check(problem, basis.done(), steps, ratio);
  }
}

RitzPairs from_random(const EigenProblem& problem) {
  const Index k = problem.k;
  for (Index width = problem.matrix.width;; width = least(4 * width, problem.most)) {
    // Few products must still span more than k vectors.
    width = std::max(width, least(ceil_div(3 * k, problem.matrix.products_left()), k + 8));
    if (auto pairs = from_random_block(problem, least(width, problem.room()))) {
      return std::move(*pairs);
    }
  }
}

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
                               least(problem_.matrix.width, room), room) <= bearable_chance);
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

/// Nothing if the guesses are too poor to be worth their wide block.
std::optional<RitzPairs> improve_guesses(const EigenProblem& problem) {
  constexpr double poor = 0.25;
  const Index k = problem.k;
  LanczosBasis basis(problem, problem.start, k);
  for (Index steps = 1;; ++steps) {
    basis.step(k);
    RitzPairs pairs = basis.ritz_pairs(k);
    const double residual = problem.rule.relative_residual(pairs, k);
    problem.report(residual);
    const bool met =
        residual_ratio(pairs, problem.rule.tolerances(pairs, k, problem.matrix.size + 8), k) <= 1;
    const Index left = problem.matrix.products_left();
    if (met || left == 0 || basis.exhausted()) return finished(basis, std::move(pairs), k, met);
    const bool slow = (steps == 1 && residual > poor) || steps > 2 * products_to_start_again;
    if (slow && left >= products_to_start_again) return std::nullopt;
  }
}

/// Nothing if the guesses are poor, or miss a larger value.
std::optional<RitzPairs> from_guesses(const EigenProblem& problem) {
  const Index k = problem.k;
  auto pairs = improve_guesses(problem);
  if (!pairs || pairs->stop != Stop::by_rule || k == problem.room()) return pairs;
  pairs->stop = Stop::out_of_products;
  if (problem.matrix.products_left() == 0) return pairs;

  const double tolerance = problem.rule.tolerances(*pairs, k, problem.matrix.size + 8)[k - 1];
  // Guesses that look negligible say nothing about the rest.
  if (std::isinf(tolerance)) return std::nullopt;
  const GuardRule rule(problem, *pairs, tolerance);
  const Matrix locked = stack(problem.locked, pairs->vectors);
  const RitzPairs guard = from_random(
      {problem.team, problem.random, problem.matrix, rule, 1, locked, {}, 1, 0, problem.report});
  if (guard.values[0] <= rule.limit()) {
    pairs->stop = guard.stop;
  } else if (problem.matrix.products_left() >= products_to_start_again / 2) {
    return std::nullopt;
  }
  return pairs;
}

}  // namespace

RitzPairs lanczos(const EigenProblem& problem) {
  // Too few guesses would need a block as wide as k, to save part of a narrow block's steps.
  const bool hurried = problem.matrix.products_left() < products_to_start_again;
  if (problem.start.rows == problem.k || (problem.start.rows > 0 && hurried)) {
    if (auto pairs = from_guesses(problem)) return std::move(*pairs);
  }
  return from_random(problem);
}

}  // namespace topsvd

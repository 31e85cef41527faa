#include "eigen/convergence_test.hpp"

#include <cmath>

namespace topsvd {
namespace {

/// How many steps to take before the next check, after one that left the worst residual at `ratio`
/// times its tolerance. A check costs as much as `cost` steps.
///
/// A residual seldom gains more than a digit in a step, so a check before then would fail. And
/// waiting sqrt(steps cost) / 2 balances the checks against the steps that may overshoot.
Index steps_until_next_check(Index steps, double cost, double ratio) {
  const double digits = std::fmin(std::log10(ratio + 1), 8.0);
  const double safe = std::min(digits, 10 * std::sqrt(cost));
  return std::llround(std::max({1.0, safe, std::sqrt(real(steps) * cost) / 2}));
}

/// The cycles that the eigenpairs of a projection of this size take.
double check_time(Index size) { return real(size * size) * (0.2 * real(size) + 150); }

/// A block of `width` random vectors finds at most `width` copies of a value. Where that many
/// values lie close together, this tightens their tolerances until they can be told apart. It
/// returns true if they are equal to rounding, since more copies may then exist. Further copies of
/// the k-th value itself are harmless.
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

/// A cluster of more than `width` values first shows as a multiple of `width` blends. So where
/// `width` values lie above a gap, or closer together than a polynomial of this degree can tell
/// apart, all of their residuals must settle, also those past the k-th.
bool full_clusters_have_settled(const StoppingRule& rule, const RitzPairs& pairs, Index k,
                                Index width, Index steps, const Vector& tolerances) {
  for (Index first = 0; first < least(k, length(pairs.values) - width); ++first) {
    const Index last = first + width - 1;
    const double spread = pairs.values[first] - pairs.values[last];
    const bool above_gap = pairs.values[last] - pairs.values[last + 1] > 4 * spread;
    const bool too_close = 4 * spread * real(steps * steps) < std::abs(pairs.values[first]);
    if (!above_gap && !too_close) continue;
    if (settling_ratio(rule, pairs, {first, last + 1}, tolerances[first], 1) > 1) return false;
  }
  return true;
}

/// Subtracts the error from the orthogonality lost so far from the tolerances, and tells the basis
/// how much more it may lose. Returns false if it has lost too much already.
bool allow_loss(const EigenProblem& problem, const RitzPairs& pairs, Vector& tolerances, Index k,
                LanczosBasis& basis) {
  const double tightest = *std::min_element(tolerances.begin(), tolerances.begin() + k);
  const double lost = basis.allow_loss(tightest, problem.rule.norm(pairs));
  for (double& tolerance : tolerances) tolerance = std::max(tolerance - lost, tolerance / 2);
  return lost <= tightest / 2;
}

}  // namespace

bool ConvergenceTest::is_last_step(const LanczosBasis& basis) const {
  return problem_.matrix.products_left() == 0 || basis.exhausted();
}

ConvergenceTest::Verdict ConvergenceTest::judge(LanczosBasis& basis) {
  // A check just before a restart is free, since the restart needs the Ritz pairs too.
  const bool due = ++steps_ >= next_check_ || basis.steps_before_restart() == 0;
  return is_last_step(basis) || (due && basis.done() > k_) ? check(basis) : Verdict::go_on;
}

ConvergenceTest::Verdict ConvergenceTest::check(LanczosBasis& basis) {
  const StoppingRule& rule = problem_.rule;
  const bool last = is_last_step(basis);
  const bool may_start_again = !last && problem_.matrix.products_left() >= products_to_start_again;
  const RitzPairs pairs = basis.ritz_pairs(k_, basis.exhausted() ? 0 : start_.spare_pairs(basis));
  const Index found = least(k_, length(pairs.values));
  const Index wanted = rule.wanted(pairs, k_);
  const Index judged = least(wanted, found);
  problem_.report(rule.relative_residual(pairs, judged));

  Vector tolerances = rule.tolerances(pairs, judged, steps_);
  if (may_skip_ && !allow_loss(problem_, pairs, tolerances, judged, basis) && may_start_again) {
    return Verdict::orthogonality_lost;
  }
  const bool repeated = separate_clusters(rule, pairs, judged, width_, tolerances);
  const double ratio = residual_ratio(pairs, tolerances, judged);
  const bool met = ratio <= 1 &&
                   full_clusters_have_settled(rule, pairs, judged, width_, steps_, tolerances) &&
                   start_.rules_out_larger(basis, pairs, tolerances, judged, steps_);
  if (met && repeated && may_start_again) return Verdict::repeated_value;

  const bool grows = wanted > k_ && least(wanted, problem_.room()) <= problem_.most;
  if (met && grows && !last) {
    k_ = least(wanted, problem_.room());
    basis.reserve(k_);
  } else if (met || last) {
    result_ = basis.finished(pairs.first(found), judged, met && !repeated);
    return Verdict::stop;
  }
  if (basis.steps_before_restart() == 0) start_.note_restart(basis, pairs);
  const double cost = check_time(basis.done()) / problem_.matrix.product_time;
  next_check_ = steps_ + steps_until_next_check(steps_, cost, ratio);
  return Verdict::go_on;
}

}  // namespace topsvd

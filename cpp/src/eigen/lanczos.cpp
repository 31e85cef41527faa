// Restarted block Lanczos (Wu and Simon, 2000):
//
//   repeat: extend the basis by one product; now and then, take the Ritz pairs and test them.
//
// The test also asks whether the start, which is at least partly random, rules out larger values.
#include <cmath>
#include <variant>

#include "eigen/check_schedule.hpp"
#include "eigen/lanczos_start.hpp"

namespace topsvd {
namespace {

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

/// A cluster of more than `width` values first shows as a multiple of that many blends. So where a
/// block's worth of values lies above a gap, or closer than the polynomial's degree tells apart,
/// all of them must settle, also those past the k-th.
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

/// Takes what the basis has drifted off the tolerances, and says how far it may go on. False if it
/// has gone too far already.
bool allow_drift(const EigenProblem& problem, const RitzPairs& pairs, Vector& tolerances, Index k,
                 LanczosBasis& basis) {
  const double tightest = *std::min_element(tolerances.begin(), tolerances.begin() + k);
  const double drifted = basis.allow_drift(tightest, problem.rule.norm(pairs));
  for (double& tolerance : tolerances) tolerance = std::max(tolerance - drifted, tolerance / 2);
  return drifted <= tightest / 2;
}

/// Why an attempt gave up.
enum class Setback : std::uint8_t {
  repeated_value,  ///< More often than the block can find.
  drift,
};

std::variant<RitzPairs, Setback> lanczos_attempt(const EigenProblem& problem, Index width,
                                                 bool may_drift) {
  const StoppingRule& rule = problem.rule;
  const StartBlock block = draw_start_block(problem.team, problem.random, width,
                                            problem.matrix.size, problem.start, problem.locked);
  LanczosStart start(problem, block);
  LanczosBasis basis(problem, block.vectors);
  Index next_check = 1;
  for (Index k = problem.k, steps = 1;; ++steps) {
    basis.step(k);
    const bool last = problem.matrix.products_left() == 0 || basis.exhausted();
    // A check just before a restart is free, since the restart needs the Ritz pairs too.
    const bool due = steps >= next_check || basis.steps_before_restart() == 0;
    if (!last && (basis.done() <= k || !due)) continue;

    RitzPairs pairs = basis.ritz_pairs(k, basis.exhausted() ? 0 : start.spare_pairs(basis));
    const Index found = least(k, length(pairs.values));
    const Index wanted = rule.wanted(pairs, k);
    const Index judged = least(wanted, found);
    problem.report(rule.relative_residual(pairs, judged));
    Vector tolerances = rule.tolerances(pairs, judged, steps);
    const bool may_start_again = !last && problem.matrix.products_left() >= products_to_start_again;
    if (may_drift && !allow_drift(problem, pairs, tolerances, judged, basis) && may_start_again) {
      return Setback::drift;
    }
    const bool repeated = separate_clusters(rule, pairs, judged, width, tolerances);
    const double ratio = residual_ratio(pairs, tolerances, judged);
    const bool met = ratio <= 1 &&
                     full_clusters_have_settled(rule, pairs, judged, width, steps, tolerances) &&
                     start.rules_out_larger(basis, pairs, tolerances, judged, steps);
    if (met && repeated && may_start_again) return Setback::repeated_value;
    const bool grows = wanted > k && least(wanted, problem.room()) <= problem.most;
    if (met && grows && !last) {
      k = least(wanted, problem.room());
      basis.reserve(k);
    } else if (met || last) {
      return basis.finished(pairs.first(found), judged, met && !repeated);
    }
    if (basis.steps_before_restart() == 0) start.note_restart(basis, pairs);
    const double cost = check_time(basis.done()) / problem.matrix.product_time;
    next_check = steps + steps_until_next_check(steps, cost, ratio);
  }
}

}  // namespace

RitzPairs lanczos(const EigenProblem& problem) {
  const Index k = problem.k;
  // Deflation needs every digit, and further pairs would have tolerances that are not yet known.
  bool may_drift = problem.locked.rows == 0 && problem.most <= k;
  for (Index width = problem.matrix.width;;) {
    // Few products must still span more than k vectors.
    width = std::max(width, least(ceil_div(3 * k, problem.matrix.products_left()), k + 8));
    auto end = lanczos_attempt(problem, least(width, problem.room()), may_drift);
    if (auto* pairs = std::get_if<RitzPairs>(&end)) return std::move(*pairs);
    if (std::get<Setback>(end) == Setback::drift) {
      may_drift = false;
    } else {
      width = least(4 * width, problem.most);
    }
  }
}

}  // namespace topsvd

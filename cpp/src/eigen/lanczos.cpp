// Restarted block Lanczos (Wu and Simon, 2000):
//
//   repeat: extend the basis by one product; now and then, take the Ritz pairs and test them.
//
// The test also asks whether the start, which is at least partly random, rules out larger values.
#include <cmath>
#include <numeric>

#include "accuracy/hidden_values.hpp"
#include "accuracy/rounding_model.hpp"
#include "eigen/check_schedule.hpp"
#include "eigen/lanczos_basis.hpp"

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

/// The first block, and what it proves about values that have not been found.
class Start {
 public:
  /// Guesses are blended at random into a random block, where each gets `advantage` times the share
  /// of any other direction.
  Start(const EigenProblem& problem, Index width) : problem_(problem) {
    if (problem.known.vectors.rows == width) {
      random_ = problem.known.vectors;
      images_ = problem.known.images;
      return;
    }
    drawn_ = Matrix(width, problem.matrix.size);
    fill_start(problem, {}, drawn_);
    random_ = drawn_;
    const ConstBlock guesses = problem.start;
    if (guesses.rows == 0) return;
    const double blur =
        std::min(1.0, std::sqrt(real(problem.room()) / real(guesses.rows)) / advantage);
    const Matrix mixture(width, guesses.rows);
    problem.random.fill(mixture);
    blended_ = scaled(random_, blur);
    add_combinations(problem.team, scaled(mixture, std::sqrt(3 / real(guesses.rows))), guesses,
                     blended_);
    random_share_ = blur * blur;
  }

  ConstBlock block() const { return is_blended() ? ConstBlock(blended_) : random_; }
  /// Those of `block`, or none.
  ConstBlock images() const { return images_; }
  /// How many pairs beyond the k-th `rules_out_larger` must see.
  Index spare_pairs() const { return is_blended() ? ceil_div(random_.rows, 2) : 0; }

  /// For k pairs that meet their tolerances. On a plateau they must beat those. Where rounding puts
  /// that out of range, it asks for as many steps again, in which a hidden value would grow.
  bool rules_out_larger(const LanczosBasis& basis, const RitzPairs& pairs, const Vector& tolerances,
                        Index k, Index steps) {
    const Vector weights = basis.weights_along(random_, pairs.vectors);
    const Vector blended = is_blended() ? basis.weights_along(blended_, pairs.vectors) : weights;
    const bool guarded = is_blended() && (guard_agrees(pairs, tolerances[k - 1], k, blended) ||
                                          is_gap_wide(pairs, tolerances[k - 1], k, blended, steps));
    bool in_rounding = false;
    for (Index i = 0; i < k; ++i) {
      const double rounding = problem_.rule.rounding(pairs, i);
      // Without a guard, a guess must get as far as it would have to from a random start.
      const double weight = guarded ? weights[i] : blended[i] / random_share_;
      const double factor = plateau_factor(weight, random_.rows, problem_.room());
      const bool lost = problem_.matrix.semidefinite && pairs.values[i] <= rounding_band * rounding;
      if (lost || pairs.residuals[i] * factor <= tolerances[i]) continue;
      if (pairs.residuals[i] > rounding) return false;
      in_rounding = true;
    }
    if (in_rounding && first_in_rounding_ == 0) first_in_rounding_ = steps;
    return !in_rounding || steps > 2 * first_in_rounding_;
  }

 private:
  static constexpr double advantage = 300;

  bool is_blended() const { return blended_.rows > 0; }

  /// A guard is a pair after the k-th. A value above the k-th would have a share in it, and would
  /// show in its residual. The more that the guard owes to the guesses, the smaller that share, so
  /// the next pair may have to speak for it. That holds only once the nearer ones have settled.
  bool guard_agrees(const RitzPairs& pairs, double tolerance, Index k,
                    const Vector& blended) const {
    const std::span<const double> found = std::span(pairs.values).first(k);
    for (Index guard = k; guard < length(pairs.values); ++guard) {
      const double gap = found.back() - pairs.values[guard] + tolerance;
      if (!(pairs.residuals[guard] <= guard_share_of_gap * gap)) return false;
      const double weight = blended[guard] / random_share_ * real(problem_.room());
      const double share =
          std::sqrt(least_start_weight(random_.rows) / std::max(weight, real(random_.rows))) *
          damping_by_guesses(found, tolerance, gap, random_.rows);
      if (pairs.residuals[guard] <= share * gap) return true;
    }
    return false;
  }

  /// Below a wide gap no guard need converge, since a value above it would have shown by now. The
  /// roots that free a vector of the guesses take some steps, and the k-th takes a direction.
  bool is_gap_wide(const RitzPairs& pairs, double tolerance, Index k, const Vector& blended,
                   Index steps) const {
    if (!problem_.matrix.semidefinite || length(pairs.values) <= k) return false;
    const std::span<const double> found = std::span(pairs.values).first(k);
    const Index width = random_.rows;
    const double unexplained =
        sum_of_squares(blended_) - std::accumulate(blended.begin(), blended.begin() + k, 0.0);
    const double dilution = std::max(1.0, unexplained / (real(width) * random_share_));
    const double damping = damping_by_guesses(found, tolerance, found.back() + tolerance, width);
    return chance_lanczos_missed(pairs.values[k] + problem_.rule.rounding(pairs, k), found.back(),
                                 steps - ceil_div(k, width), width - 1,
                                 real(problem_.room()) * dilution / (damping * damping)) <=
           bearable_chance;
  }

  const EigenProblem& problem_;
  Matrix drawn_;
  ConstBlock random_;  ///< Drawn here, or before the product that came with the statistics.
  Matrix blended_;
  ConstBlock images_;
  double random_share_ = 1;
  Index first_in_rounding_ = 0;
};

/// Takes what the basis has drifted off the tolerances, and says how far it may go on.
void allow_drift(const EigenProblem& problem, const RitzPairs& pairs, Vector& tolerances, Index k,
                 LanczosBasis& basis) {
  // Deflation needs every digit, and further pairs would have tolerances that are not yet known.
  if (problem.locked.rows > 0 || problem.most > problem.k) return;
  basis.allow_drift(*std::min_element(tolerances.begin(), tolerances.begin() + k),
                    problem.rule.norm(pairs));
  const double drifted = basis.drift();
  for (double& tolerance : tolerances) tolerance = std::max(tolerance - drifted, tolerance / 2);
}

/// Nothing if a value is repeated more often than the block can find.
std::optional<RitzPairs> lanczos_at_width(const EigenProblem& problem, Index width) {
  const StoppingRule& rule = problem.rule;
  Start start(problem, width);
  LanczosBasis basis(problem, start.block(), start.images());
  CheckSchedule checks(problem.matrix.product_time);
  for (Index k = problem.k, steps = 1;; ++steps) {
    basis.step(k);
    const bool last = problem.matrix.products_left() == 0 || basis.exhausted();
    const bool due = checks.is_due(steps, basis.done(), basis.steps_before_restart());
    if (!last && (basis.done() <= k || !due)) continue;

    RitzPairs pairs = basis.ritz_pairs(k, start.spare_pairs());
    const Index wanted = rule.wanted(pairs, k);
    const Index judged = least(wanted, length(pairs.values));
    problem.report(rule.relative_residual(pairs, judged));
    Vector tolerances = rule.tolerances(pairs, judged, steps);
    allow_drift(problem, pairs, tolerances, judged, basis);
    const bool repeated = separate_clusters(rule, pairs, judged, width, tolerances);
    const double ratio = residual_ratio(pairs, tolerances, judged);
    const bool met = ratio <= 1 && start.rules_out_larger(basis, pairs, tolerances, judged, steps);
    if (met && repeated && !last && problem.matrix.products_left() >= products_to_start_again) {
      return std::nullopt;
    }
    const bool grows = wanted > k && least(wanted, problem.room()) <= problem.most;
    if (met && grows && !last) {
      k = least(wanted, problem.room());
      basis.reserve(k);
    } else if (met || last) {
      return basis.finished(std::move(pairs), judged, met && !repeated);
    }
    checks.plan_next(steps, basis.done(), ratio);
  }
}

}  // namespace

RitzPairs lanczos(const EigenProblem& problem) {
  const Index k = problem.k;
  for (Index width = problem.matrix.width;; width = least(4 * width, problem.most)) {
    // Few products must still span more than k vectors.
    width = std::max(width, least(ceil_div(3 * k, problem.matrix.products_left()), k + 8));
    if (auto pairs = lanczos_at_width(problem, least(width, problem.room())))
      return std::move(*pairs);
  }
}

}  // namespace topsvd

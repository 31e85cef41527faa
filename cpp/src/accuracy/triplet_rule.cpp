#include "accuracy/triplet_rule.hpp"

#include <cmath>

#include "accuracy/hidden_values.hpp"

namespace topsvd {

double TripletRule::largest(const RitzPairs& pairs) const {
  return std::max(settings_.first, singular_value(pairs, 0));
}

double TripletRule::rounding(const RitzPairs& pairs, Index i) const {
  return settings_.rounding(largest(pairs), singular_value(pairs, 0), pairs.product_norms[i]);
}

/// No residual exceeds twice the norm of what is left of B after deflation. A large value that has
/// only begun to appear shows in the first pair's residual, so that is included.
double TripletRule::stage_bound(const RitzPairs& pairs) const {
  const double top =
      std::max(singular_value(pairs, 0), settings_.floor * settings_.first / aimed_floor);
  if (top == 0) return 2 * std::sqrt(pairs.residuals[0]);
  return 2 * std::max(top, pairs.residuals[0] / top);
}

bool TripletRule::negligible(const RitzPairs& pairs) const {
  return stage_bound(pairs) <= settings_.floor * settings_.first;
}

/// Rounding may take 0.6 of a pair's tolerance, since the solver needs the rest.
bool TripletRule::resolves_pair(const RitzPairs& pairs, Index i) const {
  const double s = singular_value(pairs, i);
  return rounding(pairs, i) <= 0.6 * (settings_.tol * s + settings_.floor * largest(pairs)) * s;
}

bool TripletRule::resolves(const RitzPairs& pairs, Index k) const {
  if (negligible(pairs)) return true;
  for (Index i = 0; i < least(k, length(pairs.values)); ++i) {
    if (!resolves_pair(pairs, i)) return false;
  }
  return true;
}

Index TripletRule::lockable(const RitzPairs& pairs, Index k) const {
  const double floor = settings_.floor * largest(pairs);
  const double least_error = rounding(pairs, 0) / singular_value(pairs, 0);
  // Deflation's error should stay within the contract's floor if it can, but each stage must lower
  // the values that are left by a factor of two.
  const double bearable =
      std::max(2 * least_error, std::clamp(4 * least_error, floor / 3, 1.5 * floor));
  Index count = 1;
  while (count < least(k, length(pairs.values)) &&
         rounding(pairs, count) <= bearable * singular_value(pairs, count)) {
    ++count;
  }
  return count;
}

Vector TripletRule::tolerances(const RitzPairs& pairs, Index k, Index steps) const {
  Vector result(pairs.values.size(), HUGE_VAL);
  if (negligible(pairs)) return result;
  const double tol = wary_tolerance(settings_.tol, settings_.size, steps);
  const double absolute = settings_.floor * largest(pairs);
  const bool locks = !resolves(pairs, k) && settings_.will_deflate(largest(pairs));
  const Index locking = locks ? lockable(pairs, k) : 0;
  for (Index i = 0; i < length(result); ++i) {
    const double s = singular_value(pairs, i);
    const double error = rounding(pairs, i);
    result[i] = resolves_pair(pairs, i) ? std::max((tol * s + absolute) * s - error, error / 2)
                                        : rounding_band * error;
    if (i < locking) result[i] = std::min(result[i], std::max(error, absolute * s / 3));
  }
  return result;
}

bool TripletRule::is_met(const RitzPairs& pairs, Index k) const {
  return residual_ratio(pairs, tolerances(pairs, k, settings_.size + 8), k) <= 1;
}

Index TripletRule::wanted(const RitzPairs& pairs, Index k) const {
  if (!settings_.energy) return k;
  Vector values(least(k, length(pairs.values)));
  for (Index i = 0; i < length(values); ++i) values[i] = singular_value(pairs, i);
  if (const auto count = settings_.energy->count(values, 0)) return *count;
  return resolves(pairs, k) && !negligible(pairs) ? settings_.energy->next_guess(values) : k;
}

double TripletRule::bound(const RitzPairs& pairs, Index i) const {
  const double s = singular_value(pairs, i);
  const double measured = s > 0 ? (pairs.residuals[i] + rounding(pairs, i)) / s : HUGE_VAL;
  if (pairs.stop == Stop::by_rule) return std::min(stage_bound(pairs), measured);
  // A solver that was cut short may have missed this stage's largest value, and rounding may have
  // inflated s.
  return pairs.values[i] > rounding_band * rounding(pairs, i) ? measured : stage_bound(pairs);
}

double TripletRule::relative_residual(const RitzPairs& pairs, Index k) const {
  double worst = 0;
  for (Index i = 0; i < k; ++i) {
    const double s = singular_value(pairs, i);
    if (s > settings_.floor * largest(pairs)) worst = std::max(worst, bound(pairs, i) / s);
  }
  return worst;
}

}  // namespace topsvd

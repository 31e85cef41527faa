#include "solvers/target.hpp"

#include <cmath>

namespace topsvd {

double Ritz::singular_value(Index i) const { return std::sqrt(std::max(values[i], 0.0)); }

double Target::largest(const Ritz& ritz) const { return std::max(first, ritz.singular_value(0)); }

double Target::noise(const Ritz& ritz, Index i) const {
  return noise_model(largest(ritz), ritz.singular_value(0), ritz.reach[i]);
}

/// No residual exceeds twice the norm of what is left of B. A value that has hardly surfaced yet
/// shows in the first residual.
double Target::level_bound(const Ritz& ritz) const {
  const double top = std::max(ritz.singular_value(0), floor * first / 50);
  if (top == 0) return 2 * std::sqrt(ritz.residuals[0]);
  return 2 * std::max(top, ritz.residuals[0] / top);
}

bool Target::negligible(const Ritz& ritz) const { return level_bound(ritz) <= floor * first; }

bool Target::resolves(const Ritz& ritz, Index i) const {
  const double s = ritz.singular_value(i);
  return noise(ritz, i) <= 0.6 * (tol * s + floor * largest(ritz)) * s;
}

bool Target::resolves(const Ritz& ritz) const {
  if (negligible(ritz)) return true;
  for (Index i = 0; i < least(k, length(ritz.values)); ++i) {
    if (!resolves(ritz, i)) return false;
  }
  return true;
}

Index Target::lockable(const Ritz& ritz) const {
  const double top = ritz.singular_value(0);
  const double bearable = std::max(floor * largest(ritz) / 3, 4 * noise(ritz, 0) / top);
  Index count = 1;
  while (count < least(k, length(ritz.values)) &&
         noise(ritz, count) <= bearable * ritz.singular_value(count)) {
    ++count;
  }
  return count;
}

Vector Target::goals(const Ritz& ritz, Index steps) const {
  Vector result(ritz.values.size(), HUGE_VAL);
  if (negligible(ritz)) return result;
  // A random vector holds 1/sqrt(size) of the top direction. Until that has had time to grow, a
  // loose tolerance could be met without it.
  const double wary_tol = std::min(tol, std::max(1e-4, tol / std::sqrt(static_cast<double>(size))));
  const double absolute = floor * largest(ritz);
  const Index locking = !resolves(ritz) && will_deflate(largest(ritz)) ? lockable(ritz) : 0;
  for (Index i = 0; i < length(result); ++i) {
    const double s = ritz.singular_value(i);
    const double rounding = noise(ritz, i);
    const double allowed = ((steps < 8 ? wary_tol : std::min(tol, 0.25)) * s + absolute) * s;
    result[i] =
        resolves(ritz, i) ? std::max(allowed - rounding, rounding / 2) : noise_band * rounding;
    if (i < locking) result[i] = std::min(result[i], std::max(rounding, absolute * s / 3));
  }
  return result;
}

double Target::shortfall(const Ritz& ritz, const Vector& goals) const {
  double worst = 0;
  for (Index i = 0; i < k; ++i) {
    if (ritz.residuals[i] > 0) worst = std::max(worst, ritz.residuals[i] / goals[i]);
  }
  return worst;
}

double Target::bound(const Ritz& ritz, Index i) const {
  const double s = ritz.singular_value(i);
  const double measured = s > 0 ? (ritz.residuals[i] + noise(ritz, i)) / s : HUGE_VAL;
  if (ritz.settled) return std::min(level_bound(ritz), measured);
  // Cut short, a search may have missed the top of the level, and noise may have inflated s.
  return ritz.values[i] > noise_band * noise(ritz, i) ? measured : level_bound(ritz);
}

double Target::relative_residual(const Ritz& ritz) const {
  double worst = 0;
  for (Index i = 0; i < k; ++i) {
    const double s = ritz.singular_value(i);
    if (s > floor * largest(ritz)) worst = std::max(worst, bound(ritz, i) / s);
  }
  return worst;
}

bool Target::probes_agree(const Ritz& ritz, const Vector& goals, Index witness, Index steps) const {
  if (steps < 3 || witness == length(ritz.values)) return false;
  for (Index i = k; i <= witness; ++i) {
    const double gap = ritz.values[k - 1] - ritz.values[i];
    if (ritz.residuals[i] > std::max({goals[k - 1], goals[i], 0.03 * gap})) return false;
  }
  return true;
}

bool StallWatch::stalled(const Target& target, const Ritz& ritz, const Vector& goals) {
  for (Index i = 0; i < target.k; ++i) {
    if (ritz.residuals[i] > std::max(goals[i], noise_band * target.noise(ritz, i))) return false;
  }
  const double shortfall = target.shortfall(ritz, goals);
  if (best_ == 0 || shortfall < 0.9 * best_) {
    best_ = shortfall;
    idle_ = 0;
  }
  return shortfall > 1 && ++idle_ > patience_;
}

}  // namespace topsvd

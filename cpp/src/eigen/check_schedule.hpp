// When Lanczos takes its Ritz pairs and tests them, which can cost more than a step.
#pragma once

#include <algorithm>
#include <cmath>

#include "support/view.hpp"

namespace topsvd {

/// How many steps to take before the next check, after one that left the worst residual at `ratio`
/// times its tolerance. A check costs as much as `cost` steps.
///
/// A residual seldom gains more than a digit in a step, so a check before then would fail. And
/// waiting sqrt(steps cost) / 2 balances the checks against the steps that may overshoot.
inline Index steps_until_next_check(Index steps, double cost, double ratio) {
  const double digits = std::fmin(std::log10(ratio + 1), 8.0);
  const double safe = std::min(digits, 10 * std::sqrt(cost));
  return std::llround(std::max({1.0, safe, std::sqrt(real(steps) * cost) / 2}));
}

/// In cycles, for the eigenpairs of a projection of this size.
inline double check_time(Index size) { return real(size * size) * (0.2 * real(size) + 150); }

}  // namespace topsvd

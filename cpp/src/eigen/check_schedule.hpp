// When Lanczos takes its Ritz pairs and tests them, which can cost more than a step.
#pragma once

#include <algorithm>
#include <cmath>

#include "support/view.hpp"

namespace topsvd {

class CheckSchedule {
 public:
  explicit CheckSchedule(double product_time) : product_time_(product_time) {}

  /// A check just before a restart is free, so one that is likely to fail waits for that.
  bool is_due(Index steps, Index basis_size, Index steps_before_restart) const {
    if (steps_before_restart == 0) return true;
    return steps >= next_ && (hopeful_ || real(steps_before_restart) > steps_per_check(basis_size));
  }

  /// After a check that left the worst residual at `ratio` times its tolerance.
  void plan_next(Index steps, Index basis_size, double ratio) {
    const double cost = steps_per_check(basis_size);
    const double digits = std::fmin(std::log10(ratio + 1), 99.0);
    const double recent = (last_digits_ - digits) / real(steps - last_steps_);
    // Residuals seldom fall more than tenfold a step, or much faster than they have just done.
    const double fastest = cost > 0.5 ? std::clamp(1.25 * recent, 0.3, 1.0) : 1;
    const double safe =
        std::min({10 * std::sqrt(cost), digits / fastest, 8 * std::max(1.0, std::sqrt(cost))});
    // Where checks are dear, this balances them against the steps that may overshoot.
    const double thrifty = std::min(std::sqrt(real(steps) * cost) / 2, real(steps) / 3);
    // Nor do residuals fall much slower.
    const double ample = last_steps_ > 0 && recent > 0 ? std::ceil(digits / recent) : HUGE_VAL;
    const double wait = std::max({1.0, safe, std::min(thrifty, ample)});
    next_ = steps + std::llround(wait);
    hopeful_ = ample <= 2 * wait;
    last_digits_ = digits;
    last_steps_ = steps;
  }

 private:
  double steps_per_check(Index basis_size) const {
    const double size = real(basis_size);
    return size * size * (0.2 * size + 150) / product_time_;
  }

  double product_time_;
  Index next_ = 1;
  bool hopeful_ = true;
  Index last_steps_ = 0;
  double last_digits_ = 1e9;
};

}  // namespace topsvd

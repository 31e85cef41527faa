// The public options, with those that only our own front ends set.
#pragma once

#include <string>

#include "topsvd/topsvd.hpp"

namespace topsvd {

struct Request : Options {
  bool exceeds_energy = false;  ///< At an exact tie, keep one triplet more.
  bool needs_error = true;      ///< Whether anyone will read `frobenius_error`.
  bool float_vectors = false;   ///< Whether the vectors will be rounded to float, whatever X is.
  bool one_of_many = false;     ///< X is a member of a stack.
  std::function<void(const std::string&)> log;  ///< Told of each plan.

  bool centers() const { return center || !center_values.empty(); }
  bool scales() const { return scale || binomial_scale || !scale_values.empty(); }
  bool centers_on_means() const { return center && center_values.empty(); }
  bool scales_by_deviations() const { return scale && !binomial_scale && scale_values.empty(); }
};

inline const char* name_of(Method method) {
  constexpr const char* names[] = {"auto", "power", "randomized", "krylov", "gram", "full"};
  return names[static_cast<int>(method)];
}

inline const char* name_of(Reason reason) {
  constexpr const char* names[] = {"converged", "pass_limit", "power_step_limit", "rounding"};
  return names[static_cast<int>(reason)];
}

}  // namespace topsvd

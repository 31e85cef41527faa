// The accuracy contract: a result is converged if each triplet's residual is at most
// tol * s_i + 100 eps * s_0, where eps is that of the results' type.
#pragma once

#include <cfloat>
#include <span>

namespace topsvd {

/// In epsilons. Of the contract's 100, rounding the results to their own type takes two.
inline constexpr double contract_floor = 98;

constexpr double default_tolerance(bool float_results) { return float_results ? 1e-4 : 1e-6; }
/// As a share of the largest singular value.
constexpr double floor_share(bool float_results) {
  return contract_floor * (float_results ? FLT_EPSILON : DBL_EPSILON);
}

/// The values must descend. `floor` is a share of the first.
inline bool keeps_contract(std::span<const double> values, std::span<const double> residuals,
                           double tol, double floor) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!(residuals[i] <= tol * values[i] + floor * values[0])) return false;
  }
  return true;
}

}  // namespace topsvd

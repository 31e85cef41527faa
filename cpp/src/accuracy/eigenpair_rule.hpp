// When an eigenpair of a symmetric matrix is accurate: ||A v - l v|| <= tol |l| + floor ||A||.
#pragma once

#include "accuracy/hidden_values.hpp"
#include "accuracy/rounding_model.hpp"
#include "accuracy/stopping_rule.hpp"

namespace topsvd {

class EigenpairRule final : public StoppingRule {
 public:
  /// `norm` is the longest image of a unit vector so far, and so never more than ||A||.
  EigenpairRule(double tol, const Storage& storage, const ProductRounding& rounding,
                const double& norm)
      : tol_(tol),
        size_(storage.rows),
        // The other half of the contract's floor is kept for the error of a restarted basis, which
        // the residuals leave out.
        floor_(std::max(aimed_floor / 2 * epsilon_of(rounding.precision),
                        4 * epsilon_of_results(storage))),
        rounding_(std::max(rounding.of_half(1), floor_ / 4)),
        norm_(norm) {}

  Vector tolerances(const RitzPairs& pairs, Index /*k*/, Index steps) const override {
    const double tol = 0.9 * wary_tolerance(tol_, size_, steps);
    Vector result = pairs.values;
    for (double& value : result) value = tol * std::abs(value) + floor_ * norm_;
    return result;
  }
  double rounding(const RitzPairs& /*pairs*/, Index /*i*/) const override {
    return rounding_ * norm_;
  }
  double norm(const RitzPairs& pairs) const override { return std::max(norm_, pairs.values[0]); }
  double relative_residual(const RitzPairs& pairs, Index k) const override {
    double worst = 0;
    for (Index i = 0; i < k; ++i) {
      const double size = std::abs(pairs.values[i]);
      if (size > rounding_band * rounding(pairs, i))
        worst = std::max(worst, pairs.residuals[i] / size);
    }
    return worst;
  }

 private:
  double tol_;
  Index size_;
  double floor_;  ///< `floor_` and `rounding_` are shares of `norm_`.
  double rounding_;
  const double& norm_;
};

}  // namespace topsvd

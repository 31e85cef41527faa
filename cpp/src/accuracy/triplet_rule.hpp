// What eigenpairs of G = B^T B prove about B's singular triplets.
#pragma once

#include <functional>

#include "accuracy/energy.hpp"
#include "accuracy/rounding_model.hpp"
#include "accuracy/stopping_rule.hpp"

namespace topsvd {

inline double singular_value(const RitzPairs& pairs, Index i) {
  return std::sqrt(std::max(pairs.values[i], 0.0));
}

/// A triplet's residual is its pair's, plus G's rounding error, over its singular value. So small
/// values can be lost in G. They are then left to a later stage, which works in better arithmetic
/// or with the large values deflated.
class TripletRule final : public StoppingRule {
 public:
  struct Settings {
    Index size = 0;  ///< The size of G.
    double tol = 0;
    double floor = 0;  ///< The absolute tolerance, as a share of the largest singular value.
    double first = 0;  ///< The largest singular value, if an earlier stage has found it.
    std::function<double(double first, double top, double product_norm)> rounding;
    /// Whether the next stage, if there is one, will deflate what this one finds.
    std::function<bool(double first)> will_deflate = [](double) { return false; };
    std::optional<EnergyGoal> energy;  ///< The goal, less what earlier stages hold.
  };

  explicit TripletRule(Settings settings) : settings_(std::move(settings)) {}

  Vector tolerances(const RitzPairs& pairs, Index k, Index steps) const override;
  double rounding(const RitzPairs& pairs, Index i) const override;
  double relative_residual(const RitzPairs& pairs, Index k) const override;
  Index wanted(const RitzPairs& pairs, Index k) const override;

  double floor() const { return settings_.floor; }
  double largest(const RitzPairs& pairs) const;
  /// Whether no residual is above its tolerance, for a solver that has had steps enough.
  bool is_met(const RitzPairs& pairs, Index k) const;
  /// Whether this stage's arithmetic can prove the first k pairs.
  bool resolves(const RitzPairs& pairs, Index k) const;
  /// How many leading pairs are exact enough that deflating them spoils no smaller one.
  Index lockable(const RitzPairs& pairs, Index k) const;
  /// A bound on the residual of triplet i.
  double bound(const RitzPairs& pairs, Index i) const;

 private:
  double stage_bound(const RitzPairs& pairs) const;
  bool negligible(const RitzPairs& pairs) const;
  bool resolves_pair(const RitzPairs& pairs, Index i) const;

  Settings settings_;
};

}  // namespace topsvd

// Approximate eigenpairs of a symmetric G, and the rules that say when they are exact enough.
#pragma once

#include "support/matrix.hpp"

namespace topsvd {

enum class Stop : std::uint8_t {
  out_of_products,
  by_rule,
  on_plateau,  ///< So many values are nearly equal that this solver cannot tell them apart.
};

/// Approximate eigenpairs of G, largest first.
struct RitzPairs {
  Vector values;
  Vector residuals;  ///< ||G v - value v||, as far as the computed products can tell.
  /// The typical sqrt|q . G q| of the products that each pair was combined from. Their rounding
  /// errors grow with it.
  Vector product_norms;
  Matrix vectors;
  Stop stop = Stop::out_of_products;

  RitzPairs first(Index count) const {
    const auto cut = [count](const Vector& all) {
      return Vector(all.begin(), all.begin() + count);
    };
    return {cut(values), cut(residuals), cut(product_norms), Matrix::copy_of(vectors.top(count)),
            stop};
  }
};

/// Says how exact pairs must be. A solver asks about its first k pairs, but may pass in more.
class StoppingRule {
 public:
  /// The residual at which each pair may stop, after `steps` products.
  virtual Vector tolerances(const RitzPairs& pairs, Index k, Index steps) const = 0;
  /// The rounding error of pair i's image.
  virtual double rounding(const RitzPairs& pairs, Index i) const = 0;
  /// For progress reports.
  virtual double relative_residual(const RitzPairs& pairs, Index k) const = 0;
  /// About the size of G's largest value, of either sign.
  virtual double norm(const RitzPairs& pairs) const { return pairs.values[0]; }
  /// How many pairs are needed after all, where that depends on their values.
  virtual Index wanted(const RitzPairs& /*pairs*/, Index k) const { return k; }

 protected:
  ~StoppingRule() = default;
};

/// The largest of the first k residuals over its tolerance.
inline double residual_ratio(const RitzPairs& pairs, const Vector& tolerances, Index k) {
  double worst = 0;
  for (Index i = 0; i < k; ++i) {
    if (pairs.residuals[i] > 0) worst = std::max(worst, pairs.residuals[i] / tolerances[i]);
  }
  return worst;
}

}  // namespace topsvd

// What an eigensolver is given, and what it returns. Nothing here knows of SVD or of storage.
#pragma once

#include <optional>

#include "linalg/start_block.hpp"
#include "support/matrix.hpp"
#include "support/random.hpp"
#include "support/team.hpp"

namespace topsvd {

/// A self-adjoint G, known by its products.
struct SymmetricOperator {
  Index size = 0;
  std::function<void(ConstBlock vectors, Block images)> apply;
  std::function<Index()> products_left;  ///< At least 1 when a solver starts.
  Index width = 4;           ///< The widest block that costs little more than one vector.
  double product_time = 0;   ///< For such a block, in cycles.
  bool semidefinite = true;  ///< Only Lanczos can do without this.
};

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

/// Says how exact pairs must be. A solver asks about its first k, but may show it more.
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

/// Find G's k largest eigenpairs among the vectors orthogonal to `locked`.
struct EigenProblem {
  Team& team;
  Random& random;
  const SymmetricOperator& matrix;
  const StoppingRule& rule;
  Index k = 0;
  ConstBlock locked;
  ConstBlock start;          ///< At most k guesses, orthonormal.
  Index most = k;            ///< How far Lanczos may follow a rule that wants more than k.
  Index subspace_width = 0;  ///< How many vectors subspace iteration starts with.
  std::function<void(double)> report = [](double) {};  ///< Told each relative residual.

  Index room() const { return matrix.size - locked.rows; }
};

/// The largest of the first k residuals over its tolerance.
inline double residual_ratio(const RitzPairs& pairs, const Vector& tolerances, Index k) {
  double worst = 0;
  for (Index i = 0; i < k; ++i) {
    if (pairs.residuals[i] > 0) worst = std::max(worst, pairs.residuals[i] / tolerances[i]);
  }
  return worst;
}

RitzPairs power(const EigenProblem& problem);
RitzPairs subspace_iteration(const EigenProblem& problem);
RitzPairs lanczos(const EigenProblem& problem);
/// For k good guesses. With fewer or poor ones, it is `lanczos`.
RitzPairs polish(const EigenProblem& problem);

/// How many vectors `lanczos` keeps, at most.
Index lanczos_capacity(Index k, Index width, Index size);

}  // namespace topsvd

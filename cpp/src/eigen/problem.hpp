// What an eigensolver is given, and what it returns. Nothing here knows of SVD or of storage.
#pragma once

#include <optional>

#include "accuracy/stopping_rule.hpp"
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
  Index width = 4;          ///< The widest block whose product costs little more than one vector's.
  double product_time = 0;  ///< The cycles of one product with such a block.
  bool semidefinite = true;  ///< Only Lanczos can solve a G that is not.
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

RitzPairs power(const EigenProblem& problem);
RitzPairs subspace_iteration(const EigenProblem& problem);
RitzPairs lanczos(const EigenProblem& problem);
/// Improves k good guesses. With fewer or poor ones, it runs `lanczos`.
RitzPairs polish(const EigenProblem& problem);

/// How many vectors `lanczos` keeps, at most.
Index lanczos_capacity(Index k, Index width, Index size);

}  // namespace topsvd

// Each method as a function from an operator to the inner side of its leading triplets.
#pragma once

#include "operators/operator.hpp"
#include "solvers/request.hpp"
#include "solvers/search.hpp"

namespace topsvd {

struct Problem {
  Operator& matrix;
  Team& team;
  Random& random;
  PassLog& log;
  const Options& options;
  double tol;
  ConstBlock start;

  Index passes_left() const { return log.left() - closing_passes(matrix.traits(), options); }
};

/// At least the k largest singular values of B, descending, and their right vectors.
struct Solution {
  Vector values;
  Vector bounds;  ///< On the triplets' residuals.
  Vector noise;   ///< The rounding error of each squared value.
  Matrix vectors;
  double floor = 0;  ///< Values below this share of the first cannot be told from zero.
  bool settled = true;

  /// Adds the first `count` pairs.
  void append(const Target& target, const Ritz& ritz, Index count);
};

using Iteration = Ritz (*)(const Search&);

/// Runs `iteration` level by level, with at most `most_products` products in all.
Solution solve_iteratively(const Problem& problem, Index k, Iteration iteration,
                           Index most_products);
Solution solve_by_gram(const Problem& problem, Index k, bool single);
Solution solve_fully(const Problem& problem);

/// How many of these descending values hold `energy` of the total, or nothing if more are needed.
/// Values below `floor` times the first never count.
std::optional<Index> count_for_energy(const Vector& values, double energy, double total,
                                      double floor);

/// The absolute tolerance that solvers aim at, in epsilons: half of what the contract allows.
inline constexpr double aimed_floor = 50;

}  // namespace topsvd

// Each step of a plan, as a function from an operator to the inner side of its leading triplets.
#pragma once

#include "accuracy/energy.hpp"
#include "operator/operator.hpp"
#include "plan/plan.hpp"
#include "support/random.hpp"

namespace topsvd {

struct Job : Context {
  const Request& request;
  const Task& task;
  Random& random;

  /// Nothing where k is given.
  std::optional<EnergyGoal> energy() const {
    if (request.k > 0) return std::nullopt;
    const double epsilon = stats.total > 0 ? stats.total_error / stats.total : 0;
    return EnergyGoal::of(request.energy, stats.total, epsilon, request.exceeds_energy);
  }
};

/// A sum of squares, and a bound on its error.
struct Squares {
  double sum = 0;
  double error = 0;
};

/// The largest singular values of B, descending, and their right vectors: the best answer so far.
struct Solution {
  Vector values;
  Vector bounds;  ///< Bounds on the triplets' residuals.
  Vector errors;  ///< The rounding error of each squared value.
  Matrix vectors;
  double floor = 0;          ///< Values below this share of the first cannot be told from zero.
  bool confirmed = true;     ///< No larger value can have been missed.
  bool orthonormal = false;  ///< The vectors are orthonormal already, to rounding.
  /// The sum of squares of all the other values, where a step has learnt it.
  std::optional<Squares> remainder;
  double zeroed = 0;  ///< The squares of the values that are given as zero.

  Index size() const { return length(values); }
  void append(double value, double bound, double error);
  void keep_first(Index count);
  /// Rounding can put a value just above the one before.
  void sort();
};

/// Replaces all of the solution but the triplets that the plan locks.
Outcome iterate(const Job& job, const Plan& plan, Solution& solution);
Solution solve_by_qr(const Job& job, const Plan& plan);

}  // namespace topsvd

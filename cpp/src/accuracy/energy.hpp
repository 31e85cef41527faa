// How many singular values hold a share of the sum of squares.
#pragma once

#include <cfloat>
#include <cmath>
#include <optional>

#include "support/matrix.hpp"

namespace topsvd {

struct EnergyGoal {
  double squares = 0;  ///< The sum of squares that the values must reach.
  bool whole = false;  ///< The share is 1, so only the floor ends the count.

  /// A share that is within rounding of `energy` is a tie. A tie is enough unless `must_exceed`.
  static EnergyGoal of(double energy, double total, double epsilon, bool must_exceed) {
    const double tie = must_exceed ? 4 * epsilon + 64 * DBL_EPSILON : -16 * DBL_EPSILON;
    return {energy * total * (1 + tie), energy == 1};
  }

  /// How many of these descending values it takes, or nothing if more are needed. Values below
  /// `floor` times the first never count.
  std::optional<Index> count(const Vector& values, double floor) const {
    double kept = 0;
    for (Index i = 0; i < length(values); ++i) {
      if (floor > 0 && values[i] <= floor * values[0]) return std::max<Index>(i, 1);
      kept += values[i] * values[i];
      if (!whole && kept >= squares) return i + 1;
    }
    return std::nullopt;
  }

  EnergyGoal less(const Vector& values) const {
    EnergyGoal rest = *this;
    for (const double value : values) rest.squares -= value * value;
    return rest;
  }

  /// How many to look for next, when these are too few.
  Index next_guess(const Vector& values) const {
    // No later value exceeds the last, so at least this many more are needed.
    const double fewest = less(values).squares / std::max(values.back() * values.back(), DBL_MIN);
    return 3 * length(values) / 2 + 1 + std::llround(std::clamp(2 * fewest, 0.0, 1e15));
  }
};

}  // namespace topsvd

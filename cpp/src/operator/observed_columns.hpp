// What the first pass has seen of each column.
#pragma once

#include <cfloat>

#include "accuracy/rounding_model.hpp"
#include "operator/column_stats.hpp"

namespace topsvd {

/// One column's observed entries, prescaled and less the provisional mean.
struct Observed {
  double weight = 0;
  double mean = 0;
  double spread = 0;  ///< The sum of squares about the mean.

  double cancelled() const { return weight * mean * mean; }
};

struct ObservedColumns {
  const Storage& storage;
  const Request& request;
  Standardization pass;
  double weight = 0;  ///< The total weight of the rows, as the pass weighs them.
  /// The pass's root weights are the true ones divided by 2 to this power.
  int root_weight_exponent = 0;
  Moments moments;

  double prescale(Index c) const { return entry_or(pass.prescale, c, 1); }
  /// The other part of a complex column; a real one is its own.
  Index twin(Index c) const { return storage.complex ? c ^ 1 : c; }
  bool is_unobserved(Index c) const {
    return !storage.matrix_free && moments(Moments::lows, c) > moments(Moments::highs, c);
  }
  /// Zero where none is given.
  double given_centre(Index c) const {
    const bool given = !request.center_values.empty() && !std::isnan(request.center_values[c]);
    return given ? request.center_values[c] : 0;
  }
  double range(Index c) const { return moments(Moments::highs, c) - moments(Moments::lows, c); }
  /// Dividing by the deviation of such a column would turn its rounding errors into a feature.
  bool is_constant_but_for_rounding(Index c) const {
    if (!request.scales_by_deviations()) return false;
    const auto level = [&](Index j) {
      return std::abs(pass.shift_of(j) + moments(Moments::lows, j));
    };
    return std::max(range(c), range(twin(c))) <= rounded_constant_range *
                                                     epsilon_of_results(storage) *
                                                     std::max(level(c), level(twin(c)));
  }
  double magnitude(Index c) const {
    return std::max({-moments(Moments::lows, c), moments(Moments::highs, c),
                     std::abs(pass.shift_of(c)), std::abs(given_centre(c)) * prescale(c)});
  }

  Observed operator[](Index c) const {
    if (is_unobserved(c)) return {.mean = -pass.shift_of(c)};
    const double seen = std::max(weight - moments(Moments::missing, c), DBL_MIN);
    const double low = moments(Moments::lows, c);
    if (low == moments(Moments::highs, c)) return {seen, low, 0};
    const double sum = moments(Moments::sums, c);
    if (is_constant_but_for_rounding(c)) return {seen, sum / seen, 0};
    return {seen, sum / seen, std::max(0.0, moments(Moments::squares, c) - sum * sum / seen)};
  }
};

/// The centres, scales and fills that the request makes of them, and their errors.
ColumnStats describe(Team& team, const ObservedColumns& columns);

}  // namespace topsvd

// What the first pass has seen of each column.
#pragma once

#include <cfloat>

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
  double weight = 0;             ///< Of all the rows, as the pass weighs them.
  int root_weight_exponent = 0;  ///< Of the power of two that the pass's root weights are over.
  Moments moments;

  double prescale(Index c) const { return entry_or(pass.prescale, c, 1); }
  /// The other part of a complex column; a real one is its own.
  Index twin(Index c) const { return storage.complex ? c ^ 1 : c; }
  bool is_unobserved(Index c) const {
    return !storage.matrix_free && moments(Moments::lows, c) > moments(Moments::highs, c);
  }
  double magnitude(Index c) const {
    const double given = request.center_values.empty() ? 0 : request.center_values[c];
    return std::max({-moments(Moments::lows, c), moments(Moments::highs, c),
                     std::abs(pass.shift_of(c)), std::abs(given) * prescale(c)});
  }

  Observed operator[](Index c) const {
    if (is_unobserved(c)) return {.mean = -pass.shift_of(c)};
    const double seen = std::max(weight - moments(Moments::missing, c), DBL_MIN);
    const double low = moments(Moments::lows, c);
    if (low == moments(Moments::highs, c)) return {seen, low, 0};
    const double sum = moments(Moments::sums, c);
    return {seen, sum / seen, std::max(0.0, moments(Moments::squares, c) - sum * sum / seen)};
  }
};

/// The centres, scales and fills that the request makes of them, and their errors.
ColumnStats describe(Team& team, const ObservedColumns& columns);

}  // namespace topsvd

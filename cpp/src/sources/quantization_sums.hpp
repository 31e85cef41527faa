// What a sweep that rounds its panels to 16 bits keeps of each column, to bound the error later.
#pragma once

#include <algorithm>

#include "kernels/kernels.hpp"

namespace topsvd {

struct QuantizationSums {
  enum Row : std::uint8_t {
    fourth_lengths,  ///< The sum over the panels of the column's length, to the fourth power.
    fourth_errors,   ///< The same sum for the largest change that rounding made to an entry.
    largest_error,
    rows
  };

  Block table;

  /// Adds one panel.
  void include(QuantizedColumns panel, Range cols) const {
    for (Index c = cols.begin; c < cols.end; ++c) {
      const double squared_error = panel.errors[c] * panel.errors[c];
      table(fourth_lengths, c) += panel.squares[c] * panel.squares[c];
      table(fourth_errors, c) += squared_error * squared_error;
      table(largest_error, c) = std::max(table(largest_error, c), panel.errors[c]);
    }
  }

  void merge(QuantizationSums other) const {
    for (Index c = 0; c < table.cols; ++c) {
      table(fourth_lengths, c) += other.table(fourth_lengths, c);
      table(fourth_errors, c) += other.table(fourth_errors, c);
      table(largest_error, c) = std::max(table(largest_error, c), other.table(largest_error, c));
    }
  }
};

}  // namespace topsvd

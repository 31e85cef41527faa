// What one sweep learns about each column.
#pragma once

#include "kernels/kernels.hpp"
#include "sources/standardization.hpp"
#include "support/compensated_sum.hpp"

namespace topsvd {

/// The moments of X prescale - shift, over the entries that are numbers and whose weight is not
/// zero.
class Moments {
 public:
  enum Field : std::uint8_t {
    sums,  ///< Weighted, as are the next two.
    squares,
    missing,         ///< The weight of the entries that are NaN.
    implicit_zeros,  ///< Sparse only: how many rows have no entry. A product cannot shift those.
    lows,
    highs,
    recent_sums,  ///< Kernels add to these two, and `settle` moves them on.
    recent_squares,
    fields
  };

  Moments() : Moments(0) {}
  explicit Moments(Index cols) : table_(Matrix::zeros(fields, cols)) {
    std::fill_n(table_.row(lows), cols, HUGE_VAL);
    std::fill_n(table_.row(highs), cols, -HUGE_VAL);
  }
  explicit Moments(Matrix table) : table_(std::move(table)) {}

  Block table() const { return table_; }
  double& operator()(Field field, Index col) const { return table_(field, col); }

  /// Where a kernel is to add the columns from `col` on.
  MomentSums from(Index col, const Standardization& standardization) const {
    const bool selective = standardization.allows_missing || !standardization.root_weights.empty();
    return {&table_(recent_sums, col), &table_(recent_squares, col), &table_(lows, col),
            &table_(highs, col), selective ? &table_(missing, col) : nullptr};
  }

  /// Call after every few hundred rows, and at the end. Equal terms round alike, so a long running
  /// sum would drift.
  void settle(Range cols) const {
    compensated_add(table_.row_range({recent_sums, fields}).col_range(cols),
                    table_.col_range(cols));
  }
  void settle() const { settle({0, table_.cols}); }

  /// Adds more rows of the same columns.
  void merge(const Moments& other) const { merge(other, {0, table_.cols}); }
  void merge(const Moments& other, Range cols) const {
    const Block own = table_.col_range(cols);
    const Block more = other.table_.col_range(cols);
    add(more.row_range({sums, missing}), own.row_range({recent_sums, fields}));
    settle(cols);
    add(more.row_range({missing, lows}), own.row_range({missing, lows}));
    for (Index c = cols.begin; c < cols.end; ++c) {
      table_(lows, c) = std::min(table_(lows, c), other(lows, c));
      table_(highs, c) = std::max(table_(highs, c), other(highs, c));
    }
  }

 private:
  Matrix table_;
};

}  // namespace topsvd

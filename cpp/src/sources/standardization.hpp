// How a sweep turns the stored X into the A that is decomposed.
#pragma once

#include <cmath>

#include "sources/kernel_choice.hpp"
#include "support/matrix.hpp"

namespace topsvd {

enum class Precision : std::uint8_t { float32, float64 };

/// A = diag(root_weights) (X prescale - shift - offset) factor. All but root_weights have an entry
/// for each column, and any may be empty.
struct Standardization {
  // Applied to each stored entry before it is multiplied: exact, but it needs a staging buffer.
  Vector prescale;  ///< Powers of two that keep squares in range.
  Vector shift;
  Vector fill;  ///< Stands for X prescale - shift where an entry is missing.
  // Applied to the thin blocks on either side of a product, at no cost.
  Vector offset;
  Vector factor;
  Vector root_weights;

  /// Of the products. In float32, `shift` holds floats and `prescale` is empty.
  Precision precision = Precision::float64;
  double missing_code = NAN;  ///< A stored value that means missing, as NaN does.
  bool allows_missing = false;
  bool has_zero_weights = false;  ///< Those rows are erased, whatever they hold.
  bool offset_is_mean = false;    ///< So that centring may be done as a projection.
  GramPanel panel = GramPanel::floats;
  KernelChoice kernels;
  /// Where a block begins within X. It seeds the quantization, so that no two blocks round alike.
  Index first_line = 0;

  bool in_float() const { return precision == Precision::float32; }
  bool quantizes() const { return is_in_integers(panel); }
  bool changes_entries() const {
    return !prescale.empty() || !shift.empty() || !fill.empty() || has_zero_weights ||
           !std::isnan(missing_code);
  }
  bool has_thin_terms() const {
    return !offset.empty() || !factor.empty() || !root_weights.empty();
  }

  double shift_of(Index col) const { return entry_or(shift, col, 0); }

  /// The changes to one entry.
  double staged(double entry, Index row, Index col) const {
    if (has_zero_weights && root_weights[row] == 0) return 0;
    if (std::isnan(entry) || entry == missing_code) return entry_or(fill, col, NAN);
    return entry * entry_or(prescale, col, 1) - shift_of(col);
  }

  Vector weights() const {
    Vector result = root_weights;
    for (double& weight : result) weight *= weight;
    return result;
  }

  /// For a block of X.
  Standardization part(Range rows, Range cols) const {
    const auto cut = [](const Vector& all, Range range) {
      return all.empty() ? Vector() : Vector(all.begin() + range.begin, all.begin() + range.end);
    };
    return {cut(prescale, cols),
            cut(shift, cols),
            cut(fill, cols),
            cut(offset, cols),
            cut(factor, cols),
            cut(root_weights, rows),
            precision,
            missing_code,
            allows_missing,
            has_zero_weights,
            offset_is_mean,
            panel,
            kernels,
            first_line + rows.begin + cols.begin};
  }
};

}  // namespace topsvd

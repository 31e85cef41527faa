// A fitted model, as views of the estimator's own attributes.
#pragma once

#include <cmath>
#include <span>

#include "sources/source.hpp"

namespace topsvd {

/// scores = ((x - centre - centre_remainder) / scale) components^T * gains. Any vector may be
/// empty.
struct Model {
  RawMatrix components;
  std::span<const double> centre;
  std::span<const double> centre_remainder;
  std::span<const double> scale;
  std::span<const double> gains;
  std::span<const double> fill;  ///< What a missing entry counts as. Empty refuses one.
  double missing_code = NAN;

  Index size() const { return components.rows; }
  double centre_of(Index col) const { return centre.empty() ? 0 : centre[col]; }
  double remainder_of(Index col) const {
    return centre_remainder.empty() ? 0 : centre_remainder[col];
  }
  double scale_of(Index col) const { return scale.empty() ? 1 : scale[col]; }
  double gain_of(Index component) const { return gains.empty() ? 1 : gains[component]; }
  /// What turns a standardized entry back into X's units. A column of infinite scale stays at its
  /// centre.
  double unit_of(Index col) const { return std::isinf(scale_of(col)) ? 0 : scale_of(col); }
};

/// Where the results for some rows go.
struct RowResults {
  Output scores;
  /// Each row's distance from its reconstruction. Null if that is not wanted.
  double* distances = nullptr;
  bool in_own_units = false;  ///< The distances are in X's units, not in standardized ones.
};

}  // namespace topsvd

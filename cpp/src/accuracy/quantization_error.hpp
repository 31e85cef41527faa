// The error of a Gram matrix whose panels were rounded at random to 16 bits.
// docs/internals/accuracy-model.md derives it.
#pragma once

#include "sources/quantization_sums.hpp"
#include "support/matrix.hpp"

namespace topsvd {

/// With S the entries and R what rounding added, the error is S^T R + R^T S. R's entries are
/// independent, and each has a variance of at most a quarter of its squared unit.
class QuantizationError {
 public:
  /// Nothing was rounded.
  QuantizationError() = default;
  explicit QuantizationError(QuantizationSums sums);

  bool is_zero() const { return largest_.empty(); }
  /// For S diag(factors).
  void scale(const Vector& factors);

  /// A bound on the error times a unit vector v, where ||S|| <= top and ||S v|| <= length.
  double along(const double* vector, double top, double length) const;
  /// The same for any unit vector.
  double largest(double top) const;

  /// Estimates what `along` gives, as a share of ||S||_F^2, where all entries have about the same
  /// size.
  static double typical(Index rows, Index cols, double top_share);

 private:
  void summarize();
  double bound(double typical_unit, double largest_unit, double top, double length) const;

  // Each vector has an entry for each column. The first two hold fourth roots of the
  // QuantizationSums.
  Vector lengths_;
  Vector units_;
  Vector largest_;

  double norm_ = 0;  ///< The norm of `lengths_`. The next member is that of `largest_`.
  double all_units_ = 0;
  double largest_unit_ = 0;
};

}  // namespace topsvd

#include "accuracy/quantization_error.hpp"

#include <cmath>

#include "kernels/kernels.hpp"
#include "linalg/blocks.hpp"

namespace topsvd {
namespace {

/// The length of a random vector passes its root mean square by this many times its largest
/// deviation about once in a million times (Hsu, Kakade and Zhang, 2012).
constexpr double deviations = 5.3;
/// Among equal values, the computed vectors are those along which the error is largest, so their
/// error is larger by this factor.
constexpr double self_selection = 2;

}  // namespace

QuantizationError::QuantizationError(QuantizationSums sums) {
  const Block table = sums.table;
  const double* largest = table.row(QuantizationSums::largest_error);
  if (std::all_of(largest, largest + table.cols, [](double unit) { return unit == 0; })) return;
  largest_.assign(largest, largest + table.cols);
  for (Index c = 0; c < table.cols; ++c) {
    lengths_.push_back(std::sqrt(std::sqrt(table(QuantizationSums::fourth_lengths, c))));
    units_.push_back(std::sqrt(std::sqrt(table(QuantizationSums::fourth_errors, c))));
  }
  summarize();
}

void QuantizationError::scale(const Vector& factors) {
  if (is_zero()) return;
  for (Vector* field : {&lengths_, &units_, &largest_}) {
    for (Index c = 0; c < length(factors); ++c) (*field)[c] *= factors[c];
  }
  summarize();
}

void QuantizationError::summarize() {
  norm_ = norm(as_row(lengths_), 0);
  all_units_ = norm(as_row(largest_), 0);
  largest_unit_ = std::ranges::max(largest_);
}

double QuantizationError::bound(double typical_unit, double largest_unit, double top,
                                double length) const {
  const double mean = norm_ * typical_unit;
  // This bounds the norm of S^T R v.
  const double first = mean + deviations * std::min(mean, top * largest_unit);
  const double second = length * (self_selection * all_units_ + deviations * largest_unit_);
  return (first + second) / 2;
}

double QuantizationError::along(const double* vector, double top, double length) const {
  if (is_zero()) return 0;
  double typical = 0;
  double largest = 0;
  for (Index c = 0; c < std::ssize(units_); ++c) {
    typical += (vector[c] * units_[c]) * (vector[c] * units_[c]);
    largest += (vector[c] * largest_[c]) * (vector[c] * largest_[c]);
  }
  return bound(std::sqrt(typical), std::sqrt(largest), top, length);
}

/// Chevet's inequality bounds the norm of S^T R, and R^T S has the same.
double QuantizationError::largest(double top) const {
  if (is_zero()) return 0;
  return norm_ * std::ranges::max(units_) + top * (all_units_ + deviations * largest_unit_);
}

double QuantizationError::typical(Index rows, Index cols, double top_share) {
  const double unit = std::sqrt(real(tallest_quantized_panel)) / longest_quantized_column;
  // The largest column's unit of rounding, as a multiple of a typical column's.
  constexpr double unevenness = 1.25;
  const double terms = 1 + unevenness * (deviations * std::sqrt(top_share) + self_selection);
  return terms * unit / 2 / std::sqrt(real(rows) * real(cols));
}

}  // namespace topsvd

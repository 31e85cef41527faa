#include "accuracy/rounding_model.hpp"

#include <algorithm>
#include <cmath>

namespace topsvd {
namespace {

double growth(const ProductRounding& rounding) { return rounding.long_sums ? 8 : 4; }

double size_of(const ProductRounding& rounding, double first) {
  return std::hypot(first, rounding.implicit_norm / 2);
}

}  // namespace

double ProductRounding::operator()(double first, double top, double product_norm) const {
  const double size = size_of(*this, first);
  double error = DBL_EPSILON * (top + DBL_EPSILON * size);
  if (precision == Precision::float32) error += FLT_EPSILON * (product_norm + FLT_EPSILON * size);
  // Only the part of an error that lies along the block is observed, so it is doubled.
  return std::max(growth(*this) * size * error, 2 * observed * product_norm);
}

double ProductRounding::of_half(double first) const {
  return growth(*this) * epsilon_of(precision) * size_of(*this, first);
}

/// Errors that repeat from entry to entry add up along v, as `coherent`. The others are
/// independent, and add up as `scattered`.
double GramRounding::operator()(double top, double local, double local_sum) const {
  const double size = top + excess;
  const double coherent = std::min(size, std::sqrt(trace) * local_sum);
  const double scattered = 32 * std::sqrt(size) * local;
  const double in_float = precision == Precision::float32 ? 2 * coherent + scattered : 0;
  return FLT_EPSILON * in_float + DBL_EPSILON * (16 * coherent + scattered);
}

/// Entry (i, j) of E is at most `worst_entry` eps D_i D_j, and that of P is at most sqrt(P_ii
/// P_jj).
double GramRounding::of_trace(double lengths) const {
  constexpr double worst_entry = 200;
  return worst_entry * epsilon_of(precision) * lengths * lengths;
}

double bearable_cancellation(const Storage& storage, bool centres, bool scales, double tol) {
  // An error in a scale or a mean is an error in A itself, and float64 results are exact enough to
  // show either.
  if (scales && !storage.float_results()) return 4;
  return std::clamp(1e-4 * tol / DBL_EPSILON, 16.0,
                    centres && !storage.float_results() ? 1e3 : 1e6);
}

double gram_floor(const Storage& storage, double first, double value, double local) {
  const double in_double = aimed_floor * DBL_EPSILON * first;
  if (!storage.float_results()) return in_double;
  return std::max({in_double, aimed_floor * FLT_EPSILON * std::min(first, 25 * value),
                   4 * FLT_EPSILON * std::min(first, local)});
}

double remainder_floor(const Storage& storage, double first, double local, double centres,
                       Index count) {
  const double floor = gram_floor(storage, first, 0, local);
  if (count <= probe_count) return floor;
  // A bound that is estimated from a few probes already includes `probe_margin`, so it may use most
  // of the contract's floor.
  constexpr double most = 0.9 * contract_floor;
  if (!storage.float_results()) return most * DBL_EPSILON * first;
  // X's entries were rounded to float before they were centred. `stored` is the bound that the
  // probes would give for that noise alone.
  const double stored =
      2 * std::hypot(local, centres) * std::sqrt(probe_margin * std::sqrt(real(count)));
  return std::max(floor, FLT_EPSILON * std::min(most * first, std::max(most * local, stored)));
}

bool is_accurate_tail(double squares, double error, double floor) {
  return squares > 64 * error || error <= floor * floor;
}

}  // namespace topsvd

// How large rounding errors are taken to be. docs/internals/accuracy-model.md derives every number
// here, and cpp/tests/rounding_model_test.cpp holds them against measured errors.
#pragma once

#include <algorithm>
#include <cfloat>

#include "accuracy/contract.hpp"
#include "sources/standardization.hpp"
#include "sources/storage.hpp"

namespace topsvd {

// Solvers aim at an absolute tolerance of this many epsilons of the largest singular value, which
// leaves the rest of the contract's floor for the finishing steps.
inline constexpr double aimed_floor = 50;
/// A pair whose residual is this many times its rounding error is as good as it will get.
inline constexpr double rounding_band = 16;

constexpr double epsilon_of(Precision precision) {
  return precision == Precision::float32 ? FLT_EPSILON : DBL_EPSILON;
}
inline double epsilon_of_results(const Storage& storage) {
  return storage.float_results() ? FLT_EPSILON : DBL_EPSILON;
}

/// The error of a computed product B^T (B q), for a unit vector q.
struct ProductRounding {
  Precision precision = Precision::float64;
  bool long_sums = false;    ///< The sums are sparse, or an operator's own, and so less exact.
  double implicit_norm = 0;  ///< The norm of the correction that is subtracted after multiplying.
  double observed = 0;       ///< The largest error seen so far in an operator's own product.

  /// `first` is ||B||, `top` the largest value not yet deflated, and `product_norm` ||B q||.
  double operator()(double first, double top, double product_norm) const;
  /// The error of B q alone.
  double of_half(double first) const;
  /// Whether centring each entry first would shrink the error much.
  bool mean_dominates(double first) const { return implicit_norm > 2 * first; }
};

/// The error E of a computed Gram matrix. D is the diagonal of the lengths of the columns summed.
struct GramRounding {
  /// That of the products, or float64 if they were exact.
  Precision precision = Precision::float64;
  /// The squared norm of the mean that was subtracted after summing. Its rounding stays in the
  /// sums.
  double excess = 0;
  double trace = 0;  ///< The trace of D^2.

  /// A bound on ||E v||, given the largest eigenvalue and the 2-norm and 1-norm of D v.
  double operator()(double top, double local, double local_sum) const;
  /// A bound on the trace of P E, for a projection P, given the sum of all sqrt(P_cc) D_c.
  double of_trace(double lengths) const;
};

/// How many random vectors measure an error that is not bounded beforehand.
inline constexpr Index probe_count = 8;
/// The probes' estimate of a norm falls short by this factor about once in a million times.
inline constexpr double probe_margin = 8;

/// The residual that a dense eigensolver leaves, for a matrix of norm `top`.
inline double eigensolver_error(double top) { return 8 * DBL_EPSILON * top; }
/// The residual that QR and a dense SVD leave, for a matrix of norm `first`.
inline double qr_error(double first) { return aimed_floor / 2 * DBL_EPSILON * first; }

/// A matrix is symmetric to rounding if ||A - A^T||_F / ||A||_F is at most this.
inline double rounding_asymmetry(const Storage& storage) {
  return 100 * epsilon_of_results(storage) + std::sqrt(real(storage.rows)) * DBL_EPSILON;
}
/// A matrix is refused if that ratio is above this. Centring a kernel or inverting a matrix leaves
/// far more asymmetry than rounding does, and an operator may hide a linear solve.
inline double bearable_asymmetry(const Storage& storage, double tol) {
  const double of_solves = storage.matrix_free ? 10 * std::sqrt(epsilon_of_results(storage)) : 0;
  return std::max({tol, default_tolerance(storage.float_results()), of_solves});
}

/// A column whose entries all lie within this many epsilons of their size counts as constant.
inline constexpr double rounded_constant_range = 8;
/// Whether frequency weights with this sum n give variances, whose divisor is n - 1. The margin is
/// for shares, which sum to 1 only as nearly as they were rounded.
inline bool gives_variances(double total_weight) { return total_weight > 1.01; }

/// The relative error of a column's sum of squares, whose entries were held in `precision`.
inline double sum_error(Precision precision) {
  return precision == Precision::float32 ? FLT_EPSILON : 16 * DBL_EPSILON;
}
/// Whether multiplying before centring loses only a few bits, for a matrix of norm ||A||_F.
inline bool is_modest_mean(double mean_norm, double norm) { return mean_norm <= 4 * norm; }
/// How far n (mean - shift)^2 may exceed a column's sum of squares about its mean before the
/// statistics are taken again about a better shift.
double bearable_cancellation(const Storage& storage, bool centres, bool scales, double tol);

/// The absolute tolerance of one triplet of a Gram matrix. The contract's floor would spoil the
/// small components of an unscaled float32 table, so this shrinks with the value, down to the
/// rounding of the columns that the triplet lies on: `local` is ||D v||.
double gram_floor(const Storage& storage, double first, double value, double local);

/// The `count` directions past a rank count as zero if a bound on their values is at most this.
/// `local` and `centres` are the typical column norms of the centred data and of the subtracted
/// means.
double remainder_floor(const Storage& storage, double first, double local, double centres,
                       Index count);

/// Whether a sum of squares that is known to within `error` gives `frobenius_error` as promised.
bool is_accurate_tail(double squares, double error, double floor);

}  // namespace topsvd

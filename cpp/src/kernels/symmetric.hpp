// The inner loops of a small symmetric eigenproblem.
#pragma once

#include "kernels/simd.hpp"

namespace topsvd::TOPSVD_ISA {

/// Subtracts v w^T + w v^T. Vectors run on past the last column, where v is zero and w is made so.
inline void reflect(Block symmetric, const double* v, double tau, double* w) {
  constexpr int lanes = native_lanes<double>;
  const Index size = symmetric.rows;
  Vec<double> overlap = {};
  for (Index c = 0; c < size; c += lanes) {
    Vec<double> even = {};
    Vec<double> odd = size % 2 == 0 ? even : v[size - 1] * load<lanes>(&symmetric(size - 1, c));
    for (Index i = 0; i + 1 < size; i += 2) {
      even += v[i] * load<lanes>(&symmetric(i, c));
      odd += v[i + 1] * load<lanes>(&symmetric(i + 1, c));
    }
    const Vec<double> inside = 1 - fresh_lanes<double, lanes>(c + lanes - least(c + lanes, size));
    const Vec<double> image = (even + odd) * inside * tau;
    overlap += image * load<lanes>(v + c);
    store<lanes>(w + c, image);
  }
  const double along = tau / 2 * fold<1, double, lanes>(overlap)[0];
  for (Index c = 0; c < size; c += lanes) add_to<lanes>(w + c, -along * load<lanes>(v + c));
  for (Index c = 0; c < size; c += lanes) {
    const Vec<double> v_part = load<lanes>(v + c);
    const Vec<double> w_part = load<lanes>(w + c);
    for (Index i = 0; i < size; ++i) {
      double* entries = &symmetric(i, c);
      store<lanes>(entries, load<lanes>(entries) - v[i] * w_part - w[i] * v_part);
    }
  }
}

/// Counts the sign changes among the leading minors of T - point. LAPACK takes their ratios, one
/// point at a time, and so waits on a division at every row.
inline void count_below(const double* diagonal, const double* couplings, Index size,
                        const double* points, Index* below) {
  constexpr int lanes = native_lanes<double>;
  constexpr Index parts = sturm_points / lanes;
  constexpr Index rows_in_range = 8;  // Each shrinks the minors by no more than about 1e-25.
  using Bits = Vec<std::uint64_t, lanes>;
  Bits changes[parts] = {};
  Vec<double> previous[parts] = {};
  Vec<double> minors[parts];
  TOPSVD_UNROLL for (Index p = 0; p < parts; ++p) minors[p] = previous[p] + 1;
  for (Index first = 0; first < size; first += rows_in_range) {
    for (Index i = first; i < least(first + rows_in_range, size); ++i) {
      TOPSVD_UNROLL for (Index p = 0; p < parts; ++p) {
        const Vec<double> entry = diagonal[i] - load<lanes>(points + p * lanes);
        const Vec<double> next = entry * minors[p] - couplings[i] * previous[p];
        changes[p] += (__builtin_bit_cast(Bits, next) ^ __builtin_bit_cast(Bits, minors[p])) >> 63U;
        previous[p] = minors[p];
        minors[p] = next;
      }
    }
    TOPSVD_UNROLL for (Index p = 0; p < parts; ++p) {
      const auto magnitude = [](Vec<double> x) { return x > 0 ? x : -x; };
      const Vec<double> scale = 1 / (magnitude(minors[p]) + magnitude(previous[p]));
      minors[p] *= scale;
      previous[p] *= scale;
    }
  }
  __builtin_memcpy(below, changes, sizeof changes);
}

}  // namespace topsvd::TOPSVD_ISA

// The inner loops of a dense symmetric eigenproblem.
#pragma once

#include "kernels/simd.hpp"

namespace topsvd::TOPSVD_ISA {

/// One sweep serves two steps of the reduction, since moving the matrix is what takes the time.
inline void update_and_multiply(Block a, const double* v, const double* w, const double* x,
                                double* y, int part, int parts) {
  constexpr int lanes = native_lanes<double>;
  constexpr Index rows = many_registers ? 4 : 2;
  for (Index top = part * symmetric_block; top < a.rows; top += parts * symmetric_block) {
    for (Index i = top; i < top + symmetric_block; i += rows) {
      Vec<double> sums[rows] = {};
      double own[3][rows];
      TOPSVD_UNROLL for (Index r = 0; r < rows; ++r) {
        own[0][r] = v[i + r];
        own[1][r] = w[i + r];
        own[2][r] = x[i + r];
      }
      const auto sweep = [&](Index c, bool mirrored) __attribute__((always_inline)) {
        const Vec<double> v_part = load<lanes>(v + c);
        const Vec<double> w_part = load<lanes>(w + c);
        const Vec<double> x_part = load<lanes>(x + c);
        Vec<double> mirror = load<lanes>(y + c);
        TOPSVD_UNROLL for (Index r = 0; r < rows; ++r) {
          const Vec<double> entries =
              load<lanes>(&a(i + r, c)) - own[0][r] * w_part - own[1][r] * v_part;
          store<lanes>(&a(i + r, c), entries);
          sums[r] += entries * x_part;
          mirror += own[2][r] * entries;
        }
        if (mirrored) store<lanes>(y + c, mirror);
      };
      for (Index c = 0; c < top; c += lanes) sweep(c, true);
      for (Index c = top; c < top + symmetric_block; c += lanes) sweep(c, false);
      TOPSVD_UNROLL for (Index r = 0; r < rows; ++r) y[i + r] += fold<1, double, lanes>(sums[r])[0];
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

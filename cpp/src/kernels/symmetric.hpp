// The inner loops of a dense symmetric eigenproblem.
#pragma once

#include "kernels/dense.hpp"

namespace topsvd::TOPSVD_ISA {

/// One sweep serves two steps of the reduction, since moving the matrix through the caches takes
/// most of the time.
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
      TOPSVD_UNROLL for (Index r = 0; r < rows; ++r) y[i + r] +=
          reduce_lanes<1, double, lanes>(sums[r])[0];
    }
  }
}

using Counts = Vec<std::uint64_t, native_lanes<double>>;

/// Counts the sign changes among the leading minors of T - point. LAPACK takes their ratios, one
/// point at a time, and so waits on a division at every row.
template <int Parts>
TOPSVD_INLINE void count_below(const double* diagonal, const double* couplings, Index size,
                               const Vec<double> (&points)[Parts], Counts (&changes)[Parts]) {
  // Each row shrinks the minors by at most about 1e-25, so they are rescaled after this many.
  constexpr Index rows_in_range = 8;
  Vec<double> previous[Parts] = {};
  Vec<double> minors[Parts];
  TOPSVD_UNROLL for (Index p = 0; p < Parts; ++p) minors[p] = previous[p] + 1;
  for (Index first = 0;; first += rows_in_range) {
    for (Index i = first; i < least(first + rows_in_range, size); ++i) {
      TOPSVD_UNROLL for (Index p = 0; p < Parts; ++p) {
        const Vec<double> next = (diagonal[i] - points[p]) * minors[p] - couplings[i] * previous[p];
        changes[p] +=
            (__builtin_bit_cast(Counts, next) ^ __builtin_bit_cast(Counts, minors[p])) >> 63U;
        previous[p] = minors[p];
        minors[p] = next;
      }
    }
    if (first + rows_in_range >= size) return;
    TOPSVD_UNROLL for (Index p = 0; p < Parts; ++p) {
      const auto magnitude = [](Vec<double> x) { return x > 0 ? x : -x; };
      const Vec<double> scale = 1 / (magnitude(minors[p]) + magnitude(previous[p]));
      minors[p] *= scale;
      previous[p] *= scale;
    }
  }
}

template <int Parts>
void bisect_together(const double* diagonal, const double* couplings, Index size, Range ranks,
                     double* values) {
  constexpr int lanes = native_lanes<double>;
  Vec<double> middles[Parts] = {};
  Counts smaller[Parts];  // How many eigenvalues lie below the one that a lane seeks.
  for (Index j = 0; j < Index{Parts} * lanes; ++j) {
    smaller[j / lanes][j % lanes] = size - 1 - least(ranks.begin + j, ranks.end - 1);
  }
  double step = 1;
  for (int halving = 0; halving < bisection_halvings; ++halving) {
    Counts below[Parts] = {};
    count_below(diagonal, couplings, size, middles, below);
    step /= 2;
    TOPSVD_UNROLL for (Index p = 0; p < Parts; ++p) {
      middles[p] = below[p] <= smaller[p] ? middles[p] + step : middles[p] - step;
    }
  }
  __builtin_memcpy(values, middles, ranks.size() * sizeof(double));
}

/// Each row of a count waits for the one before, so several vectors of points go side by side.
inline void bisect(const double* diagonal, const double* couplings, Index size, Range ranks,
                   double* values) {
  constexpr int most = tile_vectors;
  constexpr Index lanes = native_lanes<double>;
  for (Index first = ranks.begin; first < ranks.end; first += most * lanes) {
    const Range own = ranks.piece(first, most * lanes);
    with_constant<most>(ceil_div(own.size(), lanes), [&](auto parts) {
      bisect_together<decltype(parts)::value>(diagonal, couplings, size, own,
                                              values + (first - ranks.begin));
    });
  }
}

/// Two steps of inverse iteration, with one eigenvalue in each lane. T - value = N D N^T is
/// factored from both ends towards the row at which the vector is largest (Parlett and Dhillon,
/// 1997), which needs no pivoting, and that row's unit vector is the start.
inline void inverse_iteration(const double* diagonal, const double* off_diagonal,
                              const double* values, Block vectors, double* work) {
  constexpr int lanes = native_lanes<double>;
  using Doubles = Vec<double>;
  const Index size = vectors.cols;
  // These hold the pivots, and later the multipliers.
  auto* const down = reinterpret_cast<Doubles*>(work);
  Doubles* const up = down + size;
  Doubles* const gains = up + size;
  Doubles* const x = gains + size;
  const auto magnitude = [](Doubles v) { return v > 0 ? v : -v; };
  const auto inverse = [&](Doubles apply_centring) {
    return 1 / (magnitude(apply_centring) > 1e-40 ? apply_centring : 1e-40);
  };
  // Subnormal numbers are slow, so they are flushed to zero.
  const auto flushed = [&](Doubles v) { return magnitude(v) > 1e-100 ? v : 0; };
  for (Index first = 0; first < vectors.rows; first += lanes) {
    Doubles shifts;
    for (int lane = 0; lane < lanes; ++lane)
      shifts[lane] = values[least(first + lane, vectors.rows - 1)];
    down[0] = diagonal[0] - shifts;
    up[size - 1] = diagonal[size - 1] - shifts;
    for (Index i = 1, j = size - 2; i < size; ++i, --j) {
      down[i] =
          diagonal[i] - shifts - off_diagonal[i - 1] * off_diagonal[i - 1] * inverse(down[i - 1]);
      up[j] = diagonal[j] - shifts - off_diagonal[j] * off_diagonal[j] * inverse(up[j + 1]);
    }
    Doubles twist = {};
    Doubles apply_centring = twist + __builtin_inf();
    for (Index i = 0; i < size; ++i) {
      const Doubles own = down[i] + up[i] - (diagonal[i] - shifts);
      twist = magnitude(own) < magnitude(apply_centring) ? broadcast<Doubles>(real(i)) : twist;
      apply_centring = magnitude(own) < magnitude(apply_centring) ? own : apply_centring;
    }
    for (Index i = 0; i < size; ++i) {
      const Doubles own = inverse(real(i) < twist ? down[i] : up[i]);
      x[i] = real(i) == twist ? Doubles{} + 1 : Doubles{};
      gains[i] = real(i) == twist ? x[i] : apply_centring * own;
      down[i] = real(i) < twist ? off_diagonal[i] * own : Doubles{};
      up[i] = real(i) > twist ? off_diagonal[i > 0 ? i - 1 : 0] * own : Doubles{};
    }
    const auto solve_outwards = [&] {
      for (Index i = size - 2; i >= 0; --i) x[i] = flushed(x[i] - down[i] * x[i + 1]);
      for (Index i = 1; i < size; ++i) x[i] = flushed(x[i] - up[i] * x[i - 1]);
    };
    solve_outwards();
    for (Index i = 1; i < size; ++i) x[i] -= down[i - 1] * x[i - 1];
    for (Index i = size - 2; i >= 0; --i) x[i] -= up[i + 1] * x[i + 1];
    for (Index i = 0; i < size; ++i) x[i] *= gains[i];
    solve_outwards();
    for (int lane = 0; lane < lanes && first + lane < vectors.rows; ++lane) {
      for (Index i = 0; i < size; ++i) vectors(first + lane, i) = x[i][lane];
    }
  }
}

}  // namespace topsvd::TOPSVD_ISA

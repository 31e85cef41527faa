// Column statistics, always summed in double.
#pragma once

#include "kernels/simd.hpp"

namespace topsvd::TOPSVD_ISA {

inline constexpr Index moments_per_step = 4;

template <int Lanes>
struct MomentVectors {
  using Doubles = Vec<double, Lanes>;
  Doubles sums = {};
  Doubles squares = {};
  Doubles highs = {};
  Doubles lows = {};

  TOPSVD_INLINE void include(Doubles value, Doubles weighted) {
    sums += weighted;
    squares += weighted * value;
    highs = highs > value ? highs : value;
    lows = lows < value ? lows : value;
  }

  TOPSVD_INLINE Doubles peaks() const { return highs > -lows ? highs : -lows; }
};

template <int Lanes, bool Weighted, class T>
TOPSVD_INLINE void column_moments_at(View<const T> a, Index c, const double* shift,
                                     const double* weights, MomentSums out, Prefetcher& ahead) {
  const auto origin = shift == nullptr ? Vec<double, Lanes>{} : load<Lanes>(shift + c);
  MomentVectors<Lanes> moments;
  const auto include = [&](Index i) __attribute__((always_inline)) {
    const auto value = load_as_double<Lanes>(a.row(i) + c) - origin;
    moments.include(value, Weighted ? value * weights[i] : value);
  };
  Index i = 0;
  for (; i + moments_per_step <= a.rows; i += moments_per_step) {
    TOPSVD_UNROLL for (Index u = 0; u < moments_per_step; ++u) include(i + u);
    ahead.step();
  }
  for (; i < a.rows; ++i) include(i);
  add_to<Lanes>(out.sums + c, moments.sums);
  add_to<Lanes>(out.squares + c, moments.squares);
  const auto before = load<Lanes>(out.peaks + c);
  store<Lanes>(out.peaks + c, before > moments.peaks() ? before : moments.peaks());
}

template <class T>
void column_moments(View<const T> a, const double* shift, const double* weights, MomentSums out,
                    Upcoming upcoming) {
  constexpr int lanes = native_lanes<double>;
  constexpr Index band = 16;
  Prefetcher ahead(upcoming, a.rows * ceil_div(a.cols, lanes) / moments_per_step);
  with_constant<2>(weights == nullptr ? 1 : 2, [&](auto kind) {
    constexpr bool weighted = decltype(kind)::value == 2;
    for (Index i = 0; i < a.rows; i += band) {
      const auto rows = a.row_range(Range{0, a.rows}.piece(i, band));
      const double* own_weights = weighted ? weights + i : nullptr;
      Index c = 0;
      for (; c + lanes <= a.cols; c += lanes) {
        column_moments_at<lanes, weighted>(rows, c, shift, own_weights, out, ahead);
      }
      for (; c < a.cols; ++c)
        column_moments_at<1, weighted>(rows, c, shift, own_weights, out, ahead);
    }
  });
}

template <int Lanes, class T>
TOPSVD_INLINE void row_moments_in(const T* row, Range cols, double origin, const double* weights,
                                  MomentSums out, Prefetcher& ahead) {
  MomentVectors<Lanes> moments;
  const auto include = [&](Index c) __attribute__((always_inline)) {
    const auto value = load_as_double<Lanes>(row + c) - origin;
    moments.include(value, weights == nullptr ? value : value * load<Lanes>(weights + c));
  };
  Index c = cols.begin;
  for (; c + moments_per_step * Lanes <= cols.end; c += moments_per_step * Lanes) {
    TOPSVD_UNROLL for (Index u = 0; u < moments_per_step; ++u) include(c + u * Lanes);
    ahead.step();
  }
  for (; c < cols.end; c += Lanes) include(c);
  *out.sums += fold<1, double, Lanes>(moments.sums)[0];
  *out.squares += fold<1, double, Lanes>(moments.squares)[0];
  const auto peaks = moments.peaks();
  for (int lane = 0; lane < Lanes; ++lane) {
    if (peaks[lane] > *out.peaks) *out.peaks = peaks[lane];
  }
}

template <class T>
void row_moments(View<const T> a, const double* shift, const double* weights, MomentSums out,
                 Upcoming upcoming) {
  constexpr int lanes = native_lanes<double>;
  Prefetcher ahead(upcoming, a.rows * (a.cols / lanes / moments_per_step));
  const Index whole = a.cols / lanes * lanes;
  for (Index i = 0; i < a.rows; ++i) {
    const double origin = shift == nullptr ? 0 : shift[i];
    const MomentSums own{out.sums + i, out.squares + i, out.peaks + i};
    row_moments_in<lanes>(a.row(i), {0, whole}, origin, weights, own, ahead);
    row_moments_in<1>(a.row(i), {whole, a.cols}, origin, weights, own, ahead);
  }
}

}  // namespace topsvd::TOPSVD_ISA

// Column statistics, always summed in double.
#pragma once

#include "kernels/simd.hpp"

namespace topsvd::TOPSVD_ISA {

inline constexpr Index moments_per_step = 8;

template <int Lanes>
TOPSVD_INLINE void widen_range(MomentSums out, Index c, Vec<double, Lanes> low,
                               Vec<double, Lanes> high) {
  store<Lanes>(out.lows + c, low < load<Lanes>(out.lows + c) ? low : load<Lanes>(out.lows + c));
  store<Lanes>(out.highs + c,
               high > load<Lanes>(out.highs + c) ? high : load<Lanes>(out.highs + c));
}

/// A `Selective` sum passes over NaN and entries of weight zero, and adds up the weight of the NaN.
template <int Lanes, bool Selective>
struct MomentVectors {
  using Doubles = Vec<double, Lanes>;
  Doubles sums = {};
  Doubles squares = {};
  Doubles lows = broadcast<Doubles>(__builtin_inf());
  Doubles highs = broadcast<Doubles>(-__builtin_inf());
  Doubles missing = {};

  TOPSVD_INLINE void include(Doubles value, Doubles weight) {
    if constexpr (Selective) {
      const Doubles counted = value == value ? weight : Doubles{};  // NOLINT(*-redundant-*)
      missing += weight - counted;
      widen(counted > 0 ? value : broadcast<Doubles>(__builtin_nan("")));
      value = counted > 0 ? value : Doubles{};
      sums += value * counted;
      squares += value * counted * value;
    } else {
      widen(value);
      sums += value;
      squares += value * value;
    }
  }

  TOPSVD_INLINE void widen(Doubles value) {
    lows = value < lows ? value : lows;
    highs = value > highs ? value : highs;
  }
};

/// For `Count` vectors side by side, whose sums then need not wait for one another.
template <int Lanes, int Count, bool Selective, class T>
TOPSVD_INLINE void column_moments_at(View<const T> a, Index first, const double* shift,
                                     const double* weights, MomentSums out, Prefetcher& ahead) {
  using Doubles = Vec<double, Lanes>;
  MomentVectors<Lanes, Selective> moments[Count];
  TOPSVD_UNROLL for (Index v = 0; v < Count; ++v) {
    moments[v].lows = load<Lanes>(out.lows + first + v * Lanes);
    moments[v].highs = load<Lanes>(out.highs + first + v * Lanes);
  }
  const auto sweep = [&](auto origin) __attribute__((always_inline)) {
    for_each_row<moments_per_step / Count>(
        a.rows, ahead, [&](Index i) __attribute__((always_inline)) {
          const auto weight =
              broadcast<Doubles>(Selective && weights != nullptr ? weights[i] : 1.0);
          TOPSVD_UNROLL for (Index v = 0; v < Count; ++v) {
            moments[v].include(load_as_double<Lanes>(a.row(i) + first + v * Lanes) - origin(v),
                               weight);
          }
        });
  };
  if (shift == nullptr) {
    sweep([](Index) { return 0.0; });
  } else {
    Doubles origins[Count];
    TOPSVD_UNROLL for (Index v = 0; v < Count; ++v) origins[v] =
        load<Lanes>(shift + first + v * Lanes);
    sweep([&](Index v) { return origins[v]; });
  }
  TOPSVD_UNROLL for (Index v = 0; v < Count; ++v) {
    const Index c = first + v * Lanes;
    add_to<Lanes>(out.sums + c, moments[v].sums);
    add_to<Lanes>(out.squares + c, moments[v].squares);
    store<Lanes>(out.lows + c, moments[v].lows);
    store<Lanes>(out.highs + c, moments[v].highs);
    if constexpr (Selective) add_to<Lanes>(out.missing + c, moments[v].missing);
  }
}

/// The same for two whole vectors of floats, none of them missing. Their extremes are found before
/// they are widened, which leaves registers for twice as many sums at once.
template <bool Shifted, class T>
TOPSVD_INLINE void float_moments_at(View<const T> a, Index first, const double* shift,
                                    MomentSums out, Prefetcher& ahead) {
  constexpr int lanes = native_lanes<double>;
  const auto origin = [&](Index v) {
    return Shifted ? load<lanes>(shift + first + v * lanes) : Vec<double>{};
  };
  Vec<double> sums[4] = {};
  Vec<double> squares[4] = {};
  Vec<T> lows[2];
  Vec<T> highs[2];
  TOPSVD_UNROLL for (Index v = 0; v < 2; ++v) {
    highs[v] = -(lows[v] = broadcast<Vec<T>>(__builtin_inff()));
  }
  for_each_row<moments_per_step / 4>(a.rows, ahead, [&](Index i) __attribute__((always_inline)) {
    const T* row = a.row(i) + first;
    TOPSVD_UNROLL for (Index v = 0; v < 2; ++v) {
      const Vec<T> entries = load<2 * lanes>(row + 2 * v * lanes);
      lows[v] = entries < lows[v] ? entries : lows[v];
      highs[v] = entries > highs[v] ? entries : highs[v];
    }
    TOPSVD_UNROLL for (Index v = 0; v < 4; ++v) {
      const Vec<double> value = load_as_double<lanes>(row + v * lanes) - origin(v);
      sums[v] += value;
      squares[v] += value * value;
    }
  });
  T extremes[2][4 * lanes];
  TOPSVD_UNROLL for (Index v = 0; v < 2; ++v) {
    store<2 * lanes>(extremes[0] + 2 * v * lanes, lows[v]);
    store<2 * lanes>(extremes[1] + 2 * v * lanes, highs[v]);
  }
  TOPSVD_UNROLL for (Index v = 0; v < 4; ++v) {
    const Index c = first + v * lanes;
    add_to<lanes>(out.sums + c, sums[v]);
    add_to<lanes>(out.squares + c, squares[v]);
    widen_range<lanes>(out, c, load_as_double<lanes>(extremes[0] + v * lanes) - origin(v),
                       load_as_double<lanes>(extremes[1] + v * lanes) - origin(v));
  }
}

template <class T>
void column_moments(View<const T> a, const double* shift, const double* weights, MomentSums out,
                    Upcoming upcoming) {
  constexpr int lanes = native_lanes<double>;
  constexpr Index band = 32;
  Prefetcher ahead(upcoming, a.rows * ceil_div(a.cols, lanes) / moments_per_step);
  with_constant<2>(out.missing == nullptr ? 1 : 2, [&](auto kind) {
    constexpr bool selective = decltype(kind)::value == 2;
    for (Index i = 0; i < a.rows; i += band) {
      const auto rows = a.row_range(Range{0, a.rows}.piece(i, band));
      const double* own_weights = weights == nullptr ? nullptr : weights + i;
      Index c = 0;
      if constexpr (!selective && std::is_same_v<T, float>) {
        for (; c + Index{4} * lanes <= a.cols; c += Index{4} * lanes) {
          shift == nullptr ? float_moments_at<false>(rows, c, shift, out, ahead)
                           : float_moments_at<true>(rows, c, shift, out, ahead);
        }
      }
      if constexpr (!selective) {
        for (; c + Index{2} * lanes <= a.cols; c += Index{2} * lanes) {
          column_moments_at<lanes, 2, false>(rows, c, shift, own_weights, out, ahead);
        }
      }
      for_each_vector({c, a.cols}, [&](auto width, Index first) __attribute__((always_inline)) {
        column_moments_at<decltype(width)::value, 1, selective>(rows, first, shift, own_weights,
                                                                out, ahead);
      });
    }
  });
}

/// Adds some columns of row i of a tile.
template <int Lanes, bool Selective, class T>
TOPSVD_INLINE void row_moments_in(const T* row, Range cols, double origin, const double* weights,
                                  MomentSums out, Index i, Prefetcher& ahead) {
  using Doubles = Vec<double, Lanes>;
  constexpr Index run = 4 * moments_per_step * Lanes;  // Rounding grows with a sum's length.
  MomentVectors<Lanes, Selective> moments;
  const auto include = [&](Index c) __attribute__((always_inline)) {
    moments.include(load_as_double<Lanes>(row + c) - origin,
                    Selective && weights != nullptr ? load<Lanes>(weights + c) : Doubles{} + 1);
  };
  Doubles sums = {};
  Doubles squares = {};
  for (Index c = cols.begin; c < cols.end;) {
    const Index end = least(c + run, cols.end);
    for (; c + moments_per_step * Lanes <= end; c += moments_per_step * Lanes) {
      TOPSVD_UNROLL for (Index u = 0; u < moments_per_step; ++u) include(c + u * Lanes);
      ahead.step();
    }
    for (; c < end; c += Lanes) include(c);
    sums += moments.sums;
    squares += moments.squares;
    moments.sums = moments.squares = Doubles{};
  }
  out.sums[i] += reduce_lanes<1, double, Lanes>(sums)[0];
  out.squares[i] += reduce_lanes<1, double, Lanes>(squares)[0];
  if constexpr (Selective) {
    out.missing[i] += reduce_lanes<1, double, Lanes>(moments.missing)[0];
  }
  double low = out.lows[i];
  double high = out.highs[i];
  for (int lane = 0; lane < Lanes; ++lane) {
    low = moments.lows[lane] < low ? moments.lows[lane] : low;
    high = moments.highs[lane] > high ? moments.highs[lane] : high;
  }
  out.lows[i] = low;
  out.highs[i] = high;
}

template <class T>
void row_moments(View<const T> a, const double* shift, const double* weights, MomentSums out,
                 Upcoming upcoming) {
  constexpr int lanes = native_lanes<double>;
  Prefetcher ahead(upcoming, a.rows * (a.cols / lanes / moments_per_step));
  const Index whole = a.cols / lanes * lanes;
  with_constant<2>(out.missing == nullptr ? 1 : 2, [&](auto kind) {
    constexpr bool selective = decltype(kind)::value == 2;
    for (Index i = 0; i < a.rows; ++i) {
      const double origin = shift == nullptr ? 0 : shift[i];
      row_moments_in<lanes, selective>(a.row(i), {0, whole}, origin, weights, out, i, ahead);
      if (whole == a.cols) continue;
      row_moments_in<1, selective>(a.row(i), {whole, a.cols}, origin, weights, out, i, ahead);
    }
  });
}

}  // namespace topsvd::TOPSVD_ISA

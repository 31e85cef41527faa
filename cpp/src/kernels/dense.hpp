// Products of a dense tile with a thin block. Unlike GEMM they read the tile where it lies.
#pragma once

#include "kernels/simd.hpp"

namespace topsvd::TOPSVD_ISA {

/// The sums of four vectors' lanes, as one vector.
template <class T, int Lanes>
TOPSVD_INLINE Vec<T, 4> totals(const Vec<T, Lanes> (&sums)[4]) {
  using Quad = Vec<T, 4>;
  const Quad a = fold<4, T, Lanes>(sums[0]);
  const Quad b = fold<4, T, Lanes>(sums[1]);
  const Quad c = fold<4, T, Lanes>(sums[2]);
  const Quad d = fold<4, T, Lanes>(sums[3]);
  const Quad ab =
      __builtin_shufflevector(a, b, 0, 4, 2, 6) + __builtin_shufflevector(a, b, 1, 5, 3, 7);
  const Quad cd =
      __builtin_shufflevector(c, d, 0, 4, 2, 6) + __builtin_shufflevector(c, d, 1, 5, 3, 7);
  return __builtin_shufflevector(ab, cd, 0, 1, 4, 5) + __builtin_shufflevector(ab, cd, 2, 3, 6, 7);
}

/// out += b a^T for `Rows` rows of a and `Count` rows of b.
template <int Rows, int Count, int Lanes, class T>
TOPSVD_INLINE void dots_tile(View<const T> a, View<const T> b, View<T> out, Prefetcher& ahead) {
  Vec<T, Lanes> sums[Count][Rows] = {};
  const auto accumulate = [&](Index c, auto mask) __attribute__((always_inline)) {
    Vec<T, Lanes> right[Count];
    TOPSVD_UNROLL for (int j = 0; j < Count; ++j) right[j] = mask(load<Lanes>(b.row(j) + c));
    TOPSVD_UNROLL for (int i = 0; i < Rows; ++i) {
      const auto left = load<Lanes>(a.row(i) + c);
      TOPSVD_UNROLL for (int j = 0; j < Count; ++j) sums[j][i] += left * right[j];
    }
    ahead.step();
  };
  Index c = 0;
  for (; c + Lanes <= a.cols; c += Lanes) accumulate(c, [](auto v) { return v; });
  if (c < a.cols) {
    accumulate(a.cols - Lanes, [&](auto v) { return v * fresh_lanes<T, Lanes>(a.cols - c); });
  }
  TOPSVD_UNROLL for (int j = 0; j < Count; ++j) {
    if constexpr (Rows == 4 && Lanes >= 4) {
      add_to<4>(out.row(j), totals<T, Lanes>(sums[j]));
    } else {
      TOPSVD_UNROLL for (int i = 0; i < Rows; ++i) out(j, i) += fold<1, T, Lanes>(sums[j][i])[0];
    }
  }
}

template <int Count, int Lanes, class T>
void dots_column(View<const T> a, View<const T> b, View<T> out, Prefetcher& shared) {
  Prefetcher ahead = shared;  // A local copy stays in registers.
  Index i = 0;
  for (; i + 4 <= a.rows; i += 4) {
    dots_tile<4, Count, Lanes>(a.row_range({i, i + 4}), b, out.col_range({i, i + 4}), ahead);
  }
  for (; i < a.rows; ++i) {
    dots_tile<1, Count, Lanes>(a.row_range({i, i + 1}), b, out.col_range({i, i + 1}), ahead);
  }
  shared = ahead;
}

template <class T>
void dots(View<const T> a, View<const T> b, View<T> out, Upcoming upcoming) {
  if (a.cols == 0) return;
  constexpr int most = many_registers ? 4 : 2;
  constexpr Index band = 32;  // Rows of a that stay in L2 while b goes by.
  const Index chunks = ceil_div(a.cols * bytes_of<T>, 4096);  // b's share stays in L1.
  const Index chunk = round_up(ceil_div(a.cols, chunks), native_lanes<T>);
  Prefetcher ahead(
      upcoming, ceil_div(a.rows, 4) * ceil_div(b.rows, most) * ceil_div(a.cols, native_lanes<T>));
  for (Index c = 0; c < a.cols; c += chunk) {
    const Range cols = Range{0, a.cols}.piece(c, chunk);
    for (Index i = 0; i < a.rows; i += band) {
      const Range rows = Range{0, a.rows}.piece(i, band);
      for (Index j = 0; j < b.rows; j += most) {
        const Range group = Range{0, b.rows}.piece(j, most);
        with_lanes<native_lanes<T>>(cols.size(), [&](auto lanes) {
          with_constant<most>(group.size(), [&](auto count) {
            dots_column<decltype(count)::value, decltype(lanes)::value>(
                a.row_range(rows).col_range(cols), b.row_range(group).col_range(cols),
                out.row_range(group).col_range(rows), ahead);
          });
        });
      }
    }
  }
}

/// sums += coefficients a, for `Count` rows of coefficients and `Width` vectors of each row of a.
template <int Lanes, int Count, int Width, class T>
TOPSVD_INLINE void outer_products(View<const T> a, Strided<const T> coefficients,
                                  Vec<T, Lanes> (&sums)[Count][Width], Prefetcher& ahead) {
  for (Index i = 0; i < a.rows; ++i) {
    Vec<T, Lanes> entries[Width];
    TOPSVD_UNROLL for (Index w = 0; w < Width; ++w) entries[w] = load<Lanes>(a.row(i) + w * Lanes);
    TOPSVD_UNROLL for (int j = 0; j < Count; ++j) {
      const T coefficient = coefficients(j, i);
      TOPSVD_UNROLL for (int w = 0; w < Width; ++w) sums[j][w] += coefficient * entries[w];
    }
    ahead.step();
  }
}

inline constexpr int tile_vectors = many_registers ? 4 : 2;

template <int Count, int Lanes, class T>
void combine_band(View<const T> a, View<const T> coefficients, View<T> out, Prefetcher& shared) {
  Prefetcher ahead = shared;
  const auto tile = [&](Index c, auto vectors, auto mask) __attribute__((always_inline)) {
    constexpr int width = decltype(vectors)::value;
    Vec<T, Lanes> sums[Count][width] = {};
    outer_products<Lanes>(a.col_range({c, a.cols}), strided(coefficients), sums, ahead);
    TOPSVD_UNROLL for (int j = 0; j < Count; ++j) {
      TOPSVD_UNROLL for (Index w = 0; w < width; ++w) {
        add_to<Lanes>(out.row(j) + c + w * Lanes, mask(sums[j][w]));
      }
    }
  };
  const auto whole = [](auto v) { return v; };
  constexpr Index span = Index{tile_vectors} * Lanes;
  Index c = 0;
  for (; c + span <= a.cols; c += span) tile(c, Constant<tile_vectors>{}, whole);
  for (; c + Lanes <= a.cols; c += Lanes) tile(c, Constant<1>{}, whole);
  if (c < a.cols) {
    tile(a.cols - Lanes, Constant<1>{},
         [&](auto v) { return v * fresh_lanes<T, Lanes>(a.cols - c); });
  }
  shared = ahead;
}

template <class T>
void combine(View<const T> a, View<const T> coefficients, View<T> out, Upcoming upcoming) {
  if (a.cols == 0) return;
  constexpr int most = 4;
  constexpr Index band = 16;
  // With several groups of coefficients, a tile of a must stay in L1 from one to the next.
  const Index chunk = out.rows > most ? 1024 / bytes_of<T> : a.cols;
  Prefetcher ahead(upcoming, a.rows * ceil_div(out.rows, most) *
                                 ceil_div(a.cols, Index{tile_vectors} * native_lanes<T>));
  for (Index c = 0; c < a.cols; c += chunk) {
    const Range cols = Range{0, a.cols}.piece(c, chunk);
    for (Index i = 0; i < a.rows; i += band) {
      const Range rows = Range{0, a.rows}.piece(i, band);
      for (Index j = 0; j < out.rows; j += most) {
        const Range group = Range{0, out.rows}.piece(j, most);
        with_lanes<native_lanes<T>>(cols.size(), [&](auto lanes) {
          with_constant<most>(group.size(), [&](auto count) {
            combine_band<decltype(count)::value, decltype(lanes)::value>(
                a.row_range(rows).col_range(cols), coefficients.row_range(group).col_range(rows),
                out.row_range(group).col_range(cols), ahead);
          });
        });
      }
    }
  }
}

}  // namespace topsvd::TOPSVD_ISA

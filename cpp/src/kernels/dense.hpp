// Products of a dense tile with a thin block. Unlike GEMM they read the tile where it lies.
#pragma once

#include "kernels/simd.hpp"

namespace topsvd::TOPSVD_ISA {

/// A tile of sums is four by this many vectors, which leaves just room for their factors.
inline constexpr int tile_vectors = many_registers ? 4 : 3;

/// The bytes that a kernel reads between two steps of the Prefetcher. It is up to twice what those
/// steps fetch, since a fused product reads everything twice.
inline constexpr int bytes_per_step = 2 * cache_line * tile_vectors;

/// How many rounds of a loop lie between two steps of the Prefetcher, if each round loads
/// `vectors`.
TOPSVD_INLINE constexpr int rounds_per_step(int vectors) {
  return bytes_per_step / vector_bytes / vectors;
}

template <class T>
TOPSVD_INLINE Index steps_over(View<const T> a, Index count) {
  return ceil_div(a.rows * a.cols * bytes_of<T>, bytes_per_step) * ceil_div(count, 4);
}

/// The rows of a that leave room in the registers for their sums with `count` rows of b.
TOPSVD_INLINE constexpr int dots_rows(Index count) { return count <= 2 ? 4 : tile_vectors; }

/// The sums of four vectors' lanes, as one vector.
template <class T, int Lanes>
TOPSVD_INLINE Vec<T, 4> totals(const Vec<T, Lanes> (&sums)[4]) {
  using Four = Vec<T, 4>;
  const Four a = reduce_lanes<4, T, Lanes>(sums[0]);
  const Four b = reduce_lanes<4, T, Lanes>(sums[1]);
  const Four c = reduce_lanes<4, T, Lanes>(sums[2]);
  const Four d = reduce_lanes<4, T, Lanes>(sums[3]);
  const Four ab =
      __builtin_shufflevector(a, b, 0, 4, 2, 6) + __builtin_shufflevector(a, b, 1, 5, 3, 7);
  const Four cd =
      __builtin_shufflevector(c, d, 0, 4, 2, 6) + __builtin_shufflevector(c, d, 1, 5, 3, 7);
  return __builtin_shufflevector(ab, cd, 0, 1, 4, 5) + __builtin_shufflevector(ab, cd, 2, 3, 6, 7);
}

/// out += b a^T for `Rows` rows of a and `Count` rows of b.
template <int Rows, int Count, int Lanes, class T>
TOPSVD_INLINE void dots_tile(View<const T> a, View<const T> b, View<T> out, Prefetcher& ahead) {
  Vec<T, Lanes> sums[Count][Rows] = {};
  const auto accumulate = [&](Index c, auto mask) __attribute__((always_inline)) {
    Vec<T, Lanes> left[Rows];
    TOPSVD_UNROLL for (int i = 0; i < Rows; ++i) left[i] = load<Lanes>(a.row(i) + c);
    TOPSVD_UNROLL for (int j = 0; j < Count; ++j) {
      const auto right = mask(load<Lanes>(b.row(j) + c));
      TOPSVD_UNROLL for (int i = 0; i < Rows; ++i) multiply_add(sums[j][i], left[i], right);
    }
  };
  const auto whole = [](auto v) { return v; };
  constexpr Index unroll = Lanes == native_lanes<T> ? rounds_per_step(dots_rows(Count)) : 1;
  Index c = 0;
  for (; c + unroll * Lanes <= a.cols; c += unroll * Lanes) {
    TOPSVD_UNROLL for (Index u = 0; u < unroll; ++u) accumulate(c + u * Lanes, whole);
    ahead.step();
  }
  for (; c + Lanes <= a.cols; c += Lanes) accumulate(c, whole);
  if (c < a.cols) {
    accumulate(a.cols - Lanes, [&](auto v) { return v * fresh_lanes<T, Lanes>(a.cols - c); });
  }
  if constexpr (Rows == 4 && Lanes >= 4) {
    TOPSVD_UNROLL for (int j = 0; j < Count; ++j) add_to<4>(out.row(j), totals<T, Lanes>(sums[j]));
  } else if constexpr (Count == 4 && Lanes >= 4) {
    TOPSVD_UNROLL for (int i = 0; i < Rows; ++i) {
      const auto column = totals<T, Lanes>({sums[0][i], sums[1][i], sums[2][i], sums[3][i]});
      TOPSVD_UNROLL for (int j = 0; j < Count; ++j) out(j, i) += column[j];
    }
  } else {
    TOPSVD_UNROLL for (int j = 0; j < Count; ++j) {
      TOPSVD_UNROLL for (int i = 0; i < Rows; ++i) out(j, i) +=
          reduce_lanes<1, T, Lanes>(sums[j][i])[0];
    }
  }
}

template <int Count, int Lanes, class T>
void dots_column(View<const T> a, View<const T> b, View<T> out, Prefetcher& shared) {
  Prefetcher ahead = shared;  // A local copy stays in registers.
  Index i = 0;
  const auto tiles_of = [&](auto height) __attribute__((always_inline)) {
    constexpr int rows = decltype(height)::value;
    for (; i + rows <= a.rows; i += rows) {
      dots_tile<rows, Count, Lanes>(a.row_range({i, i + rows}), b, out.col_range({i, i + rows}),
                                    ahead);
    }
  };
  tiles_of(Constant<dots_rows(Count)>{});
  if constexpr (dots_rows(Count) == 3) tiles_of(Constant<2>{});
  tiles_of(Constant<1>{});
  shared = ahead;
}

template <class T>
void dots(View<const T> a, View<const T> b, View<T> out, Upcoming upcoming) {
  if (a.cols == 0) return;
  constexpr int most = 4;
  constexpr Index band = 36;  // Rows of a that stay in L2 while b goes by.
  const Index chunks = ceil_div(a.cols * bytes_of<T>, 4096);  // b's share stays in L1.
  const Index chunk = round_up(ceil_div(a.cols, chunks), native_lanes<T>);
  Prefetcher ahead(upcoming, steps_over(a, b.rows));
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

inline double dot(const double* a, const double* b, Index size) {
  constexpr int lanes = native_lanes<double>;
  constexpr Index chains = 4;
  Vec<double> sums[chains] = {};
  Index c = 0;
  for (; c + chains * lanes <= size; c += chains * lanes) {
    TOPSVD_UNROLL for (Index u = 0; u < chains; ++u) {
      sums[u] += load<lanes>(a + c + u * lanes) * load<lanes>(b + c + u * lanes);
    }
  }
  for (; c + lanes <= size; c += lanes) sums[0] += load<lanes>(a + c) * load<lanes>(b + c);
  double rest = 0;
  for (; c < size; ++c) rest += a[c] * b[c];
  return reduce_lanes<1, double, lanes>((sums[0] + sums[1]) + (sums[2] + sums[3]))[0] + rest;
}

/// sums += coefficients a, for `Count` rows of coefficients and `Width` vectors of each row of a.
template <int Lanes, int RowsPerStep, int Count, int Width, class T>
TOPSVD_INLINE void outer_products(View<const T> a, Strided<const T> coefficients,
                                  Vec<T, Lanes> (&sums)[Count][Width], Prefetcher& ahead) {
  const auto accumulate = [&](Index i) __attribute__((always_inline)) {
    Vec<T, Lanes> entries[Width];
    TOPSVD_UNROLL for (Index w = 0; w < Width; ++w) entries[w] = load<Lanes>(a.row(i) + w * Lanes);
    TOPSVD_UNROLL for (int j = 0; j < Count; ++j) {
      const T coefficient = coefficients(j, i);
      TOPSVD_UNROLL for (int w = 0; w < Width; ++w) {
        multiply_add(sums[j][w], coefficient, entries[w]);
      }
    }
  };
  for_each_row<RowsPerStep>(a.rows, ahead, accumulate);
}

template <int Count, int Lanes, class T>
void combine_band(View<const T> a, View<const T> coefficients, View<T> out, Prefetcher& shared) {
  Prefetcher ahead = shared;
  const auto tile = [&](Index c, auto vectors, auto mask) __attribute__((always_inline)) {
    constexpr int width = decltype(vectors)::value;
    Vec<T, Lanes> sums[Count][width] = {};
    outer_products<Lanes, rounds_per_step(width)>(a.col_range({c, a.cols}), strided(coefficients),
                                                  sums, ahead);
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

/// The same for a few long rows, in groups of `tile_vectors`. It holds coefficients in registers
/// and walks along the rows, since a walk down them is slow where they share their cache sets.
template <int Count, class T>
void combine_along(View<const T> a, View<const T> coefficients, View<T> out, Prefetcher& shared) {
  constexpr int lanes = native_lanes<T>;
  constexpr int rows = tile_vectors;
  constexpr Index unroll = rounds_per_step(rows);
  Prefetcher ahead = shared;
  for (Index first = 0; first < a.rows; first += rows) {
    Vec<T> factors[Count][rows];
    TOPSVD_UNROLL for (int j = 0; j < Count; ++j) {
      TOPSVD_UNROLL for (int i = 0; i < rows; ++i) {
        factors[j][i] = broadcast<Vec<T>>(coefficients(j, first + i));
      }
    }
    const auto accumulate = [&](Index c) __attribute__((always_inline)) {
      Vec<T> entries[rows];
      TOPSVD_UNROLL for (int i = 0; i < rows; ++i) entries[i] = load<lanes>(a.row(first + i) + c);
      TOPSVD_UNROLL for (int j = 0; j < Count; ++j) {
        Vec<T> sum = factors[j][0] * entries[0];
        TOPSVD_UNROLL for (int i = 1; i < rows; ++i) multiply_add(sum, factors[j][i], entries[i]);
        add_to<lanes>(out.row(j) + c, sum);
      }
    };
    for (Index c = 0; c < a.cols; c += unroll * lanes) {
      TOPSVD_UNROLL for (Index u = 0; u < unroll; ++u) accumulate(c + u * lanes);
      ahead.step();
    }
  }
  shared = ahead;
}

template <class T>
void combine(View<const T> a, View<const T> coefficients, View<T> out, Upcoming upcoming) {
  if (a.cols == 0) return;
  constexpr int most = 4;
  constexpr Index band = 24;
  constexpr Index span = Index{tile_vectors} * native_lanes<T>;
  const bool few_rows = a.rows <= Index{4} * tile_vectors && a.rows % tile_vectors == 0;
  // Whatever is used again must stay in L1: `out` for each group of rows, or `a` for each group of
  // coefficients.
  const Index chunk = few_rows          ? 2048 / bytes_of<T>
                      : out.rows > most ? 1024 / bytes_of<T> / span * span
                                        : a.cols;
  Prefetcher ahead(upcoming, steps_over(a, out.rows));
  for (Index c = 0; c < a.cols; c += chunk) {
    const Range cols = Range{0, a.cols}.piece(c, chunk);
    for (Index i = 0; i < a.rows; i += band) {
      const Range rows = Range{0, a.rows}.piece(i, band);
      for (Index j = 0; j < out.rows; j += most) {
        const Range group = Range{0, out.rows}.piece(j, most);
        with_constant<most>(group.size(), [&](auto count) {
          with_lanes<native_lanes<T>>(cols.size(), [&](auto lanes) {
            const auto kernel =
                few_rows && cols.size() == chunk
                    ? combine_along<decltype(count)::value, T>
                    : combine_band<decltype(count)::value, decltype(lanes)::value, T>;
            kernel(a.row_range(rows).col_range(cols), coefficients.row_range(group).col_range(rows),
                   out.row_range(group).col_range(cols), ahead);
          });
        });
      }
    }
  }
}

}  // namespace topsvd::TOPSVD_ISA

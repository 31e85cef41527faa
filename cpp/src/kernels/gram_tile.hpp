// The innermost loop of a Gram matrix, in the form that suits each instruction set.
#pragma once

#include <numeric>

#include "kernels/dense.hpp"

namespace topsvd::TOPSVD_ISA {

/// The vectors come from L2, so a tile uses each as often as the registers allow.
inline constexpr int gram_tile_rows = many_registers ? 8 : 4;
inline constexpr int gram_tile_vectors = 3;
inline constexpr int gram_rows_per_step = 32;

inline constexpr Index word_tile_cols = Index{gram_tile_vectors} * native_lanes<Word>;
/// No tile may straddle two strips, by its columns or by its rows.
inline constexpr Index word_strip = std::lcm(word_tile_cols, gram_tile_rows);

/// Where a tile's sums go.
struct TileTotals {
  Block block;
  const double* row_units;  ///< Only for Words, as is the next.
  const double* col_units;
};

/// The totals are too many to stay in cache.
template <Index Cols, Index Rows>
TOPSVD_INLINE void fetch_totals(Block totals) {
  for (Index j = 0; j < Rows; ++j) {
    const auto row =
        reinterpret_cast<std::uintptr_t>(totals.data) + j * totals.stride * bytes_of<double>;
    for (Index c = 0; c <= Cols * bytes_of<double>; c += cache_line) fetch(row + c);
  }
}

#if defined(__AVX2__) && !defined(__AVX512F__)
/// Words are multiplied and added in two steps, which takes a spare register. To free one, the
/// third vector of entries is read from memory at each use.
TOPSVD_INLINE void sum_tile(View<const Word> left, View<const Word> right,
                            Vec<Word> (&sums)[gram_tile_rows][3], Prefetcher& ahead) {
  constexpr int lanes = native_lanes<Word>;
  const auto accumulate = [&](Index i) __attribute__((always_inline)) {
    const Vec<Word> first = load<lanes>(right.row(i));
    const Vec<Word> second = load<lanes>(right.row(i) + lanes);
    const auto& third = *reinterpret_cast<const Word(*)[lanes]>(right.row(i) + Index{2} * lanes);
    TOPSVD_UNROLL for (int j = 0; j < gram_tile_rows; ++j) {
      Vec<Word> a = sums[j][0];
      Vec<Word> b = sums[j][1];
      Vec<Word> c = sums[j][2];
      Vec<Word> factors;
      Vec<Word> products;
      asm("vpbroadcastd %5, %3;"
          "vpmaddwd %6, %3, %4; vpaddd %4, %0, %0;"
          "vpmaddwd %7, %3, %4; vpmaddwd %8, %3, %3;"
          "vpaddd %4, %1, %1; vpaddd %3, %2, %2"
          : "+x"(a), "+x"(b), "+x"(c), "=&x"(factors), "=&x"(products)
          : "m"(left(i, j)), "x"(first), "x"(second), "m"(third));
      sums[j][0] = a;
      sums[j][1] = b;
      sums[j][2] = c;
    }
  };
  for_each_row<gram_rows_per_step>(right.rows, ahead, accumulate);
}
#endif

#ifdef __AVX512F__
/// VNNI multiplies and adds words in one step, but the first CPUs with AVX-512 lack it.
template <int Width>
TOPSVD_INLINE void sum_tile(View<const Word> left, View<const Word> right,
                            Vec<Word> (&sums)[gram_tile_rows][Width], Prefetcher& ahead) {
  constexpr int lanes = native_lanes<Word>;
  if (!__builtin_cpu_supports("avx512vnni")) {
    return outer_products<lanes, gram_rows_per_step>(right, transposed(left), sums, ahead);
  }
  const auto accumulate = [&](Index i) __attribute__((always_inline)) {
    Vec<Word> entries[Width];
    TOPSVD_UNROLL for (Index w = 0; w < Width; ++w) entries[w] =
        load<lanes>(right.row(i) + w * lanes);
    TOPSVD_UNROLL for (int j = 0; j < gram_tile_rows; ++j) {
      const auto factors = spread<Vec<Word>>(left(i, j));
      TOPSVD_UNROLL for (int w = 0; w < Width; ++w) {
        Vec<Word> sum = sums[j][w];
        asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(factors), "v"(entries[w]));
        sums[j][w] = sum;
      }
    }
  };
  for_each_row<gram_rows_per_step>(right.rows, ahead, accumulate);
}

/// The same for words of four signed bytes. `right`'s are lifted, which adds 128 times `left`'s
/// sums.
template <int Width>
TOPSVD_INLINE void sum_byte_tile(View<const Word> left, View<const Word> right,
                                 Vec<Word> (&sums)[gram_tile_rows][Width], Prefetcher& ahead) {
  constexpr int lanes = native_lanes<Word>;
  Vec<Word, gram_tile_rows> left_sums = {};
  const auto accumulate = [&](Index i) __attribute__((always_inline)) {
    Vec<Word> entries[Width];
    TOPSVD_UNROLL for (Index w = 0; w < Width; ++w) entries[w] =
        lifted(load<lanes>(right.row(i) + w * lanes));
    multiply_add_bytes(left_sums, decltype(left_sums){} + four_ones,
                       load<gram_tile_rows>(left.row(i)));
    TOPSVD_UNROLL for (int j = 0; j < gram_tile_rows; ++j) {
      const auto factors = spread<Vec<Word>>(opaque(left.row(i))[j]);
      TOPSVD_UNROLL for (int w = 0; w < Width; ++w)
          multiply_add_bytes(sums[j][w], entries[w], factors);
    }
  };
  for_each_row<gram_rows_per_step>(right.rows, ahead, accumulate);
  TOPSVD_UNROLL for (int j = 0; j < gram_tile_rows; ++j) {
    TOPSVD_UNROLL for (int w = 0; w < Width; ++w) sums[j][w] -= 128 * left_sums[j];
  }
}
#endif

#ifdef __aarch64__
/// sum += entries times one lane of `factors`.
template <int Lane, class T>
TOPSVD_INLINE Vec<T> multiply_add_lane(Vec<T> sum, Vec<T> entries, Vec<T> factors) {
  if constexpr (std::is_same_v<T, float>) {
    return vfmaq_laneq_f32(sum, entries, factors, Lane);
  } else if constexpr (std::is_same_v<T, double>) {
    return vfmaq_laneq_f64(sum, entries, factors, Lane);
  } else {
#ifdef __ARM_FEATURE_DOTPROD
    return vdotq_laneq_s32(sum, int8x16_t(entries), int8x16_t(factors), Lane);
#else
    multiply_add(sum, factors[Lane], entries);
    return sum;
#endif
  }
}

/// NEON multiplies by a lane, so one load serves a whole vector of the tile's rows.
template <int Width, class T>
TOPSVD_INLINE void sum_tile(View<const T> left, View<const T> right,
                            Vec<T> (&sums)[gram_tile_rows][Width], Prefetcher& ahead) {
  constexpr int lanes = native_lanes<T>;
  const auto accumulate = [&](Index i) __attribute__((always_inline)) {
    Vec<T> entries[Width];
    TOPSVD_UNROLL for (Index w = 0; w < Width; ++w) entries[w] =
        load<lanes>(right.row(i) + w * lanes);
    TOPSVD_UNROLL for (int first = 0; first < gram_tile_rows; first += lanes) {
      const Vec<T> factors = load<lanes>(left.row(i) + first);
      const auto by_lane = [&](auto lane) __attribute__((always_inline)) {
        constexpr int j = decltype(lane)::value;
        TOPSVD_UNROLL for (int w = 0; w < Width; ++w) {
          sums[first + j][w] = multiply_add_lane<j, T>(sums[first + j][w], entries[w], factors);
        }
      };
      by_lane(Constant<0>{});
      by_lane(Constant<1>{});
      if constexpr (lanes == 4) {
        by_lane(Constant<2>{});
        by_lane(Constant<3>{});
      }
    }
  };
  for_each_row<gram_rows_per_step>(right.rows, ahead, accumulate);
}
#else
template <int Width, class T>
TOPSVD_INLINE void sum_tile(View<const T> left, View<const T> right,
                            Vec<T> (&sums)[gram_tile_rows][Width], Prefetcher& ahead) {
  outer_products<native_lanes<T>, gram_rows_per_step>(right, transposed(left), sums, ahead);
}
#endif

/// totals += left^T right, for `Width` vectors of `right`. Inlined, its loop runs out of registers.
template <int Width, class T, int PerWord = integers_per_word>
[[gnu::noinline]] void gram_tile(View<const T> left, View<const T> right, const TileTotals& totals,
                                 Prefetcher& shared) {
  constexpr int lanes = native_lanes<T>;
  constexpr int doubles = native_lanes<double>;
  const Block out = totals.block;
  fetch_totals<Index{Width} * lanes, gram_tile_rows>(out);
  Prefetcher ahead = shared;
  Vec<T> sums[gram_tile_rows][Width] = {};
  if constexpr (PerWord == integers_per_word) {
    sum_tile(left, right, sums, ahead);
  } else {
    sum_byte_tile(left, right, sums, ahead);
  }
  shared = ahead;
  T rows[gram_tile_rows][Width * lanes];
  TOPSVD_UNROLL for (int j = 0; j < gram_tile_rows; ++j) {
    TOPSVD_UNROLL for (Index w = 0; w < Width; ++w) store<lanes>(rows[j] + w * lanes, sums[j][w]);
  }
  const TileTotals own = totals;
  const auto add_rows = [&](bool is_whole) __attribute__((always_inline)) {
    TOPSVD_UNROLL for (int j = 0; j < gram_tile_rows; ++j) {
      if (!is_whole && j >= out.rows) break;
      const double row_unit = std::is_same_v<T, Word> ? own.row_units[j] : 1;
      TOPSVD_UNROLL for (Index c = 0; c < Index{Width} * lanes; c += doubles) {
        if (!is_whole && c >= out.cols) break;
        Vec<double> terms = load_as_double<doubles>(rows[j] + c);
        if constexpr (std::is_same_v<T, Word>) terms *= row_unit * load<doubles>(own.col_units + c);
        add_to<doubles>(&out(j, c), terms);
      }
    }
  };
  const bool whole = out.rows >= gram_tile_rows && out.cols >= Index{Width} * lanes;
  whole ? add_rows(true) : add_rows(false);
}

}  // namespace topsvd::TOPSVD_ISA

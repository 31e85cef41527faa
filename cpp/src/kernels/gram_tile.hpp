// The innermost loop of a Gram matrix.
#pragma once

#include <numeric>

#include "kernels/dense.hpp"
#include "kernels/isa/integers.hpp"

namespace topsvd::TOPSVD_ISA {

inline constexpr Index word_tile_cols = Index{gram_tile_vectors} * native_lanes<Word>;
/// No tile may straddle two strips, by its columns or by its rows.
inline constexpr Index word_strip = std::lcm(word_tile_cols, gram_tile_rows);

/// Where a tile's sums go.
struct TileTotals {
  Block block;
  const double* row_units;  ///< The two kinds of unit are only for Words.
  const double* col_units;
};

/// Fetches a tile's totals, since the whole Gram matrix does not stay in cache.
template <Index Cols, Index Rows>
TOPSVD_INLINE void fetch_totals(Block totals) {
  for (Index j = 0; j < Rows; ++j) {
    const auto row =
        reinterpret_cast<std::uintptr_t>(totals.data) + j * totals.stride * bytes_of<double>;
    for (Index c = 0; c <= Cols * bytes_of<double>; c += cache_line) fetch(row + c);
  }
}

/// totals += left^T right, for `Width` vectors of `right`. Inlined, its loop runs out of registers.
template <int Width, class T, int PerWord = 2>
[[gnu::noinline]] void gram_tile(View<const T> left, View<const T> right, const TileTotals& totals,
                                 Prefetcher& shared) {
  constexpr int lanes = native_lanes<T>;
  constexpr int doubles = native_lanes<double>;
  const Block out = totals.block;
  fetch_totals<Index{Width} * lanes, gram_tile_rows>(out);
  Prefetcher ahead = shared;
  Vec<T> sums[gram_tile_rows][Width] = {};
  if constexpr (std::is_floating_point_v<T>) {
    outer_products<lanes, gram_rows_per_step>(right, transposed(left), sums, ahead);
  } else if constexpr (PerWord == 2) {
    sum_pair_tile(left, right, sums, ahead);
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

// A panel's Gram matrix. Each panel's sums go into a double total, so a float sum is never long.
#pragma once

#include "kernels/dense.hpp"

namespace topsvd::TOPSVD_ISA {

inline constexpr int gram_tile_rows = 4;

/// Rows [row, row + 4) of the Gram matrix, `Width` vectors from column `col`.
template <int Width, class T>
void gram_tile(View<const T> panel, Index row, Index col, Block out, Prefetcher& shared) {
  constexpr int lanes = native_lanes<T>;
  constexpr int doubles = native_lanes<double>;
  Prefetcher ahead = shared;
  Vec<T> sums[gram_tile_rows][Width] = {};
  outer_products<lanes>(panel.col_range({col, panel.cols}),
                        transposed(panel.col_range({row, panel.cols})), sums, ahead);
  shared = ahead;
  T tile[gram_tile_rows][Width * lanes];
  TOPSVD_UNROLL for (int j = 0; j < gram_tile_rows; ++j) {
    TOPSVD_UNROLL for (Index w = 0; w < Width; ++w) store<lanes>(tile[j] + w * lanes, sums[j][w]);
  }
  const Index cols = least(Index{Width} * lanes, out.cols - col);
  for (Index j = 0; j < least(gram_tile_rows, out.rows - row); ++j) {
    for (Index c = 0; c < cols; c += doubles) {
      add_to<doubles>(&out(row + j, col + c), load_as_double<doubles>(tile[j] + c));
    }
  }
}

/// Tiles run over into the padding of both Arrays, and a little below the diagonal.
template <class T>
void gram(View<const T> panel, Block out, int part, int parts, Upcoming upcoming) {
  constexpr Index lanes = native_lanes<T>;
  constexpr int most = many_registers ? 4 : 3;
  const Index size = round_up(panel.cols, lanes);
  Prefetcher ahead(upcoming,
                   panel.rows * size * size / (Index{2} * gram_tile_rows * most * lanes * parts));
  for (Index end = size; end > 0; end -= most * lanes) {
    const Index strip = end - least(end, most * lanes);
    for (Index row = Index{part} * gram_tile_rows; row < least(end, panel.cols);
         row += Index{parts} * gram_tile_rows) {
      const Index col = row > strip ? row / lanes * lanes : strip;
      with_constant<most>((end - col) / lanes, [&](auto width) {
        gram_tile<decltype(width)::value>(panel, row, col, out, ahead);
      });
    }
  }
}

}  // namespace topsvd::TOPSVD_ISA

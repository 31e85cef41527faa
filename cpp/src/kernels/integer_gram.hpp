// The Gram matrix of a panel of words. They are written in strips, so nothing is packed again, and
// two strips stay in L1 while their tiles are summed.
#pragma once

#include "kernels/gram_tile.hpp"

namespace topsvd::TOPSVD_ISA {

/// The strip that holds a column, from that column on.
TOPSVD_INLINE View<Word> strip_from(WordStrips words, Index col) {
  return {words.strips.row(col / word_strip) + col % word_strip, words.rows,
          word_strip - col % word_strip, word_strip};
}

/// Tiles run over into the padding of `out`, and a little above the diagonal. In the lower
/// triangle, a ragged last strip costs a few whole tiles, not many narrow ones.
template <int PerWord>
void integer_gram(WordStrips words, const double* units, Block out, GramPart own,
                  Upcoming upcoming) {
  constexpr int lanes = native_lanes<Word>;
  const Index strips = ceil_div(words.cols, word_strip);
  const Index pairs = strips * (strips + 1) / 2;
  const Range share{pairs * own.part / own.parts, pairs * (own.part + 1) / own.parts};
  const Index tiles =
      words.cols * (words.cols + word_strip) / (2 * word_tile_cols * gram_tile_rows);
  Prefetcher ahead(upcoming, tiles / own.parts * (words.rows / gram_rows_per_step));
  Index pair = 0;
  for (Index top = 0; top < words.cols; top += word_strip) {
    const Index bottom = least(top + word_strip, words.cols);
    for (Index left = 0; left <= top; left += word_strip, ++pair) {
      if (pair < share.begin || pair >= share.end) continue;
      for (Index row = top; row < bottom; row += gram_tile_rows) {
        const Index end = least(left + word_strip, least(row + gram_tile_rows, bottom));
        for (Index col = left; col < end; col += word_tile_cols) {
          const TileTotals totals{out.row_range({row, out.rows}).col_range({col, out.cols}),
                                  units + row, units + col};
          with_constant<gram_tile_vectors>(ceil_div(end - col, lanes), [&](auto width) {
            gram_tile<decltype(width)::value, Word, PerWord>(strip_from(words, row),
                                                             strip_from(words, col), totals, ahead);
          });
        }
      }
    }
  }
}

}  // namespace topsvd::TOPSVD_ISA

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

TOPSVD_INLINE TileTotals totals_from(const TileTotals& all, Index row, Index col) {
  const Block out = all.block;
  return {out.row_range({row, out.rows}).col_range({col, out.cols}), all.row_units + row,
          all.col_units + col};
}

/// The strips from columns `top` and `left`. Tiles run over into the padding of the totals, and a
/// little above the diagonal.
template <int PerWord>
void add_by_tiles(WordStrips words, Index top, Index left, const TileTotals& totals,
                  Prefetcher& ahead) {
  const Index bottom = least(top + word_strip, words.cols);
  for (Index row = top; row < bottom; row += gram_tile_rows) {
    const Index end = least(left + word_strip, least(row + gram_tile_rows, bottom));
    for (Index col = left; col < end; col += word_tile_cols) {
      with_constant<gram_tile_vectors>(ceil_div(end - col, native_lanes<Word>), [&](auto width) {
        gram_tile<decltype(width)::value, Word, PerWord>(
            strip_from(words, row), strip_from(words, col), totals_from(totals, row, col), ahead);
      });
    }
  }
}

/// Only the lower triangle is summed, where a ragged last strip costs a few whole tiles and not
/// many narrow ones. The parts share out the products of pairs of strips.
template <int PerWord>
void integer_gram(WordStrips words, const double* units, Block out, GramPart own,
                  Upcoming upcoming) {
  const Index strips = ceil_div(words.cols, word_strip);
  const Index products = strips * (strips + 1) / 2;
  const Range share{products * own.part / own.parts, products * (own.part + 1) / own.parts};
  const Index tiles =
      words.cols * (words.cols + word_strip) / (2 * word_tile_cols * gram_tile_rows);
  const Index steps = tiles / own.parts * (words.rows / gram_rows_per_step);
  Prefetcher ahead(upcoming, steps);
  const TileTotals totals{out, units, units};
  Index product = 0;
  for (Index top = 0; top < words.cols; top += word_strip) {
    for (Index left = 0; left <= top; left += word_strip, ++product) {
      if (product < share.begin || product >= share.end) continue;
      add_by_tiles<PerWord>(words, top, left, totals, ahead);
    }
  }
}

}  // namespace topsvd::TOPSVD_ISA

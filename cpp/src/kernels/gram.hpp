// A panel's Gram matrix. Each panel's sums go into a double total, so a float sum is never long.
#pragma once

#include "kernels/gram_tile.hpp"

namespace topsvd::TOPSVD_ISA {

/// Some of a panel's columns, in strips of `Width`. With a buffer, each strip is copied to lie in
/// one piece, since a walk down a wide panel touches a new page at every row.
template <class T, int Width, int Lanes>
class PackedColumns {
 public:
  TOPSVD_INLINE PackedColumns(View<const T> panel, Range cols, T* buffer)
      : panel_(panel), first_(cols.begin), buffer_(buffer) {
    for (Index i = 0; buffer != nullptr && i < panel.rows; ++i) {
      T* to = buffer + i * Width;
      for (Index c = cols.begin; c < cols.end; c += Width, to += panel.rows * Width) {
        TOPSVD_UNROLL for (Index at = 0; at < Width; at += Lanes) {
          if (c + at < cols.end) store<Lanes>(to + at, load<Lanes>(panel.row(i) + c + at));
        }
      }
    }
  }

  /// From column `col` on, as far as they lie side by side.
  TOPSVD_INLINE View<const T> from(Index col) const {
    if (buffer_ == nullptr) return panel_.col_range({col, panel_.stride});
    const Index skipped = (col - first_) % Width;
    const T* strip = buffer_ + (col - skipped - first_) * panel_.rows;
    return {strip + skipped, panel_.rows, Width - skipped, Width};
  }

 private:
  View<const T> panel_;
  Index first_;
  const T* buffer_;
};

/// Tiles run over into the padding of the Arrays, and a little above the diagonal.
template <class T>
void gram(View<const T> panel, T* scratch, Block out, GramPart own, Upcoming upcoming) {
  constexpr int lanes = native_lanes<T>;
  constexpr int strip = gram_tile_vectors * lanes;
  constexpr Index band = cache_line / bytes_of<T>;
  // A block of columns stays in L2 while bands of the Gram matrix's rows go by.
  constexpr Index block_bytes = many_registers ? widest_gram_block : 1024;
  constexpr Index block = block_bytes / bytes_of<T> / strip * strip;
  const Index size = round_up(panel.cols, lanes);
  const bool packs = size * bytes_of<T> > 1024;
  const Index area = size * (size + band) / 2;
  Prefetcher ahead(upcoming, panel.rows * area /
                                 (Index{strip} * gram_tile_rows * gram_rows_per_step * own.parts));
  Index area_before = 0;
  for (Index begin = 0; begin < size; begin += block) {
    const Index end = least(begin + block, size);
    // Each part takes neighbouring bands, so that it packs few of the blocks.
    Range tops{size, 0};
    for (Index top = begin / band * band; top < panel.cols; top += band) {
      if (least(area_before * own.parts / area, own.parts - 1) == own.part) {
        tops = {least(tops.begin, top), least(top + band, panel.cols)};
      }
      area_before += band * (least(top + band, end) - begin);
    }
    if (tops.size() <= 0) continue;
    const PackedColumns<T, strip, lanes> right(panel, {begin, end},
                                               packs ? scratch + band * panel.rows : nullptr);
    for (Index top = tops.begin; top < tops.end; top += band) {
      const PackedColumns<T, gram_tile_rows, gram_tile_rows> left(panel, {top, top + band},
                                                                  packs ? scratch : nullptr);
      for (Index row = top; row < least(top + band, tops.end); row += gram_tile_rows) {
        const Index last = least(round_up(row + gram_tile_rows, lanes), end);
        for (Index col = begin; col < last;) {
          const View<const T> entries = right.from(col);
          const Index rest = least(entries.cols, last - col) / lanes;
          // A last tile of one vector would wait on its own sums.
          const Index vectors = rest == gram_tile_vectors + 1 ? 2 : least(rest, gram_tile_vectors);
          const TileTotals totals{out.row_range({row, out.rows}).col_range({col, out.cols})};
          with_constant<gram_tile_vectors>(vectors, [&](auto width) {
            gram_tile<decltype(width)::value>(left.from(row), entries, totals, ahead);
          });
          col += vectors * lanes;
        }
      }
    }
  }
}

}  // namespace topsvd::TOPSVD_ISA

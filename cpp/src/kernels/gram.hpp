// A panel's Gram matrix. Each panel's sums go into a double total, so a float sum is never long.
#pragma once

#include "kernels/dense.hpp"

namespace topsvd::TOPSVD_ISA {

/// The vectors come from L2, so a tile uses each as often as the registers allow.
inline constexpr int gram_tile_rows = many_registers ? 8 : 4;
/// Pairs are multiplied and added in two steps, which takes a spare register.
template <class T>
inline constexpr int gram_tile_vectors = !many_registers && std::is_same_v<T, Pair> ? 2 : 3;
inline constexpr int gram_rows_per_step = 32;

/// out += left^T right, for `Width` vectors of `right`. Inlined, its loop runs out of registers.
template <int Width, class T>
[[gnu::noinline]] void gram_tile(View<const T> left, View<const T> right, Block out,
                                 Prefetcher& shared) {
  constexpr int lanes = native_lanes<T>;
  constexpr int doubles = native_lanes<double>;
  for (Index j = 0; j < gram_tile_rows; ++j) {  // The totals are too many to stay in cache.
    const auto row = reinterpret_cast<std::uintptr_t>(out.data) + j * out.stride * bytes_of<double>;
    for (Index c = 0; c <= Index{Width} * lanes * bytes_of<double>; c += cache_line) fetch(row + c);
  }
  Prefetcher ahead = shared;
  Vec<T> sums[gram_tile_rows][Width] = {};
  outer_products<lanes, gram_rows_per_step>(right, transposed(left), sums, ahead);
  shared = ahead;
  TOPSVD_UNROLL for (int j = 0; j < gram_tile_rows; ++j) {
    T row[Width * lanes];
    TOPSVD_UNROLL for (Index w = 0; w < Width; ++w) store<lanes>(row + w * lanes, sums[j][w]);
    TOPSVD_UNROLL for (Index c = 0; c < Index{Width} * lanes; c += doubles) {
      if (j < out.rows && c < out.cols) {
        add_to<doubles>(&out(j, c), load_as_double<doubles>(row + c));
      }
    }
  }
}

/// Some of a panel's columns, in strips of `Width`. With a buffer, each strip is copied to lie in
/// one piece, since a walk down a wide panel touches a new page at every row.
template <class T, int Width, int Lanes>
class Strips {
 public:
  TOPSVD_INLINE Strips(View<const T> panel, Range cols, T* buffer)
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

/// Tiles run over into the padding of both Arrays, and a little below the diagonal.
template <class T>
void gram(View<const T> panel, T* scratch, Block out, int part, int parts, Upcoming upcoming) {
  constexpr int lanes = native_lanes<T>;
  constexpr int strip = gram_tile_vectors<T> * lanes;
  constexpr Index band = gram_band<T>;
  // A block of columns stays in L2 while bands of the Gram matrix's rows go by.
  constexpr Index block = (many_registers ? widest_gram_block : 1024) / bytes_of<T> / strip * strip;
  const Index size = round_up(panel.cols, lanes);
  const bool packs = size * bytes_of<T> > 1024;
  Prefetcher ahead(upcoming, panel.rows * size * size /
                                 (Index{2} * strip * gram_tile_rows * gram_rows_per_step * parts));
  for (Index end = size; end > 0; end -= block) {
    const Index begin = end - least(end, block);
    const Strips<T, strip, lanes> right(panel, {begin, end},
                                        packs ? scratch + band * panel.rows : nullptr);
    for (Index top = part * band; top < end; top += parts * band) {
      const Strips<T, gram_tile_rows, gram_tile_rows> left(panel, {top, top + band},
                                                           packs ? scratch : nullptr);
      for (Index row = top; row < least(top + band, panel.cols); row += gram_tile_rows) {
        for (Index col = row > begin ? row / lanes * lanes : begin; col < end;) {
          const View<const T> entries = right.from(col);
          const Index rest = least(entries.cols, end - col) / lanes;
          constexpr int widest = gram_tile_vectors<T>;
          // A last tile of one vector would wait on its own sums.
          const Index vectors = widest > 2 && rest == widest + 1 ? rest - 2 : least(rest, widest);
          with_constant<widest>(vectors, [&](auto width) {
            gram_tile<decltype(width)::value>(
                left.from(row), entries, out.row_range({row, out.rows}).col_range({col, out.cols}),
                ahead);
          });
          col += vectors * lanes;
        }
      }
    }
  }
}

/// Packs each two rows into one of Pairs, which halves the multiplications.
template <class T>
void small_integer_gram(View<const T> panel, T* scratch, Block out, int part, int parts,
                        Upcoming upcoming) {
  if constexpr (std::is_same_v<T, float>) {
    if (!multiplies_pairs()) return gram(panel, scratch, out, part, parts, upcoming);
    constexpr int lanes = native_lanes<T>;
    const View<Pair> pairs{reinterpret_cast<Pair*>(scratch), ceil_div(panel.rows, 2), panel.cols,
                           panel.stride};
    const auto integers = [&](Index row, Index c) {
      return __builtin_convertvector(row < panel.rows ? load<lanes>(&panel(row, c)) : Vec<T>{},
                                     Vec<Pair>);
    };
    for (Index i = 0; i < pairs.rows; ++i) {
      for (Index c = 0; c < panel.stride; c += lanes) {
        store<lanes>(&pairs(i, c),
                     (integers(2 * i, c) & 0xffff) + integers(2 * i + 1, c) * 0x10000);
      }
    }
    gram<Pair>(pairs, pairs.row(pairs.rows), out, part, parts, upcoming);
  } else {
    gram(panel, scratch, out, part, parts, upcoming);
  }
}

}  // namespace topsvd::TOPSVD_ISA

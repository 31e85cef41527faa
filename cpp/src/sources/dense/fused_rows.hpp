// The fused product of a block of vectors with rows that can be read where they lie.
#pragma once

#include "sources/dense/tiles.hpp"
#include "sources/implicit_terms.hpp"
#include "support/shares.hpp"

namespace topsvd {

template <class T>
class FusedRowsProduct {
 public:
  /// `vectors` and `offset_dots` are from ImplicitTerms::prepare.
  FusedRowsProduct(const Stager<T>& stager, View<const T> vectors, const ImplicitTerms& terms,
                   const Vector& offset_dots, int workers)
      : stager_(stager),
        matrix_(stager.layout().lines.template view<T>()),
        terms_(terms),
        offset_dots_(offset_dots),
        width_(vectors.rows),
        piece_(kernels<T>().fused.piece),
        padded_cols_(round_up(matrix_.cols, piece_)),
        vectors_(Array<T>::zeros(1, round_up(width_, vector_group) * padded_cols_)),
        recents_(workers, 1, vectors_.cols),
        edited_(workers, 1, stager.in_place() ? 0 : fused_height * padded_cols_) {
    offset_dots_.resize(round_up(width_, vector_group));
    for_each_fused_group(width_, [&](Range group) {
      kernels<T>().fused.pack(vectors.row_range(group), vectors_.data + start_of(group));
    });
  }

  /// Call this before a worker begins a total. Its later calls to `add_rows` carry over what
  /// rounding has kept out of that total.
  void clear(int worker) const { fill_zero(recents_[worker]); }

  /// Adds the share of some rows to `total`.
  void add_rows(Team& team, int worker, Range span, PartialImages<Block>& total) const {
    constexpr Index steps_per_flush = 128;  // Rounding grows with the length of a running sum.
    T* recent = recents_[worker].data;
    const Range steps{0, ceil_div(span.size(), fused_height)};
    for (Index first = 0; first < steps.end; first += steps_per_flush) {
      team.checkpoint();
      double offset_sums[widest_fused_block] = {};
      for (Index step = first; step < steps.piece(first, steps_per_flush).end; ++step) {
        add_tile(tile_at(span, step), edited_[worker].data, recent, offset_sums);
      }
      for_each_fused_group(width_, [&](Range group) {
        kernels<T>().fused.flush(recent + start_of(group), total.sums.row_range(group));
      });
      for (Index j = 0; j < width_; ++j) total.offset_sums[j].add(offset_sums[j]);
    }
  }

 private:
  /// Evenly spaced rows, of which only those at the places `wanted` count.
  struct Tile {
    Index first = 0;
    Index gap = 0;
    Range wanted;
  };

  /// The rows are cut into `fused_height` equal ranges, and each tile takes one row from each. The
  /// rows that are left over come last, padded with their neighbours.
  Tile tile_at(Range span, Index step) const {
    const Index gap = span.size() / fused_height;
    if (step < gap) return {span.begin + step, gap, {0, fused_height}};
    const Index rest = span.begin + step * fused_height;
    const Index first = least(rest, matrix_.rows - fused_height);
    return {first, 1, {rest - first, least(fused_height, span.end - first)}};
  }

  void add_tile(const Tile& tile, T* edited, T* images, double* offset_sums) const {
    double offsets[fused_height];
    double gains[fused_height];
    terms_.of_rows(tile.first, tile.gap, offsets, gains);
    for (Index i = 0; i < tile.wanted.begin; ++i) gains[i] = 0;
    for (Index i = tile.wanted.end; i < fused_height; ++i) gains[i] = 0;
    const View<const T> rows{matrix_.row(tile.first), fused_height, matrix_.cols,
                             tile.gap * matrix_.stride};
    for_each_fused_group(width_, [&](Range group) {
      const Index count = round_up(group.size(), vector_group);
      const Index start = start_of(group);
      kernels<T>().fused.product({rows, matrix_.stride, stager_.shift(), stager_.fill(), edited},
                                 count, vectors_.data + start,
                                 {offsets, gains, offset_dots_.data() + group.begin},
                                 {images + start, offset_sums + group.begin});
    });
  }

  /// Where some of the vectors, or their images, begin among the runs.
  Index start_of(Range group) const { return group.begin * padded_cols_; }

  const Stager<T>& stager_;
  View<const T> matrix_;
  const ImplicitTerms& terms_;
  Vector offset_dots_;
  Index width_;
  Index piece_;
  Index padded_cols_;
  Array<T> vectors_;
  Shares<T> recents_;
  Shares<T> edited_;
};

}  // namespace topsvd

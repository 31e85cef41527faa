// The fused product of a few vectors with long rows that can be read where they lie.
#pragma once

#include <utility>

#include "sources/implicit_terms.hpp"
#include "support/shares.hpp"

namespace topsvd {

template <class T>
class Pipeline {
 public:
  /// `vectors` and `offset_dots` are from ImplicitTerms::prepare.
  Pipeline(View<const T> matrix, View<const T> vectors, const ImplicitTerms& terms,
           const Vector& offset_dots, int workers)
      : matrix_(matrix),
        terms_(terms),
        offset_dots_(offset_dots),
        vectors_(Array<T>::zeros(1, pipeline_width * round_up(matrix.cols, pipeline_piece<T>))),
        recents_(workers, 1, vectors_.cols) {
    for_each_run(vectors_.data,
                 [&](Range cols, View<T> own) { copy(vectors.col_range(cols), own); });
  }

  /// Before a worker begins a total. Its later calls carry on what rounding has kept out of that.
  void clear(int worker) const { fill_zero(recents_[worker]); }

  /// Adds the share of some rows to `total`.
  void add_rows(Team& team, int worker, Range span, PartialImages<Block>& total) const {
    constexpr Index steps_per_flush = 128;  // Rounding grows with the length of a running sum.
    T* recent = recents_[worker].data;
    T both_products[2][pipeline_rows * pipeline_width];
    PipelineRows<T, const T> cached{.vectors = recent};
    const Index steps = ceil_div(span.size(), pipeline_rows);
    for (Index step = 0; step <= steps; ++step) {
      const Tile tile = step < steps ? tile_at(span, step) : Tile();
      const View<const T> rows{matrix_.row(tile.first), tile.count, matrix_.cols,
                               tile.gap * matrix_.stride};
      const View<T> products{both_products[step % 2], tile.count, pipeline_width, pipeline_width};
      std::ranges::fill(both_products[step % 2], T{0});
      kernels<T>().pipeline({rows, vectors_.data, products.data}, cached);
      pivot(tile, products, total.offset_sums);
      cached = {rows, recent, products.data};
      if ((step + 1) % steps_per_flush != 0 && step < steps) continue;
      team.checkpoint();
      for_each_run(recent,
                   [&](Range cols, View<T> own) { flush(own, total.sums.col_range(cols)); });
    }
  }

 private:
  /// Evenly spaced rows, of which only those at the places `wanted` count.
  struct Tile {
    Index first = 0;
    Index count = 0;
    Index gap = 0;
    Range wanted;
  };

  /// A tile takes one row from each sixth of the span, so that memory is read in six long streams.
  /// The rows that are left over come last, padded with their neighbours.
  Tile tile_at(Range span, Index step) const {
    const Index gap = span.size() / pipeline_rows;
    if (step < gap) return {span.begin + step, pipeline_rows, gap, {0, pipeline_rows}};
    const Index rest = span.begin + gap * pipeline_rows;
    const Index first = least(rest, matrix_.rows - pipeline_rows);
    return {first, pipeline_rows, 1, {rest - first, span.end - first}};
  }

  void pivot(const Tile& tile, View<T> products, Totals& offset_sums) const {
    fill_zero(products.top(tile.wanted.begin));
    fill_zero(products.row_range({tile.wanted.end, products.rows}));
    terms_.prepare_transpose(transposed(products.row_range(tile.wanted)),
                             tile.first + tile.wanted.begin, offset_dots_.data(),
                             offset_sums.data(), tile.gap);
  }

  /// Calls body(some columns, where they lie among interleaved vectors), once for each column.
  template <class Body>
  void for_each_run(T* interleaved, Body body) const {
    constexpr Index line = cache_line / bytes_of<T>;
    const auto visit = [&](Index col, Index place, Index count) {
      body(Range{col, col + count},
           View<T>{interleaved + interleaved_at<T>(0, place), pipeline_width, count, line});
    };
    const Index whole = matrix_.cols / pipeline_piece<T> * pipeline_piece<T>;
    const Index overlap = vectors_.cols / pipeline_width - matrix_.cols;
    for (Index col = 0; col < whole; col += line) visit(col, col, line);
    for (Index col = whole; col < matrix_.cols; ++col) visit(col, col + overlap, 1);
  }

  View<const T> matrix_;
  const ImplicitTerms& terms_;
  const Vector& offset_dots_;
  Array<T> vectors_;
  Shares<T> recents_;
};

}  // namespace topsvd

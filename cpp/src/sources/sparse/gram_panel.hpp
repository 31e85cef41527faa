// A panel whose Gram matrix is summed from its stored entries alone, as in gram_panels.hpp.
//
// Its rows are regrouped by column, in bands. A few columns of a band are then spread out as a
// dense slab, which stays in cache while every later column multiplies it. So an entry costs as
// much as there are columns before its own, and the fullest columns had best come first.
#pragma once

#include "sources/gram_panels.hpp"
#include "sources/sparse/band.hpp"
#include "support/portions.hpp"

namespace topsvd {

template <class T>
class SparsePanel {
 public:
  using Input = OrderedColumns;
  static constexpr bool rounds_as_double = std::is_same_v<T, double>;

  /// A panel has enough rows that adding it to the totals is a small part of the work. With few
  /// columns, each of many workers has its own panel, so the panel is small too.
  static Index most_rows(Index size) {
    return std::clamp<Index>(size / 120, 1, 16) * Band<T>::most_rows;
  }

  SparsePanel(const GramJob& job, const Input& input, Index rows, int parts)
      : job_(job),
        input_(input),
        bands_(ceil_div(rows, Band<T>::most_rows)),
        scratch_(parts, (Band<T>::most_rows + job.storage.inner()) * slab_width<T>),
        tasks_(std::make_unique<Tasks>(parts)) {}

  void clear(GramPart own) const { std::fill_n(scratch_.row(own.part), slab_size, T{0}); }

  /// A band goes to the worker whose rows it begins among.
  void load(Range rows, Range own) const {
    constexpr Index height = Band<T>::most_rows;
    for (Index band = ceil_div(own.begin - rows.begin, height);
         rows.begin + band * height < own.end; ++band) {
      bands_[band].load(input_, job_.standardization,
                        rows.piece(rows.begin + band * height, height));
    }
  }

  void prepare(Range /*rows*/, Range /*cols*/, const GramTotals& /*totals*/) const {
    tasks_->reset();
  }

  void multiply(Index rows, GramPart own, const GramTotals& totals, Upcoming /*upcoming*/) const {
    const Index size = job_.storage.inner();
    const Index pieces = ceil_div(own.parts, 8);  // The first slabs would be too much for one task.
    tasks_->take(own.part, ceil_div(size, slab_width<T>) * pieces, [&](Index task) {
      job_.team.checkpoint();
      const Range cols = Range{0, size}.piece(task / pieces * slab_width<T>, slab_width<T>);
      const Range later =
          share(size - cols.begin, static_cast<int>(task % pieces), static_cast<int>(pieces));
      const Block out = totals.gram.row_range({cols.begin + later.begin, cols.begin + later.end});
      add_slab(rows, cols, cols.begin + later.begin, scratch_.row(own.part), out.col_range(cols));
    });
  }

 private:
  static constexpr Index slab_size = Band<T>::most_rows * slab_width<T>;

  /// out += (the columns from `first` on)^T (those in `cols`). The slab is zero before and after.
  void add_slab(Index rows, Range cols, Index first, T* slab, Block out) const {
    const View<T> sums{slab + slab_size, out.rows, slab_width<T>, slab_width<T>};
    std::fill_n(sums.data, sums.rows * sums.stride, T{0});
    for (Index b = 0; b < ceil_div(rows, Band<T>::most_rows); ++b) {
      bands_[b].for_each_in_slab(cols, [&](Index place, T value) { slab[place] += value; });
      kernels<T>().multiply_slab(bands_[b].from(first), slab, sums);
      std::fill_n(slab, slab_size, T{0});
    }
    for (Index i = 0; i < out.rows; ++i) {
      const double* later = out.row(least(i + 8, out.rows - 1));  // Each row is in another page.
      for (Index c = 0; c < out.cols; c += cache_line / bytes_of<double>)
        __builtin_prefetch(later + c);
      add(sums.row_range({i, i + 1}).left(out.cols), out.row_range({i, i + 1}));
    }
  }

  const GramJob& job_;
  const Input& input_;
  mutable std::vector<Band<T>> bands_;
  Array<T> scratch_;  ///< For each worker, a slab and then its sums.
  std::unique_ptr<Tasks> tasks_;
};

}  // namespace topsvd

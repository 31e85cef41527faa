// Blocks of vectors, laid out for the sparse kernels.
#pragma once

#include <bit>

#include "kernels/kernels.hpp"
#include "support/matrix.hpp"

namespace topsvd {

/// A block of vectors, interleaved in tables of up to 16: row i of a table holds their i-th
/// entries.
template <class T>
class Tables {
 public:
  Tables(Index vectors, Index rows)
      : vectors_(vectors),
        rows_(rows),
        width_(width_for(vectors)),
        storage_(count(), rows * width_) {}

  static Index width_for(Index vectors) {
    return vectors == 1
               ? 1
               : least(widest_table,
                       static_cast<Index>(std::bit_ceil(std::max<std::uint64_t>(4, vectors))));
  }

  Index count() const { return ceil_div(vectors_, width_); }
  bool has_padding() const { return vectors_ % width_ != 0; }
  Range vectors_in(Index table) const { return Range{0, vectors_}.piece(table * width_, width_); }
  View<T> operator[](Index table) const { return {storage_.row(table), rows_, width_, width_}; }
  /// The real vectors of a table, one in each row.
  Strided<T> block(Index table, Range rows) const {
    return transposed((*this)[table].row_range(rows).left(vectors_in(table).size()));
  }
  /// Some rows of every table, each table's in one row.
  View<T> all_of(Range rows) const {
    return storage_.col_range({rows.begin * width_, rows.end * width_});
  }
  void clear(Range rows) const { fill_zero(all_of(rows)); }
  /// Adds another's rows, from `first` on, to `rows`.
  template <class Other>
  void add_rows(Range rows, const Tables<Other>& other, Index first) const {
    add(other.all_of({first, first + rows.size()}), all_of(rows));
  }
  /// Adds `rows` to those columns of a block.
  void add_to(Block vectors, Range rows) const {
    for (Index j = 0; j < vectors_; ++j) {
      const View<T> table = (*this)[j / width_];
      for (Index i = rows.begin; i < rows.end; ++i) vectors(j, i) += table(i, j % width_);
    }
  }

 private:
  Index vectors_;
  Index rows_;
  Index width_;
  Array<T> storage_;
};

}  // namespace topsvd

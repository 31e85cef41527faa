// A block of vectors times a dense tile, by the kernel that suits the block.
#pragma once

#include "sources/implicit_terms.hpp"

namespace topsvd {

/// Some vectors, in either layout.
template <class T>
struct VectorBlock {
  View<T> numbers;
  bool interleaved = false;  ///< Each column holds a vector, not each row.

  VectorBlock part(Range entries) const {
    return {interleaved ? numbers.row_range(entries) : numbers.col_range(entries), interleaved};
  }
  Strided<T> by_vector() const { return interleaved ? transposed(numbers) : strided(numbers); }

  /// Moves running sums on to their totals, which have a vector in each row.
  void flush_to(Block totals) const {
    if (!interleaved) return flush(numbers, totals);
    for (Index c = 0; c < totals.cols; ++c) {
      for (Index j = 0; j < totals.rows; ++j) absorb_term(numbers(c, j), totals(j, c));
    }
  }
};

/// Multiplies tiles by `count` vectors: along the lines, which gives a sum for each line, or across
/// them, which gives one for each place in a line.
template <class T>
class LineProduct {
 public:
  LineProduct(Index count, BlockKernel kernel, bool along_lines)
      : count_(count), kernel_(kernel), along_lines_(along_lines) {}

  bool interleaves_factors() const { return kernel_ != BlockKernel::thin && !takes_quads(); }
  bool interleaves_sums() const { return kernel_ != BlockKernel::thin && along_lines_; }

  /// Where `pack` keeps vectors of so many entries.
  Array<T> room_to_pack(Index entries) const {
    return takes_quads() ? Array<T>(ceil_div(count_, quad), quad * round_up(entries, quad))
                         : Array<T>();
  }

  /// The vectors as `add` takes them.
  View<const T> pack(View<const T> vectors, View<T> room) const {
    if (!takes_quads()) return vectors;
    kernels<T>().pack_quads(vectors, room);
    return room;
  }

  /// `entries` are those of the factors that meet this slice.
  void add(View<const T> slice, View<const T> factors, Range entries, View<T> sums,
           Upcoming upcoming) const {
    const Kernels<T>& all = kernels<T>();
    if (takes_quads()) {
      return all.wide_dots(slice, factors.col_range({quad * entries.begin, factors.cols}), sums,
                           upcoming);
    }
    if (kernel_ == BlockKernel::thin) {
      return (along_lines_ ? all.dots : all.combine)(slice, factors.col_range(entries), sums,
                                                     upcoming);
    }
    const View<const T> own = factors.row_range(entries);
    if (kernel_ == BlockKernel::wide) return all.wide_combine(slice, own, sums, upcoming);
    along_lines_ ? all.gemm(1, strided(slice), strided(own), sums, upcoming)
                 : all.gemm(1, transposed(own), strided(slice), sums, upcoming);
  }

 private:
  bool takes_quads() const { return kernel_ == BlockKernel::wide && along_lines_; }

  Index count_;
  BlockKernel kernel_;
  bool along_lines_;
};

}  // namespace topsvd

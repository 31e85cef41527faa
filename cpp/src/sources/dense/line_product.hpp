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
      for (Index j = 0; j < totals.rows; ++j) compensated_add_term(numbers(c, j), totals(j, c));
    }
  }
};

/// Multiplies tiles by a block of vectors: along the lines, which gives a sum for each line, or
/// across them, which gives one for each place in a line.
template <class T>
class LineProduct {
 public:
  LineProduct(ProductKernel kernel, bool along_lines)
      : thin_(kernel == ProductKernel::thin), along_lines_(along_lines) {}

  bool interleaves_factors() const { return !thin_ && !along_lines_; }
  bool interleaves_sums() const { return !thin_ && along_lines_; }

  /// `entries` are those of the factors that meet this slice.
  void add(View<const T> slice, View<const T> factors, Range entries, View<T> sums,
           Upcoming upcoming) const {
    const Kernels<T>& all = kernels<T>();
    if (thin_) {
      (along_lines_ ? all.dots : all.combine)(slice, factors.col_range(entries), sums, upcoming);
    } else if (along_lines_) {
      all.gemm(1, strided(slice), transposed(factors.col_range(entries)), sums, upcoming);
    } else {
      all.gemm(1, transposed(factors.row_range(entries)), strided(slice), sums, upcoming);
    }
  }

 private:
  bool thin_;
  bool along_lines_;
};

}  // namespace topsvd

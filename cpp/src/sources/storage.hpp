// What a plan may know about how X is stored.
#pragma once

#include "kernels/kernels.hpp"

namespace topsvd {

/// Sweeps see B, which is A or its transpose. They run down B's rows, the outer side, and solvers
/// keep only vectors as long as one row, the inner side.
struct Storage {
  Index rows = 0;
  Index cols = 0;
  Element element = Element::float64;
  double entries = 0;  ///< Stored numbers.
  double bytes = 0;    ///< Their size, with any indices.
  bool sparse = false;
  bool streamed = false;  ///< On disk or on a cluster: a read costs more than its arithmetic.
  /// On a cluster, how many blocks there are. Each gives a result of its own in every sweep.
  Index scattered_blocks = 0;
  bool matrix_free = false;    ///< Only products are known.
  bool one_at_a_time = false;  ///< Those are made vector by vector, so a block saves nothing.
  /// Whether the stored lines, each of which lies in one piece, are X's rows or its columns.
  bool lines_are_rows = true;
  /// Whether a sweep across the lines is slow: it takes a piece of each, and fetches it twice.
  bool slow_across = false;
  /// A product across the lines takes two passes: a sparse matrix with unsorted indices.
  bool two_passes_across = false;
  bool irregular =
      false;  ///< Dense entries that no kernel reads in place: masked, strided or swapped.
  bool transposed = false;  ///< B is A^T.
  /// X is the real form of a complex matrix, with twice its rows and columns: see ComplexSource.
  bool complex = false;
  bool unfused = false;  ///< Every product takes two passes.
  /// The norm of what the source subtracts after each product, as a multiple of X's own norm.
  double subtracted_ratio = 0;

  /// How many rows a column's statistics are taken over.
  Index samples() const { return complex ? rows / 2 : rows; }
  Index outer() const { return transposed ? cols : rows; }
  Index inner() const { return transposed ? rows : cols; }
  Index inner_bytes() const { return inner() * info(element).bits / 8; }
  Index shorter() const { return least(rows, cols); }
  bool along() const { return lines_are_rows != transposed; }
  bool strided() const { return slow_across && !along(); }
  /// The fused kernel takes several rows at once, and a few registers from each.
  bool has_room_to_fuse() const {
    return outer() >= fused_height && inner_bytes() >= 4 * cache_line;
  }
  int passes_per_product() const { return unfused || (two_passes_across && !along()) ? 2 : 1; }
  bool float_results() const { return info(element).float_results; }
  bool holds_bytes() const { return element == Element::int8 || element == Element::uint8; }
  bool small_integers() const { return info(element).small_integer; }

  Storage oriented(bool transpose) const {
    Storage result = *this;
    result.transposed = transpose;
    return result;
  }
  /// With the short side as the inner one.
  Storage on_short_side() const { return oriented(rows < cols); }
};

}  // namespace topsvd

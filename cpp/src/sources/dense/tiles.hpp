// Reads a dense matrix tile by tile, in the order of its memory.
#pragma once

#include <cstdlib>

#include "sources/dense/tiling.hpp"
#include "sources/source.hpp"

namespace topsvd {

/// X as lines, each as nearly contiguous as its strides allow: rows in C order, columns in Fortran
/// order. A tile is the part of them that holds a range of B's rows.
class DenseLayout {
 public:
  DenseLayout(const RawMatrix& matrix, bool transposed)
      : lines_are_rows(runs_along_rows(matrix)),
        along(lines_are_rows != transposed),
        lines(lines_are_rows ? matrix : matrix.transpose()) {}

  RawMatrix matrix() const { return lines_are_rows ? lines : lines.transpose(); }
  Range all_inner() const { return {0, along ? lines.cols : lines.rows}; }
  RawMatrix tile(Range outer, Range inner) const {
    return along ? lines.part(outer, inner) : lines.part(inner, outer);
  }

  Upcoming memory_of(Range outer, Range inner) const {
    const RawMatrix part = tile(outer, inner);
    if (8 * part.col_step != info(part.element).bits) return {};
    const Index bytes = part.cols * part.col_step;
    if (bytes == part.row_step) return {part.data, 1, part.rows * bytes, part.rows * bytes};
    return {part.data, part.rows, bytes, part.row_step};
  }

  bool lines_are_rows;
  bool along;  ///< Lines are B's rows. If not, a tile is a strip across all the lines.
  RawMatrix lines;

 private:
  static bool runs_along_rows(const RawMatrix& matrix) {
    if (matrix.packed()) return matrix.col_step == 1 && matrix.row_step != 1;
    if (matrix.rows == 1 || matrix.row_step == 0) return true;
    if (matrix.cols == 1 || matrix.col_step == 0) return false;
    return std::abs(matrix.col_step) <= std::abs(matrix.row_step);
  }
};

/// Converts tiles to T, line by line, with a standardization's changes to their entries.
template <class T>
class Stager {
 public:
  Stager(const DenseLayout& layout, const Standardization& standardization)
      : layout_(layout),
        standardization_(standardization),
        prescale_(standardization.prescale.begin(), standardization.prescale.end()),
        shift_(standardization.shift.begin(), standardization.shift.end()),
        fill_(standardization.fill.begin(), standardization.fill.end()) {}

  const DenseLayout& layout() const { return layout_; }
  /// Whether the kernels can read the tiles where they lie.
  bool in_place() const {
    return layout_.lines.readable_as<T>() && !standardization_.changes_entries();
  }

  /// Whether the fused kernel can make the changes itself: a shift and a fill for each place in a
  /// line.
  bool suits_registers() const {
    const bool per_place = layout_.lines_are_rows && !shift_.empty() && prescale_.empty() &&
                           !standardization_.has_zero_weights &&
                           std::isnan(standardization_.missing_code);
    return in_place() || (layout_.lines.readable_as<T>() && per_place);
  }
  const T* shift() const { return from_index(shift_, 0); }
  const T* fill() const { return from_index(fill_, 0); }

  void stage(Range outer, Range inner, View<T> to, Upcoming upcoming = {}) const {
    const bool columns_are_outer = layout_.along != layout_.lines_are_rows;
    const Index col = columns_are_outer ? outer.begin : inner.begin;
    const RawMatrix tile = layout_.tile(outer, inner);
    kernels<T>().stage(
        tile,
        {from_index(prescale_, col), from_index(shift_, col), !layout_.lines_are_rows,
         from_index(fill_, col), standardization_.missing_code, upcoming},
        to);
    if (!standardization_.has_zero_weights) return;
    const Range rows = columns_are_outer ? inner : outer;
    const Strided<T> by_row = layout_.lines_are_rows ? strided(to) : transposed(to);
    for (Index i = 0; i < rows.size(); ++i) {
      if (standardization_.root_weights[rows.begin + i] != 0) continue;
      for (Index c = 0; c < (columns_are_outer ? outer : inner).size(); ++c) by_row(i, c) = 0;
    }
  }

 private:
  DenseLayout layout_;
  const Standardization& standardization_;
  std::vector<T> prescale_;
  std::vector<T> shift_;
  std::vector<T> fill_;
};

/// One worker's supply of tiles: in place where possible, otherwise through a buffer.
template <class T>
class TileReader {
 public:
  TileReader(const Stager<T>& stager, Tiling tiling)
      : stager_(stager),
        layout_(stager.layout()),
        inner_(layout_.all_inner()),
        width_(tiling.width) {
    if (!stager.in_place()) {
      const RawMatrix largest = layout_.tile({0, tiling.depth}, slice_at(0));
      buffer_ = Array<T>(largest.rows, largest.cols);
    }
  }

  /// From now on, reads only these columns of B.
  void restrict_to(Range inner) {
    inner_ = inner;
    staged_row_ = -1;
  }
  bool in_slices() const { return width_ < inner_.size(); }
  /// The memory that a tile's first slice lies in.
  Upcoming start_of(Range outer) const { return layout_.memory_of(outer, slice_at(inner_.begin)); }

  /// Stages a tile that is one slice now, so that there is something to fetch meanwhile.
  void stage_ahead(Range outer, Upcoming upcoming) { read(outer, inner_, upcoming); }

  /// Calls body(a slice, its columns of B, what to fetch meanwhile). The last one fetches `after`.
  template <class Body>
  void for_each_slice(Range outer, Upcoming after, Body body) {
    for (Range inner = slice_at(inner_.begin); inner.size() > 0; inner = slice_at(inner.end)) {
      const Range next = slice_at(inner.end);
      body(read(outer, inner), inner, next.size() > 0 ? layout_.memory_of(outer, next) : after);
    }
  }

 private:
  Range slice_at(Index first) const { return inner_.piece(first, width_); }

  View<const T> read(Range outer, Range inner, Upcoming upcoming = {}) {
    const RawMatrix slice = layout_.tile(outer, inner);
    if (buffer_.data == nullptr) return slice.view<T>();
    const View<T> staged = buffer_.top(slice.rows).left(slice.cols);
    if (in_slices() || outer.begin != staged_row_) {
      stager_.stage(outer, inner, staged, upcoming);
    }
    staged_row_ = outer.begin;
    return staged;
  }

  const Stager<T>& stager_;
  const DenseLayout& layout_;
  Range inner_;
  Index width_;
  Array<T> buffer_;
  Index staged_row_ = -1;
};

}  // namespace topsvd

// Reads a dense matrix tile by tile, in the order of its memory.
#pragma once

#include <cstdlib>

#include "operators/source.hpp"

namespace topsvd {

/// X as lines, each as nearly contiguous as its strides allow: rows in C order, columns in Fortran
/// order. A tile is the part of them that holds a range of B's rows.
class DenseLayout {
 public:
  DenseLayout(const RawMatrix& matrix, bool transposed)
      : lines_are_rows(runs_along_rows(matrix)),
        along(lines_are_rows != transposed),
        lines(matrix) {
    if (!lines_are_rows) {
      std::swap(lines.rows, lines.cols);
      std::swap(lines.row_step, lines.col_step);
    }
  }

  Range all_inner() const { return {0, along ? lines.cols : lines.rows}; }
  RawMatrix tile(Range outer, Range inner) const {
    return along ? lines.part(outer, inner) : lines.part(inner, outer);
  }

  Upcoming memory_of(Range outer, Range inner) const {
    const RawMatrix part = tile(outer, inner);
    if (part.col_step != bytes_per(part.element)) return {};
    const Index bytes = part.cols * part.col_step;
    if (bytes == part.row_step) return {part.data, 1, part.rows * bytes, part.rows * bytes};
    return {part.data, part.rows, bytes, part.row_step};
  }

  /// Whether kernels can read the lines where they lie.
  template <class T>
  bool readable_as() const {
    return lines.element == element_of<T> && !lines.swapped && lines.col_step == bytes_of<T> &&
           lines.row_step % bytes_of<T> == 0 &&
           reinterpret_cast<std::uintptr_t>(lines.data) % sizeof(T) == 0;
  }

  bool lines_are_rows;
  bool along;  ///< Lines are B's rows. If not, a tile is a strip across all the lines.
  RawMatrix lines;

 private:
  static bool runs_along_rows(const RawMatrix& matrix) {
    if (matrix.rows == 1 || matrix.row_step == 0) return true;
    if (matrix.cols == 1 || matrix.col_step == 0) return false;
    return std::abs(matrix.col_step) <= std::abs(matrix.row_step);
  }
};

/// Converts B's rows `outer` and columns `inner` to T, line by line, times prescale and less shift.
/// Either may be empty.
template <class T>
void stage_tile(const DenseLayout& layout, const Vector& prescale, const Vector& shift, Range outer,
                Range inner, View<T> to) {
  const RawMatrix tile = layout.tile(outer, inner);
  const bool columns_are_outer = layout.along != layout.lines_are_rows;
  const Index first = columns_are_outer ? outer.begin : inner.begin;
  if constexpr (std::is_same_v<T, double>) {
    kernels<T>().stage(
        tile, {from_index(prescale, first), from_index(shift, first), !layout.lines_are_rows}, to);
  } else {
    const Index count = shift.empty() ? 0 : (layout.lines_are_rows ? tile.cols : tile.rows);
    const double* exact = from_index(shift, first);
    const std::vector<T> rounded(exact, exact + count);
    kernels<T>().stage(tile, {nullptr, from_index(rounded, 0), !layout.lines_are_rows}, to);
  }
}

/// A tile has `depth` of B's rows. One that is too large for the cache goes by in slices of `width`
/// of B's columns, once for each use.
struct Tiling {
  Index depth;
  Index width;
};

/// One worker's supply of tiles: in place where possible, otherwise through a buffer.
template <class T>
class TileReader {
 public:
  TileReader(const DenseLayout& layout, const Vector& prescale, const Vector& shift, Tiling tiling)
      : layout_(layout), prescale_(prescale), shift_(shift), width_(tiling.width) {
    if (!layout.readable_as<T>() || !prescale.empty() || !shift.empty()) {
      const RawMatrix largest = layout.tile({0, tiling.depth}, slice_at(0));
      buffer_ = Array<T>(largest.rows, largest.cols);
    }
  }

  bool in_slices() const { return width_ < layout_.all_inner().end; }
  /// The memory that a tile's first slice lies in.
  Upcoming start_of(Range outer) const { return layout_.memory_of(outer, slice_at(0)); }

  /// Calls body(a slice, its columns of B, what to fetch meanwhile). The last one fetches `after`.
  template <class Body>
  void for_each_slice(Range outer, Upcoming after, Body body) {
    for (Range inner = slice_at(0); inner.size() > 0; inner = slice_at(inner.end)) {
      const Range next = slice_at(inner.end);
      body(read(outer, inner), inner, next.size() > 0 ? layout_.memory_of(outer, next) : after);
    }
  }

 private:
  Range slice_at(Index first) const { return layout_.all_inner().piece(first, width_); }

  View<const T> read(Range outer, Range inner) {
    const RawMatrix slice = layout_.tile(outer, inner);
    if (buffer_.data == nullptr) {
      return {reinterpret_cast<const T*>(slice.data), slice.rows, slice.cols,
              slice.row_step / bytes_of<T>};
    }
    const View<T> staged = buffer_.top(slice.rows).left(slice.cols);
    if (in_slices() || outer.begin != staged_row_) {
      stage_tile(layout_, prescale_, shift_, outer, inner, staged);
    }
    staged_row_ = outer.begin;
    return staged;
  }

  const DenseLayout& layout_;
  const Vector& prescale_;
  const Vector& shift_;
  Index width_;
  Array<T> buffer_;
  Index staged_row_ = -1;
};

}  // namespace topsvd

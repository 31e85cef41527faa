// An owning matrix, laid out for the kernels.
#pragma once

#include <algorithm>
#include <vector>

#include "support/memory.hpp"
#include "support/view.hpp"

namespace topsvd {

using Vector = std::vector<double>;

template <class T>
Index length(const std::vector<T>& values) {
  return static_cast<Index>(values.size());
}

template <class T>
void fill_zero(View<T> view) {
  for (Index i = 0; i < view.rows; ++i) std::fill_n(view.row(i), view.cols, T{0});
}

template <class From, class To>
void copy(View<From> from, View<To> to) {
  for (Index i = 0; i < from.rows; ++i) std::copy_n(from.row(i), from.cols, to.row(i));
}

template <class From, class To>
void copy(Strided<From> from, Strided<To> to) {
  if (from.col_stride == 1 && to.col_stride == 1) {
    return copy(View<From>{from.data, from.rows, from.cols, from.row_stride},
                View<To>{to.data, from.rows, from.cols, to.row_stride});
  }
  if (from.row_stride == 1 && to.row_stride == 1) return copy(transposed(from), transposed(to));
  constexpr Index tile = 16;  // Keeps both sides of a transpose in cache.
  for (Index first = 0; first < from.cols; first += tile) {
    const Index last = least(first + tile, from.cols);
    for (Index i = 0; i < from.rows; ++i) {
      for (Index j = first; j < last; ++j) to(i, j) = static_cast<To>(from(i, j));
    }
  }
}

template <class From, class To>
void add(View<From> term, View<To> sum) {
  for (Index i = 0; i < term.rows; ++i) {
    for (Index j = 0; j < term.cols; ++j) sum(i, j) += term(i, j);
  }
}

/// Each row starts on a cache line and owns the rest of its last one.
template <class T>
class Array : public View<T> {
 public:
  Array() = default;
  /// Uninitialised, so that rows which are never used are never paged in.
  Array(Index row_count, Index col_count)
      : View<T>{nullptr, row_count, col_count, padded(col_count)},
        memory_(allocate(static_cast<double>(row_count) *
                         static_cast<double>(this->stride * bytes_of<T>))) {
    this->data = static_cast<T*>(memory_.get());
  }

  static Array zeros(Index row_count, Index col_count) {
    Array array(row_count, col_count);
    std::fill_n(array.data, row_count * array.stride, T{0});
    return array;
  }

  template <class From>
  static Array copy_of(View<From> from) {
    Array array(from.rows, from.cols);
    copy(from, array);
    return array;
  }

  template <class From>
  static Array copy_of(Strided<From> from) {
    Array array(from.rows, from.cols);
    copy(from, strided(array));
    return array;
  }

  /// The stride of rows of `count` entries.
  static Index padded(Index count) {
    constexpr Index line = cache_line / bytes_of<T>;
    const Index whole = round_up(std::max<Index>(count, 1), line);
    // Strides that are multiples of a large power of two would share cache sets.
    return whole % (8 * line) == 0 ? whole + line : whole;
  }

 private:
  Allocation memory_;
};

using Matrix = Array<double>;

/// An entry of a vector that may be empty.
inline double entry_or(const Vector& values, Index i, double absent) {
  return values.empty() ? absent : values[i];
}

/// A pointer into a vector that may be empty.
template <class T>
const T* from_index(const std::vector<T>& values, Index first) {
  return values.empty() ? nullptr : values.data() + first;
}

inline Block as_row(Vector& values) { return {values.data(), 1, length(values), 0}; }
inline ConstBlock as_row(const Vector& values) { return {values.data(), 1, length(values), 0}; }

inline Matrix identity(Index size) {
  Matrix result = Matrix::zeros(size, size);
  for (Index i = 0; i < size; ++i) result(i, i) = 1;
  return result;
}

inline Matrix stack(ConstBlock upper, ConstBlock lower) {
  Matrix result(upper.rows + lower.rows, upper.rows > 0 ? upper.cols : lower.cols);
  copy(upper, result);
  copy(lower, result.row_range({upper.rows, result.rows}));
  return result;
}

}  // namespace topsvd

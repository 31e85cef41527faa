// Non-owning windows on row-major memory.
#pragma once

#include <cstdint>
#include <type_traits>

// Kernels are compiled once per instruction set. An out-of-line copy of a shared function could
// be linked in from the wrong one, so whatever they share is always inlined.
#define TOPSVD_INLINE [[gnu::always_inline]] inline

namespace topsvd {

using Index = std::int64_t;

TOPSVD_INLINE constexpr Index least(Index a, Index b) { return a < b ? a : b; }
TOPSVD_INLINE constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
TOPSVD_INLINE constexpr Index round_up(Index a, Index b) { return ceil_div(a, b) * b; }

TOPSVD_INLINE constexpr double real(Index count) { return static_cast<double>(count); }

template <class T>
inline constexpr Index bytes_of = sizeof(T);
inline constexpr Index cache_line = 64;
/// What workers write lies this far apart, or one core's prefetcher would take the next one's
/// lines.
inline constexpr Index page_bytes = 4096;

struct Range {
  Index begin = 0;
  Index end = 0;

  TOPSVD_INLINE Index size() const { return end - begin; }
  /// At most `count` indices of this range, from `first` on.
  TOPSVD_INLINE Range piece(Index first, Index count) const {
    return {least(first, end), least(first + count, end)};
  }
};

/// A matrix whose rows are contiguous. A block of vectors keeps one vector in each row.
template <class T>
struct View {
  T* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index stride = 0;

  TOPSVD_INLINE T* row(Index i) const { return data + i * stride; }
  TOPSVD_INLINE T& operator()(Index i, Index j) const { return row(i)[j]; }
  TOPSVD_INLINE View row_range(Range range) const {
    return {row(range.begin), range.size(), cols, stride};
  }
  TOPSVD_INLINE View col_range(Range range) const {
    return {data + range.begin, rows, range.size(), stride};
  }
  TOPSVD_INLINE View top(Index count) const { return {data, count, cols, stride}; }
  TOPSVD_INLINE View left(Index count) const { return {data, rows, count, stride}; }
  TOPSVD_INLINE operator View<const T>() const
    requires(!std::is_const_v<T>)
  {
    return {data, rows, cols, stride};
  }
};

using Block = View<double>;
using ConstBlock = View<const double>;

/// A matrix with any two strides, so that a transpose costs nothing.
template <class T>
struct Strided {
  T* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index row_stride = 0;
  Index col_stride = 0;

  TOPSVD_INLINE T& operator()(Index i, Index j) const {
    return data[i * row_stride + j * col_stride];
  }
  TOPSVD_INLINE Strided part(Range row_range, Range col_range) const {
    return {data + row_range.begin * row_stride + col_range.begin * col_stride, row_range.size(),
            col_range.size(), row_stride, col_stride};
  }
  TOPSVD_INLINE operator Strided<const T>() const
    requires(!std::is_const_v<T>)
  {
    return {data, rows, cols, row_stride, col_stride};
  }
};

template <class T>
TOPSVD_INLINE Strided<T> strided(View<T> view) {
  return {view.data, view.rows, view.cols, view.stride, 1};
}

template <class T>
TOPSVD_INLINE Strided<T> transposed(View<T> view) {
  return {view.data, view.cols, view.rows, 1, view.stride};
}

template <class T>
TOPSVD_INLINE Strided<T> transposed(Strided<T> view) {
  return {view.data, view.cols, view.rows, view.col_stride, view.row_stride};
}

}  // namespace topsvd

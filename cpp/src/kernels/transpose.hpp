// Transposes in registers.
#pragma once

#include <utility>

#include "kernels/simd.hpp"

namespace topsvd::TOPSVD_ISA {

/// How many lanes one shuffle can mix. With AVX2 that is half a register, and loads do the rest.
template <class T>
inline constexpr int segment = native_lanes<T> / (vector_bytes == 32 ? 2 : 1);

/// A segment from every `segment`-th row, side by side.
template <class T, int... Lane>
TOPSVD_INLINE auto load_segments(const T* from, Index stride, std::integer_sequence<int, Lane...>) {
  constexpr int lanes = sizeof...(Lane);
  if constexpr (lanes == segment<T>) {
    return load<lanes>(from);
  } else {
    constexpr std::make_integer_sequence<int, lanes / 2> half;
    return __builtin_shufflevector(load_segments(from, stride, half),
                                   load_segments(from + lanes / 2 * stride, stride, half), Lane...);
  }
}

/// In each segment, the lanes of two vectors in turn, from its lane `First` on.
template <int First, class T, int... Lane>
TOPSVD_INLINE Vec<T> interleave(Vec<T> a, Vec<T> b, std::integer_sequence<int, Lane...>) {
  constexpr int side = segment<T>;
  return __builtin_shufflevector(
      a, b, (Lane / side * side + First + Lane % side / 2 + Lane % 2 * native_lanes<T>)...);
}

template <class T>
void transpose(View<const T> from, View<T> to) {
  constexpr int lanes = native_lanes<T>;
  constexpr int side = segment<T>;
  constexpr std::make_integer_sequence<int, lanes> all;
  const Index rows = from.rows / lanes * lanes;
  const Index cols = from.cols / side * side;
  for (Index c = 0; c < cols; c += side) {
    for (Index i = 0; i < rows; i += lanes) {
      Vec<T> squares[side];
      TOPSVD_UNROLL for (int r = 0; r < side; ++r) {
        squares[r] = load_segments(&from(i + r, c), from.stride, all);
      }
      // Each round is a perfect shuffle, which rotates the bits of every entry's index.
      TOPSVD_UNROLL for (int round = 0; round < __builtin_ctz(side); ++round) {
        Vec<T> next[side];
        TOPSVD_UNROLL for (Index r = 0; r < side / 2; ++r) {
          next[2 * r] = interleave<0, T>(squares[r], squares[r + side / 2], all);
          next[2 * r + 1] = interleave<side / 2, T>(squares[r], squares[r + side / 2], all);
        }
        TOPSVD_UNROLL for (int r = 0; r < side; ++r) squares[r] = next[r];
      }
      TOPSVD_UNROLL for (int r = 0; r < side; ++r) store<lanes>(&to(c + r, i), squares[r]);
    }
  }
  for (Index i = 0; i < from.rows; ++i) {
    for (Index c = i < rows ? cols : 0; c < from.cols; ++c) to(c, i) = from(i, c);
  }
}

}  // namespace topsvd::TOPSVD_ISA

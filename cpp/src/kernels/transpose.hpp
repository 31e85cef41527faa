// Transposes in registers.
#pragma once

#include <utility>

#include "kernels/simd.hpp"

namespace topsvd::TOPSVD_ISA {

/// The lanes of two vectors in turn, from lane `First` of each.
template <int First, class Entries, int... Lane>
TOPSVD_INLINE Entries interleave(Entries a, Entries b, std::integer_sequence<int, Lane...>) {
  return __builtin_shufflevector(a, b, (First + Lane / 2 + Lane % 2 * int{sizeof...(Lane)})...);
}

template <class T>
void transpose(View<const T> from, View<T> to) {
  constexpr int lanes = native_lanes<T>;
  constexpr std::make_integer_sequence<int, lanes> all;
  const Index rows = from.rows / lanes * lanes;
  const Index cols = from.cols / lanes * lanes;
  for (Index c = 0; c < cols; c += lanes) {
    for (Index i = 0; i < rows; i += lanes) {
      Vec<T> square[lanes];
      TOPSVD_UNROLL for (int r = 0; r < lanes; ++r) square[r] = load<lanes>(&from(i + r, c));
      // Each round is a perfect shuffle, which rotates the bits of every entry's index.
      TOPSVD_UNROLL for (int round = 0; round < __builtin_ctz(lanes); ++round) {
        Vec<T> next[lanes];
        TOPSVD_UNROLL for (Index r = 0; r < lanes / 2; ++r) {
          next[2 * r] = interleave<0>(square[r], square[r + lanes / 2], all);
          next[2 * r + 1] = interleave<lanes / 2>(square[r], square[r + lanes / 2], all);
        }
        TOPSVD_UNROLL for (int r = 0; r < lanes; ++r) square[r] = next[r];
      }
      TOPSVD_UNROLL for (int r = 0; r < lanes; ++r) store<lanes>(&to(c + r, i), square[r]);
    }
  }
  for (Index i = 0; i < from.rows; ++i) {
    for (Index c = i < rows ? cols : 0; c < from.cols; ++c) to(c, i) = from(i, c);
  }
}

}  // namespace topsvd::TOPSVD_ISA

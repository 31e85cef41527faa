// Converts any stored number to the working type. No other code knows about element types.
#pragma once

#include "kernels/simd.hpp"

namespace topsvd::TOPSVD_ISA {

struct Boolean {
  std::uint8_t byte;
  TOPSVD_INLINE explicit operator float() const { return byte != 0 ? 1 : 0; }
};

struct Half {
  std::uint16_t bits;

  TOPSVD_INLINE explicit operator float() const {
    const std::uint32_t magnitude = bits & 0x7fffU;
    const std::uint32_t sign = (bits & 0x8000U) << 16U;
    const std::uint32_t rebias = magnitude >= 0x7c00U ? 224U << 23U : 112U << 23U;
    const std::uint32_t normal = (magnitude << 13U) + rebias;
    const auto subnormal = __builtin_bit_cast(
        std::uint32_t, static_cast<float>(static_cast<int>(magnitude)) * 0x1p-24F);
    const std::uint32_t is_normal = magnitude >= 0x400U ? ~0U : 0U;  // A mask vectorises.
    return __builtin_bit_cast(float, (normal & is_normal) | (subnormal & ~is_normal) | sign);
  }
};

template <class Stored, class T, bool Swapped>
TOPSVD_INLINE T read(const std::byte* at) {
  Stored value;
  if constexpr (Swapped) {
    std::byte reversed[sizeof value];
    for (unsigned i = 0; i < sizeof value; ++i) reversed[i] = at[sizeof value - 1 - i];
    __builtin_memcpy(&value, reversed, sizeof value);
  } else {
    __builtin_memcpy(&value, at, sizeof value);
  }
  if constexpr (std::is_class_v<Stored>) {
    return static_cast<float>(value);
  } else {
    return static_cast<T>(value);
  }
}

template <class T, class Entry>
TOPSVD_INLINE void map_row(Entry entry, Affine<T> map, Index row, Index count, T* __restrict to) {
  if (map.per_row || (map.multiplier == nullptr && map.shift == nullptr)) {
    const T multiplier = map.multiplier == nullptr ? 1 : map.multiplier[row];
    const T shift = map.shift == nullptr ? 0 : map.shift[row];
    for (Index c = 0; c < count; ++c) to[c] = entry(c) * multiplier - shift;
  } else if (map.multiplier == nullptr) {
    for (Index c = 0; c < count; ++c) to[c] = entry(c) - map.shift[c];
  } else {
    for (Index c = 0; c < count; ++c) {
      to[c] = entry(c) * map.multiplier[c] - (map.shift == nullptr ? 0 : map.shift[c]);
    }
  }
}

template <class Stored, class T>
void stage_from(RawMatrix from, Affine<T> map, View<T> to) {
  for (Index i = 0; i < from.rows; ++i) {
    const std::byte* row = from.data + i * from.row_step;
    if (from.col_step == bytes_of<Stored> && !from.swapped) {
      const auto adjacent = [row](Index c) {
        return read<Stored, T, false>(row + c * bytes_of<Stored>);
      };
      map_row(adjacent, map, i, from.cols, to.row(i));
    } else {
      const auto scattered = [&](Index c) {
        const std::byte* at = row + c * from.col_step;
        return from.swapped ? read<Stored, T, true>(at) : read<Stored, T, false>(at);
      };
      map_row(scattered, map, i, from.cols, to.row(i));
    }
  }
}

template <class T>
void stage(const RawMatrix& from, Affine<T> map, View<T> to) {
  using Stager = void (*)(RawMatrix, Affine<T>, View<T>);
  static constexpr Stager in_element_order[] = {
      stage_from<Boolean, T>,       stage_from<std::int8_t, T>,   stage_from<std::uint8_t, T>,
      stage_from<std::int16_t, T>,  stage_from<std::uint16_t, T>, stage_from<std::int32_t, T>,
      stage_from<std::uint32_t, T>, stage_from<std::int64_t, T>,  stage_from<std::uint64_t, T>,
      stage_from<Half, T>,          stage_from<float, T>,         stage_from<double, T>};
  in_element_order[static_cast<int>(from.element)](from, map, to);
}

}  // namespace topsvd::TOPSVD_ISA

// Reads one stored number of any type.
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
    // A mask vectorises where a branch would not.
    const std::uint32_t is_normal = magnitude >= 0x400U ? ~0U : 0U;
    return __builtin_bit_cast(float, (normal & is_normal) | (subnormal & ~is_normal) | sign);
  }
};

/// The upper half of a float.
struct BrainFloat {
  std::uint16_t bits;
  TOPSVD_INLINE explicit operator float() const {
    return __builtin_bit_cast(float, static_cast<std::uint32_t>(bits) << 16U);
  }
};

/// PLINK 1's calls, four to a byte from its low bits up: two copies of allele 1, missing, one,
/// none.
struct Genotype {};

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

}  // namespace topsvd::TOPSVD_ISA

// Counts and decodes PLINK 1's calls, which lie four to a byte.
#pragma once

#include "kernels/decoders.hpp"

namespace topsvd::TOPSVD_ISA {

inline void count_calls(const std::uint8_t* bytes, Index count, Index* counts) {
  constexpr std::uint64_t low_bits = 0x5555555555555555;
  Index lows = 0;
  Index highs = 0;
  Index both = 0;
  const auto include = [&](std::uint64_t word) __attribute__((always_inline)) {
    lows += __builtin_popcountll(word & low_bits);
    highs += __builtin_popcountll(word & ~low_bits);
    both += __builtin_popcountll(word & (word >> 1U) & low_bits);
  };
  Index done = 0;
  for (std::uint64_t word = 0; done + 32 <= count; done += 32) {
    __builtin_memcpy(&word, bytes + done / 4, sizeof word);
    include(word);
  }
  for (; done < count; done += 4) {
    include(bytes[done / 4] & ((1U << (2 * least(4, count - done))) - 1));  // Padding is left out.
  }
  counts[0] = count - lows - highs + both;
  counts[1] = lows - both;
  counts[2] = highs - both;
  counts[3] = both;
}

/// Turns codes into the values that they stand for in one variant, a register at a time.
template <class T>
class CallDecoder {
 public:
  TOPSVD_INLINE explicit CallDecoder(const T* values) {
    for (int lane = 0; lane < lanes; ++lane) {
      shifts_[lane] = 2 * lane;
      table_[lane] = values[lane % 4];
    }
    for (int code = 0; code < 4; ++code) choices_[code] = spread<Vec<T>>(values[code]);
  }

  /// Sixteen calls.
  TOPSVD_INLINE void decode(const std::byte* from, T* to) const {
    const auto calls = read<std::uint32_t, Bits, __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__>(from);
    const auto word = spread<Vec<Bits>>(calls);
    TOPSVD_UNROLL for (int lane = 0; lane < 16; lane += lanes) {
      store<lanes>(to + lane, values_at(word, shifts_ + static_cast<Bits>(2 * lane)));
    }
  }

 private:
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  static constexpr int lanes = native_lanes<T>;

  TOPSVD_INLINE Vec<T> values_at(Vec<Bits> word, Vec<Bits> shifts) const {
    if constexpr (has_lookup_of_four && sizeof(T) == 4) {
      return look_up_four(table_, word >> shifts);
    } else {
      const Vec<Bits> low_bits = spread<Vec<Bits>>(Bits{1}) << shifts;
      const auto even = (word & low_bits) == 0;
      return (word & (low_bits + low_bits)) == 0 ? (even ? choices_[0] : choices_[1])
                                                 : (even ? choices_[2] : choices_[3]);
    }
  }

  Vec<Bits> shifts_;
  Vec<T> table_;
  Vec<T> choices_[4];
};

}  // namespace topsvd::TOPSVD_ISA

// Counts, decodes and multiplies PLINK 1's calls, which lie four to a byte.
#pragma once

#include "kernels/decoders.hpp"
#include "kernels/dense.hpp"
#include "kernels/runs.hpp"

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
    for (int code = 0; code < 4; ++code) choices_[code] = broadcast<Vec<T>>(values[code]);
  }

  /// Sixteen calls.
  TOPSVD_INLINE void decode(const std::byte* from, T* to) const {
    const auto calls = read<std::uint32_t, Bits, __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__>(from);
    const auto word = broadcast<Vec<Bits>>(calls);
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
      const Vec<Bits> low_bits = broadcast<Vec<Bits>>(Bits{1}) << shifts;
      const auto even = (word & low_bits) == 0;
      return (word & (low_bits + low_bits)) == 0 ? (even ? choices_[0] : choices_[1])
                                                 : (even ? choices_[2] : choices_[3]);
    }
  }

  Vec<Bits> shifts_;
  Vec<T> table_;
  Vec<T> choices_[4];
};

/// One register of a row's values, from call `c` on. `table` repeats the row's four values.
template <class Floats>
TOPSVD_INLINE Floats calls_at(const std::uint8_t* row, Index c, Floats table) {
  Vec<std::uint32_t> shifts;
  TOPSVD_UNROLL for (int lane = 0; lane < native_lanes<float>; ++lane) shifts[lane] = 2 * lane;
  std::uint32_t word = 0;
  __builtin_memcpy(&word, row + (c >> 2), sizeof word);
  return look_up_four(table, broadcast<Vec<std::uint32_t>>(word) >> shifts);
}

template <class T>
void call_dots(const CallRows& rows, View<const T> vectors, View<T> out) {
  constexpr int lanes = native_lanes<T>;
  constexpr Index chunk = 1024;  // The vectors' share stays in L1, and the running sums are short.
  for (Index first = 0; first < rows.calls; first += chunk) {
    const Index end = least(first + chunk, rows.calls);
    for (Index i = 0; i < rows.bytes.rows; i += 2) {
      const Vec<T> tables[] = {repeat_run<4>(rows.values + 4 * i),
                               repeat_run<4>(rows.values + 4 * i + 4)};
      Vec<T> sums[2][vector_group] = {};
      for (Index c = first; c < end; c += lanes) {
        const Vec<T> upper = calls_at(rows.bytes.row(i), c, tables[0]);
        const Vec<T> lower = calls_at(rows.bytes.row(i + 1), c, tables[1]);
        TOPSVD_UNROLL for (int j = 0; j < vector_group; ++j) {
          const Vec<T> factors = load<lanes>(vectors.row(j) + c);
          multiply_add(sums[0][j], upper, factors);
          multiply_add(sums[1][j], lower, factors);
        }
      }
      TOPSVD_UNROLL for (int r = 0; r < 2; ++r) {
        const auto four = totals<T, lanes>(sums[r]);
        TOPSVD_UNROLL for (int j = 0; j < vector_group; ++j) out(j, i + r) += four[j];
      }
    }
  }
}

template <class T>
void call_combine(const CallRows& rows, View<const T> coefficients, View<T> out) {
  constexpr Index lanes = native_lanes<T>;
  for (Index c = 0; c < rows.calls; c += 2 * lanes) {
    Vec<T> sums[vector_group][2] = {};
    for (Index i = 0; i < rows.bytes.rows; ++i) {
      const Vec<T> table = repeat_run<4>(rows.values + 4 * i);
      const Vec<T> left = calls_at(rows.bytes.row(i), c, table);
      const Vec<T> right = calls_at(rows.bytes.row(i), c + lanes, table);
      TOPSVD_UNROLL for (int j = 0; j < vector_group; ++j) {
        multiply_add(sums[j][0], coefficients(j, i), left);
        multiply_add(sums[j][1], coefficients(j, i), right);
      }
    }
    TOPSVD_UNROLL for (int j = 0; j < vector_group; ++j) {
      add_to<lanes>(out.row(j) + c, sums[j][0]);
      add_to<lanes>(out.row(j) + c + lanes, sums[j][1]);
    }
  }
}

template <class T = float>
constexpr GenotypeKernels genotype_kernels() {
  if constexpr (has_lookup_of_four) {
    return {count_calls, call_dots<T>, call_combine<T>};
  } else {
    return {count_calls};
  }
}

}  // namespace topsvd::TOPSVD_ISA

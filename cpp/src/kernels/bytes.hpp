// Takes a panel of bytes straight to the words that integer products multiply.
#pragma once

#include "kernels/simd.hpp"

namespace topsvd::TOPSVD_ISA {

template <int PerWord>
void pack_bytes_by(BytePanel panel, View<Word> words, MomentSums out) {
  constexpr Index most_cols = 512;
  constexpr unsigned bits = 32 / PerWord;
  const std::uint8_t flip = panel.is_signed ? 0 : 0x80;
  const View<const std::uint8_t> bytes = panel.bytes;
  for (Index first = 0; first < bytes.cols; first += most_cols) {
    const Index cols = least(most_cols, bytes.cols - first);
    std::int32_t sums[most_cols] = {};
    std::int32_t squares[most_cols] = {};
    std::int8_t lows[most_cols];
    std::int8_t highs[most_cols];
    __builtin_memset(lows, 0x7f, sizeof lows);
    __builtin_memset(highs, 0x80, sizeof highs);
    for (Index top = 0; top < bytes.rows; top += PerWord) {
      Word* __restrict to = words.row(top / PerWord) + first;
      const std::uint8_t* __restrict from = bytes.row(top) + first;
      with_constant<PerWord>(bytes.rows - top, [&](auto rows) {
        for (Index c = 0; c < cols; ++c) {
          std::uint32_t word = 0;
          std::int16_t sum = 0;
          std::int32_t square = 0;
          TOPSVD_UNROLL for (int i = 0; i < decltype(rows)::value; ++i) {
            const auto entry = static_cast<std::int8_t>(from[i * bytes.stride + c] ^ flip);
            word |= (static_cast<std::uint32_t>(entry) & ((1U << bits) - 1)) << (i * bits);
            sum = static_cast<std::int16_t>(sum + entry);
            square += static_cast<std::uint16_t>(entry * entry);
            lows[c] = entry < lows[c] ? entry : lows[c];
            highs[c] = entry > highs[c] ? entry : highs[c];
          }
          to[c] = static_cast<Word>(word);
          sums[c] += sum;
          squares[c] += square;
        }
      });
    }
    for (Index c = 0, at = first; c < cols; ++c, ++at) {
      const double gap = panel.gaps[at];
      out.sums[at] += sums[c] + real(bytes.rows) * gap;
      out.squares[at] += squares[c] + gap * (2.0 * sums[c] + real(bytes.rows) * gap);
      if (lows[c] + gap < out.lows[at]) out.lows[at] = lows[c] + gap;
      if (highs[c] + gap > out.highs[at]) out.highs[at] = highs[c] + gap;
    }
  }
}

inline void pack_bytes(BytePanel panel, View<Word> words, MomentSums out) {
  (integers_per_word() == 4 ? pack_bytes_by<4> : pack_bytes_by<2>)(panel, words, out);
}

}  // namespace topsvd::TOPSVD_ISA

// Takes a panel of bytes straight to the words that integer products multiply.
#pragma once

#include <utility>

#include "kernels/integer_gram.hpp"

namespace topsvd::TOPSVD_ISA {

/// One vector's worth of columns, and their moments so far.
template <int PerWord>
class ByteColumns {
 public:
  static constexpr int lanes = native_lanes<Word>;

  /// row(i) gives `lanes` bytes. Only `rows` are real, and the rest must repeat one of those.
  template <class Row>
  TOPSVD_INLINE Vec<Word> pack(Row row, Index rows, std::uint8_t flip) {
    const Integers integers = interleaved(row, flip);
    lows_ = integers < lows_ ? integers : lows_;
    highs_ = integers > highs_ ? integers : highs_;
    auto words = Vec<Word>(integers);
    if (rows < PerWord) words &= (Word{1} << (32 / PerWord * rows)) - 1;
    include(words);
    return words;
  }

  void add_moments(Range cols, Index rows, const double* gaps, MomentSums out) const {
    for (Index lane = 0, c = cols.begin; c < cols.end; ++lane, ++c) {
      const double gap = gaps[c];
      out.sums[c] += sums_[lane] + real(rows) * gap;
      out.squares[c] += squares_[lane] + gap * (2.0 * sums_[lane] + real(rows) * gap);
      for (Index at = lane * PerWord; at < (lane + 1) * PerWord; ++at) {
        if (lows_[at] + gap < out.lows[c]) out.lows[c] = lows_[at] + gap;
        if (highs_[at] + gap > out.highs[c]) out.highs[c] = highs_[at] + gap;
      }
    }
  }

 private:
  using Integer = std::conditional_t<PerWord == 2, std::int16_t, std::int8_t>;
  using Integers = Vec<Integer, PerWord * lanes>;

  template <class Words>
  TOPSVD_INLINE void include(Words words) {
    if constexpr (PerWord == 4) {
      add_byte_moments(words, sums_, squares_);
    } else {
      multiply_add_pairs(sums_, Vec<Word>(Integers{} + 1), words);
      multiply_add_pairs(squares_, words, words);
    }
  }

  /// Interleaves the entries of two vectors.
  template <int Size, class Entries, std::size_t... At>
  TOPSVD_INLINE static auto zip(Entries a, Entries b, std::index_sequence<At...> /*all*/) {
    return __builtin_shufflevector(a, b, (At / 2 + At % 2 * Size)...);
  }

  template <class Row>
  TOPSVD_INLINE static Integers interleaved(Row row, std::uint8_t flip) {
    if constexpr (PerWord == 4) {
      return Integers(words_of_four_rows(row)) ^ static_cast<Integer>(flip);
    } else {
      const auto pairs = zip<lanes>(row(0), row(1), std::make_index_sequence<2 * lanes>()) ^ flip;
      return widen_bytes<Integers>(Vec<std::int8_t, 2 * lanes>(pairs));
    }
  }

  Vec<Word> sums_ = {};
  Vec<Word> squares_ = {};
  Integers lows_ = Integers{} + 127;
  Integers highs_ = Integers{} + Integer{-128};
};

template <int PerWord>
void pack_bytes_by(BytePanel panel, Range cols, WordStrips words, MomentSums out) {
  constexpr int lanes = native_lanes<Word>;
  constexpr Index band = 32;          // Rows whose cache lines stay in L1 until they are used up.
  constexpr Index most_vectors = 64;  // The moments of this many vectors stay in L1 too.
  const std::uint8_t flip = panel.is_signed ? 0 : 0x80;
  const View<const std::uint8_t> bytes = panel.bytes;
  for (Index left = cols.begin; left < cols.end; left += most_vectors * lanes) {
    const Range block = cols.piece(left, most_vectors * lanes);
    ByteColumns<PerWord> all[most_vectors];
    for (Index top = 0; top < bytes.rows; top += band) {
      const Index bottom = least(top + band, bytes.rows);
      for (Index c = block.begin; c < block.end; c += lanes) {
        ByteColumns<PerWord> own = all[(c - left) / lanes];
        Word* to = strip_from(words, c).row(top / PerWord);
        Index i = top;
        for (; i + PerWord <= bottom && c + lanes <= cols.end; i += PerWord, to += word_strip) {
          const auto row = [&](int r) { return load<lanes>(&bytes(i + r, c)); };
          store<lanes>(to, own.pack(row, PerWord, flip));
        }
        for (; i < bottom; i += PerWord, to += word_strip) {
          const auto padded_row = [&](int r) {
            auto entries = Vec<std::uint8_t, lanes>{} + flip;
            __builtin_memcpy(&entries, &bytes(least(i + r, bottom - 1), c),
                             least(lanes, cols.end - c));
            return entries;
          };
          store<lanes>(to, own.pack(padded_row, bottom - i, flip));
        }
        all[(c - left) / lanes] = own;
      }
    }
    for (Index c = block.begin; c < block.end; c += lanes) {
      all[(c - left) / lanes].add_moments(block.piece(c, lanes), bytes.rows, panel.gaps, out);
    }
  }
}

/// Calls body(Constant<bytes_per_word()>).
template <class Body>
TOPSVD_INLINE void with_bytes_per_word(Body body) {
  if constexpr (may_have_byte_products) {
    if (bytes_per_word() == 4) return body(Constant<4>{});
  }
  body(Constant<2>{});
}

inline void pack_bytes(BytePanel panel, Range cols, WordStrips words, MomentSums out) {
  with_bytes_per_word(
      [&](auto count) { pack_bytes_by<decltype(count)::value>(panel, cols, words, out); });
}

inline void byte_gram(WordStrips words, const double* units, Block out, GramPart own,
                      Upcoming upcoming) {
  with_bytes_per_word(
      [&](auto count) { integer_gram<decltype(count)::value>(words, units, out, own, upcoming); });
}

}  // namespace topsvd::TOPSVD_ISA

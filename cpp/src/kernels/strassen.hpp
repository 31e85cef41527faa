// Strassen's seven products (1969) in place of eight, for a pair of strips times another pair. Each
// strip is cut into an upper and a lower half. Sums of those are formed once for a pair, and serve
// all its products. In integers the result is the same to the last bit.
//
// The signs differ from Strassen's so that the left and the right factors share two of their sums.
#pragma once

#include "kernels/gram_tile.hpp"

namespace topsvd::TOPSVD_ISA {

/// No other set is known to gain.
inline constexpr bool suits_strassen = integers_per_word == 2 && !many_registers;

/// The factors that a pair of strips has: a and b are the halves of the first, c and d of the
/// second.
class StripPair {
 public:
  enum Sum : std::uint8_t {
    a_plus_d,
    c_plus_d,
    a_plus_b,
    c_less_a,
    b_less_d,
    a_less_d,
    c_less_d,
    b_less_a,
    sum_count
  };

  StripPair(WordStrips words, Index pair)
      : words_(words), pair_(pair), half_(words.rows / 2 * word_strip) {}

  static Index room_for_sums(Index rows) { return header + sum_count * (rows / 2) * word_strip; }

  const Word* a() const { return words_.strips.row(2 * pair_); }
  const Word* b() const { return a() + half_; }
  const Word* c() const { return words_.strips.row(2 * pair_ + 1); }
  const Word* d() const { return c() + half_; }
  Word* sum(Sum which) const { return words_.sums.row(pair_) + header + which * half_; }

  /// Not if the strips have no equal halves, or if a sum might have passed 16 bits.
  bool has_sums() const { return pair_ < words_.sums.rows && words_.sums(pair_, 0) != 0; }

  void write_sums() const {
    constexpr int lanes = native_lanes<Word>;
    using Signed = Vec<std::int16_t>;
    using Wrapping = Vec<std::uint16_t>;
    const auto size = [](Wrapping x) { return Signed(x) < 0 ? Signed(-x) : Signed(x); };
    const auto larger = [](Signed x, Signed y) { return Wrapping(x > y ? x : y); };
    const Word* const halves[] = {a(), b(), c(), d()};
    Word* const sums = sum(Sum{});
    const Index half = half_;
    Wrapping bounds = {};
    for (Index at = 0; at < half; at += lanes) {
      const auto a = Wrapping(load<lanes>(halves[0] + at));
      const auto b = Wrapping(load<lanes>(halves[1] + at));
      const auto c = Wrapping(load<lanes>(halves[2] + at));
      const auto d = Wrapping(load<lanes>(halves[3] + at));
      const Wrapping all[sum_count] = {a + d, c + d, a + b, c - a, b - d, a - d, c - d, b - a};
      TOPSVD_UNROLL for (Index s = 0; s < sum_count; ++s) {
        store<lanes>(sums + s * half + at, Vec<Word>(all[s]));
      }
      bounds |= Wrapping(size(a)) + Wrapping(size(d));
      bounds |= larger(size(a), size(d)) + larger(size(b), size(c));
    }
    const bool fit = fold<1, std::uint16_t, 2 * lanes>(bounds >> 15)[0] == 0;
    words_.sums(pair_, 0) = fit && words_.rows % 2 == 0 ? 1 : 0;
  }

 private:
  static constexpr Index header = cache_line / bytes_of<Word>;

  WordStrips words_;
  Index pair_;
  Index half_;
};

inline void write_sums(WordStrips words, Range cols) {
  constexpr Index width = 2 * word_strip;
  for (Index pair = cols.begin / width; pair < least(cols.end / width, words.sums.rows); ++pair) {
    StripPair(words, pair).write_sums();
  }
}

/// product = left^T right, for two half strips. It fetches half a strip's worth of the rows of
/// `totals` on the way.
[[gnu::noinline]] inline void multiply_halves(const Word* left, const Word* right, Index rows,
                                              Word* product, Block totals, Prefetcher& shared) {
  constexpr int lanes = native_lanes<Word>;
  Prefetcher ahead = shared;
  for (Index top = 0; top < word_strip; top += gram_tile_rows) {
    fetch_totals<2 * word_strip, gram_tile_rows / 2>(totals.row_range({top / 2, totals.rows}));
    Vec<Word> sums[gram_tile_rows][gram_tile_vectors] = {};
    sum_tile(View<const Word>{left + top, rows, gram_tile_rows, word_strip},
             View<const Word>{right, rows, word_strip, word_strip}, sums, ahead);
    TOPSVD_UNROLL for (Index j = 0; j < gram_tile_rows; ++j) {
      TOPSVD_UNROLL for (Index w = 0; w < gram_tile_vectors; ++w) {
        store<lanes>(product + (top + j) * word_strip + w * lanes, sums[j][w]);
      }
    }
  }
  shared = ahead;
}

/// totals += x^T y, for halves of `rows` words. The products may pass 32 bits, but they wrap
/// around, and their sums do not end there.
inline void add_by_strassen(StripPair x, StripPair y, Index rows, TileTotals totals,
                            Prefetcher& ahead) {
  using enum StripPair::Sum;
  constexpr int lanes = native_lanes<Word>;
  constexpr int doubles = native_lanes<double>;
  const Word* const factors[7][2] = {
      {x.sum(a_plus_d), y.sum(a_less_d)}, {x.sum(c_plus_d), y.a()},
      {x.a(), y.sum(c_less_d)},           {x.d(), y.sum(b_less_a)},
      {x.sum(a_plus_b), y.d()},           {x.sum(c_less_a), y.sum(c_less_a)},
      {x.sum(b_less_d), y.sum(b_less_d)}};
  alignas(cache_line) Word products[7][word_strip * word_strip];
  for (Index i = 0; i < 7; ++i) {
    const Index top = (i < 3 ? 0 : i - 3) * word_strip / 2;  // The last four fetch a quarter each.
    multiply_halves(factors[i][0], factors[i][1], rows, products[i],
                    totals.block.row_range({top, totals.block.rows}), ahead);
  }
  for (Index row = 0; row < word_strip; ++row) {
    Word sums[2][2 * word_strip];
    TOPSVD_UNROLL for (Index col = 0; col < word_strip; col += lanes) {
      const auto m = [&](int i) {
        return WrappingWords(load<lanes>(products[i - 1] + row * word_strip + col));
      };
      store<lanes>(sums[0] + col, Vec<Word>(m(1) + m(4) + m(5) + m(7)));
      store<lanes>(sums[0] + word_strip + col, Vec<Word>(m(3) + m(5)));
      store<lanes>(sums[1] + col, Vec<Word>(m(2) + m(4)));
      store<lanes>(sums[1] + word_strip + col, Vec<Word>(m(2) + m(3) + m(6) - m(1)));
    }
    TOPSVD_UNROLL for (Index strip = 0; strip < 2; ++strip) {
      const double unit = totals.row_units[strip * word_strip + row];
      double* out = totals.block.row(strip * word_strip + row);
      TOPSVD_UNROLL for (Index col = 0; col < 2 * word_strip; col += doubles) {
        add_to<doubles>(out + col, load_as_double<doubles>(sums[strip] + col) *
                                       (unit * load<doubles>(totals.col_units + col)));
      }
    }
  }
}

}  // namespace topsvd::TOPSVD_ISA

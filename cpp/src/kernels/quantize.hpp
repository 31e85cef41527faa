// Rounds a panel to 16-bit integers. Equal entries would round alike, and their errors add up, so
// each is rounded up or down at random: the errors are then independent, whatever the data.
#pragma once

#include "kernels/integer_gram.hpp"

namespace topsvd::TOPSVD_ISA {

inline constexpr double largest_quantized_entry = 32'760;

/// SplitMix64's finaliser (Steele, Lea and Flood, 2014). Never zero, where xorshift would stay.
TOPSVD_INLINE std::uint32_t first_state(std::uint64_t seed, Index col) {
  std::uint64_t bits = ((seed << 24U) + static_cast<std::uint64_t>(col) + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30U) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27U) * 0x94d049bb133111eb;
  return static_cast<std::uint32_t>(bits >> 32U) | 1U;
}

/// As many columns as stay in L2 between the sweep that measures them and the one that rounds them.
template <class T>
class ColumnQuantizer {
 public:
  static constexpr Index most_cols = 512 / bytes_of<T> / word_strip * word_strip + word_strip;

  explicit ColumnQuantizer(View<const T> panel) : panel_(panel) {
    for (Flag& flag : whole_) flag = -1;
    constexpr Index band = 16;
    // Adding and subtracting this leaves a whole number.
    constexpr T rounder = std::is_same_v<T, float> ? 0x1.8p23 : 0x1.8p52;
    for (Index top = 0; top < panel.rows; top += band) {
      const View<const T> rows = panel.row_range(Range{0, panel.rows}.piece(top, band));
      for (Index c = 0; c < panel.cols; c += lanes) measure(rows, c);
      for (Index c = 0; c < panel.cols; c += lanes) {
        auto whole = load<lanes>(whole_ + c);
        if (fold<1, Flag, lanes>(whole)[0] == 0) continue;
        for (Index i = 0; i < rows.rows; ++i) {
          const Vec<T> entries = load<lanes>(&rows(i, c));
          whole &= Vec<Flag>(entries + rounder - rounder == entries);
        }
        store<lanes>(whole_ + c, whole);
      }
    }
  }

  void choose_units(QuantizedColumns columns) {
    constexpr double underflow = 1e-35;  // Above all that a float sum of squares may have lost.
    for (Index c = 0; c < panel_.cols; ++c) {
      const double by_length = squares_[c] / (longest_quantized_column * longest_quantized_column);
      const double by_peak = peaks_[c] / (largest_quantized_entry * largest_quantized_entry);
      const double unit = __builtin_sqrt((by_length > by_peak ? by_length : by_peak) + underflow);
      const bool exact = whole_[c] != 0 && unit <= 1;
      gains_[c] = static_cast<T>(fraction_steps / (exact ? 1 : unit));
      columns.units[c] = fraction_steps / gains_[c];
      columns.errors[c] = exact ? 0 : columns.units[c];
      columns.squares[c] = squares_[c];
    }
  }

  void round(std::uint64_t seed, Index first_col, WordStrips words) const {
    for (Index c = 0; c < panel_.cols; c += Index{gram_tile_vectors} * lanes) {
      with_constant<gram_tile_vectors>((panel_.cols - c) / lanes, [&](auto vectors) {
        round_vectors<decltype(vectors)::value>(seed, first_col, c,
                                                strip_from(words, first_col + c));
      });
    }
  }

 private:
  static constexpr int lanes = native_lanes<T>;
  static constexpr double fraction_steps = 65'536;
  static constexpr T zeros[most_cols] = {};
  using Flag = std::conditional_t<std::is_same_v<T, float>, std::int32_t, std::int64_t>;

  /// With 16 bits of fraction, adding 16 random bits and dropping the fraction rounds without bias.
  template <int Count>
  void round_vectors(std::uint64_t seed, Index first_col, Index col, View<Word> words) const {
    using Bits = Vec<std::uint32_t, lanes>;
    std::uint32_t first_states[Count * lanes];
    for (int c = 0; c < Count * lanes; ++c)
      first_states[c] = first_state(seed, first_col + col + c);
    Bits states[Count];
    Vec<T> gains[Count];
    TOPSVD_UNROLL for (Index v = 0; v < Count; ++v) {
      states[v] = load<lanes>(first_states + v * lanes);
      gains[v] = load<lanes>(gains_ + col + v * lanes);
    }
    const View<const T> panel = panel_.col_range({col, panel_.cols});
    for (Index i = 0; i < panel.rows; i += 2) {
      const T* upper = panel.row(i);
      const T* lower = i + 1 == panel.rows ? zeros : panel.row(i + 1);
      TOPSVD_UNROLL for (Index v = 0; v < Count; ++v) {
        Bits& random = states[v];
        random ^= random << 13U;  // Marsaglia's xorshift (2003).
        random ^= random >> 17U;
        random ^= random << 5U;
        const auto fixed_point = [&](const T* row) {
          return Bits(
              __builtin_convertvector(load<lanes>(row + v * lanes) * gains[v], Vec<Word, lanes>));
        };
        const Bits low = (fixed_point(upper) + (random & 0xffffU)) >> 16U;
        const Bits high = (fixed_point(lower) + (random >> 16U)) & 0xffff0000U;
        store<lanes>(words.row(i / 2) + v * lanes, Vec<Word, lanes>(low | high));
      }
    }
  }

  TOPSVD_INLINE void measure(View<const T> rows, Index c) {
    const auto larger = [](Vec<T> a, Vec<T> b) { return a > b ? a : b; };
    Vec<T> squares = {};
    Vec<T> peaks = load<lanes>(peaks_ + c);
    for (Index i = 0; i < rows.rows; i += 2) {
      const Vec<T> upper = load<lanes>(&rows(i, c));
      const Vec<T> lower = i + 1 < rows.rows ? load<lanes>(&rows(i + 1, c)) : Vec<T>{};
      const Vec<T> both = upper * upper + lower * lower;
      squares += both;
      peaks = larger(peaks, both);
    }
    add_to<lanes>(squares_ + c, squares);
    store<lanes>(peaks_ + c, peaks);
  }

  View<const T> panel_;
  T squares_[most_cols] = {};
  T peaks_[most_cols] = {};  ///< At least the square of any entry.
  Flag whole_[most_cols];    ///< Zero once an entry has a fraction.
  T gains_[most_cols] = {};
};

template <class T>
void quantize(View<const T> panel, Range cols, std::uint64_t seed, WordStrips words,
              QuantizedColumns columns) {
  constexpr Index width = ColumnQuantizer<T>::most_cols;
  for (Index c = cols.begin; c < cols.end; c += width) {
    // The last vector runs over into the padding.
    const Range own{c, round_up(least(c + width, cols.end), native_lanes<T>)};
    ColumnQuantizer<T> quantizer(panel.col_range(own));
    quantizer.choose_units({columns.units + c, columns.errors + c, columns.squares + c});
    quantizer.round(seed, c, words);
  }
}

}  // namespace topsvd::TOPSVD_ISA

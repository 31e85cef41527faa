// Rounds a panel to 16-bit integers. Equal entries would round alike, and their errors add up, so
// each is rounded up or down at random: the errors are then independent, whatever the data.
#pragma once

#include "kernels/integer_gram.hpp"
#include "kernels/moments.hpp"

namespace topsvd::TOPSVD_ISA {

inline constexpr double largest_quantized_entry = 32'760;

/// SplitMix64's finaliser (Steele, Lea and Flood, 2014). The state is never zero, since xorshift
/// would stay there.
TOPSVD_INLINE std::uint32_t first_state(std::uint64_t seed, Index col) {
  std::uint64_t bits = ((seed << 24U) + static_cast<std::uint64_t>(col) + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30U) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27U) * 0x94d049bb133111eb;
  return static_cast<std::uint32_t>(bits >> 32U) | 1U;
}

/// Takes as many columns at a time as stay in L2 between the sweep that measures them and the one
/// that rounds them.
template <class T>
class ColumnQuantizer {
 public:
  static constexpr Index most_cols = 512 / bytes_of<T> / word_strip * word_strip + word_strip;

  ColumnQuantizer(View<const T> panel, const double* shift, Upcoming upcoming) : panel_(panel) {
    for (Index c = 0; c < most_cols; ++c) highs_[c] = -(lows_[c] = __builtin_inf());
    column_moments(panel, shift, nullptr, {sums_, squares_, lows_, highs_}, upcoming);
    for (Index c = 0; shift != nullptr && c < panel.cols; ++c) shift_[c] = static_cast<T>(shift[c]);
    for (Index c = 0; c < panel.cols; c += lanes) {
      store<lanes>(whole_ + c,
                   c + lanes > panel.cols ? whole_columns<true>(c) : whole_columns<false>(c));
    }
  }

  void add_moments(MomentSums totals, Index first_col) const {
    for_each_vector({0, panel_.cols}, [&](auto width, Index c) __attribute__((always_inline)) {
      constexpr int count = decltype(width)::value;
      add_to<count>(totals.sums + first_col + c, load<count>(sums_ + c));
      add_to<count>(totals.squares + first_col + c, load<count>(squares_ + c));
      widen_range<count>(totals, first_col + c, load<count>(lows_ + c), load<count>(highs_ + c));
    });
  }

  void choose_units(double* __restrict units, double* __restrict errors,
                    double* __restrict squares) {
    // This floor keeps the gain of a column of zeros within a float's range.
    constexpr double smallest = 1e-35;
    constexpr double per_length = 1 / (longest_quantized_column * longest_quantized_column);
    constexpr double per_peak = 1 / (largest_quantized_entry * largest_quantized_entry);
    for (Index c = 0; c < panel_.cols; ++c) {
      const double peak = highs_[c] > -lows_[c] ? highs_[c] : -lows_[c];
      const double by_length = squares_[c] * per_length;
      const double by_peak = peak * peak * per_peak;
      const double unit = __builtin_sqrt((by_length > by_peak ? by_length : by_peak) + smallest);
      const bool exact = (whole_[c] != 0) & (unit <= 1);
      gains_[c] = static_cast<T>(fraction_steps / (exact ? 1 : unit));
      units[c] = fraction_steps / gains_[c];
      errors[c] = exact ? 0 : units[c];
      squares[c] = squares_[c];
    }
  }

  void round(std::uint64_t seed, Index first_col, WordStrips words) const {
    for (Index c = 0; c < panel_.cols; c += Index{gram_tile_vectors} * lanes) {
      const Index cols = least(panel_.cols - c, Index{gram_tile_vectors} * lanes);
      with_constant<gram_tile_vectors>(ceil_div(cols, lanes), [&](auto vectors) {
        constexpr int count = decltype(vectors)::value;
        const View<Word> strip = strip_from(words, first_col + c);
        cols % lanes == 0 ? round_vectors<count, false>(seed, first_col, c, strip)
                          : round_vectors<count, true>(seed, first_col, c, strip);
      });
    }
  }

 private:
  static constexpr int lanes = native_lanes<T>;
  static constexpr double fraction_steps = 65'536;
  using Flag = std::conditional_t<std::is_same_v<T, float>, std::int32_t, std::int64_t>;

  /// A row may have no padding, so the `Last` vector reads no further than its end.
  template <bool Last>
  TOPSVD_INLINE Vec<T> entries_at(const T* row, Index c) const {
    return Last ? load_first(row + c, panel_.cols - c) : load<lanes>(row + c);
  }

  /// Zero in the lanes whose column has an entry with a fraction.
  template <bool Last>
  TOPSVD_INLINE Vec<Flag> whole_columns(Index c) const {
    constexpr Index band = 16;
    // Adding and subtracting this leaves a whole number.
    constexpr T rounder = std::is_same_v<T, float> ? 0x1.8p23 : 0x1.8p52;
    const Vec<T> shift = load<lanes>(shift_ + c);
    auto whole = broadcast<Vec<Flag>>(Flag{0});
    for (Index lane = 0; lane < lanes; ++lane) whole[lane] = c + lane < panel_.cols ? -1 : 0;
    for (Index i = 0; i < panel_.rows && reduce_lanes<1, Flag, lanes>(whole)[0] != 0;) {
      for (const Index end = least(i == 0 ? 2 : i + band, panel_.rows); i < end; ++i) {
        const Vec<T> entries = entries_at<Last>(panel_.row(i), c) - shift;
        whole &= Vec<Flag>(entries + rounder - rounder == entries);
      }
    }
    return whole;
  }

  /// With 16 bits of fraction, adding 16 random bits and dropping the fraction rounds without bias.
  template <int Count, bool Last>
  void round_vectors(std::uint64_t seed, Index first_col, Index col, View<Word> words) const {
    using Bits = Vec<std::uint32_t, lanes>;
    std::uint32_t first_states[Count * lanes];
    for (int c = 0; c < Count * lanes; ++c)
      first_states[c] = first_state(seed, first_col + col + c);
    Bits states[Count];
    Vec<T> gains[Count];
    Vec<T> shifts[Count];
    TOPSVD_UNROLL for (Index v = 0; v < Count; ++v) {
      states[v] = load<lanes>(first_states + v * lanes);
      gains[v] = load<lanes>(gains_ + col + v * lanes);
      shifts[v] = load<lanes>(shift_ + col + v * lanes);
    }
    const View<const T> panel = panel_.col_range({col, panel_.cols});
    const Index rest = panel.cols - (Count - 1) * lanes;
    const auto round_rows = [&](Index i, bool has_lower) __attribute__((always_inline)) {
      TOPSVD_UNROLL for (Index v = 0; v < Count; ++v) {
        Bits& random = states[v];
        random ^= random << 13U;  // Marsaglia's xorshift (2003).
        random ^= random >> 17U;
        random ^= random << 5U;
        const auto fixed_point = [&](const T* row) __attribute__((always_inline)) {
          const Vec<T> entries = Last && v == Count - 1 ? load_first(row + v * lanes, rest)
                                                        : load<lanes>(row + v * lanes);
          return Bits(__builtin_convertvector((entries - shifts[v]) * gains[v], Vec<Word, lanes>));
        };
        const Bits low = (fixed_point(panel.row(i)) + (random & 0xffffU)) >> 16U;
        const Bits high =
            has_lower ? (fixed_point(panel.row(i + 1)) + (random >> 16U)) & 0xffff0000U : Bits{};
        store<lanes>(words.row(i / 2) + v * lanes, Vec<Word, lanes>(low | high));
      }
    };
    for (Index i = 0; i + 1 < panel.rows; i += 2) round_rows(i, true);
    if (panel.rows % 2 != 0) round_rows(panel.rows - 1, false);
  }

  View<const T> panel_;
  double sums_[most_cols] = {};
  double squares_[most_cols] = {};
  double lows_[most_cols];
  double highs_[most_cols];
  Flag whole_[most_cols];
  T shift_[most_cols] = {};
  T gains_[most_cols] = {};
};

template <class T>
void quantize(View<const T> panel, const double* shift, Range cols, std::uint64_t seed,
              WordStrips words, QuantizedColumns columns) {
  constexpr Index width = ColumnQuantizer<T>::most_cols;
  for (Index c = cols.begin; c < cols.end; c += width) {
    const Range own = cols.piece(c, width);
    const View<const T> next = panel.col_range(cols.piece(own.end, width));
    ColumnQuantizer<T> quantizer(panel.col_range(own), shift == nullptr ? nullptr : shift + c,
                                 as_upcoming(next));
    if (columns.moments.sums != nullptr) quantizer.add_moments(columns.moments, c);
    quantizer.choose_units(columns.units + c, columns.errors + c, columns.squares + c);
    quantizer.round(seed, c, words);
  }
}

}  // namespace topsvd::TOPSVD_ISA

// Scatters lines into tables without letting any sum grow long.
#pragma once

#include <random>

#include "sources/sparse/compressed.hpp"
#include "sources/sparse/tables.hpp"
#include "support/compensated_sum.hpp"

namespace topsvd {

/// Equal terms, as in one-hot data, round the same way each time, so a plain sum's error grows with
/// their number. Emptying whole tables often would cost more than the scatter. Instead, the rows
/// that a randomly chosen line touches are set aside, so the busier a row, the sooner its turn.
template <class T>
class Scatter {
 public:
  /// `sums` must be zero at the start.
  Scatter(const Tables<T>& sums, Index rows)  // NOLINT(*-seed): the bits must repeat.
      : sums_(sums), tables_(sums.count()), width_(sums[0].cols), slots_(rows, no_slot) {}

  /// Adds the batch's lines, times their `rows` of coefficients, to the sums.
  void add(const SparseBatch<T>& batch, const Tables<T>& coefficients, Range rows) {
    for (Index t = 0; t < tables_; ++t) {
      kernels<T>().scatter(batch, coefficients[t].row_range(rows), sums_[t]);
    }
    for (; next_line_ < batch.count; next_line_ += gap()) {
      const SparseLine<T> line = batch.lines[next_line_];
      const IndexArray indices{line.indices, line.count, batch.wide_indices};
      const auto row = [&](Index e) { return indices[e] - batch.first_index; };
      for (Index e = 0; e < line.count; ++e) __builtin_prefetch(&slots_[row(e)]);
      for (Index e = 0; e < line.count; ++e) set_aside(row(e));
    }
    next_line_ -= batch.count;
  }

  /// Completes the sums, after the last batch.
  void finish() {
    for (Index slot = 0; slot < length(rows_aside_); ++slot) {
      topsvd::add(kept(slot), sums_.all_of({rows_aside_[slot], rows_aside_[slot] + 1}));
    }
  }

 private:
  // Twice this is 4% quicker, with three times the rounding error.
  static constexpr Index mean_gap = 192;
  static constexpr Index no_slot = -1;

  /// The gaps are uneven, so that no pattern in the data escapes them.
  Index gap() { return 1 + static_cast<Index>(random_() % (2 * mean_gap)); }

  void set_aside(Index row) {
    if (slots_[row] == no_slot) {
      slots_[row] = length(rows_aside_);
      rows_aside_.push_back(row);
      aside_.resize(aside_.size() + tables_ * width_);
    }
    compensated_add(sums_.all_of({row, row + 1}), kept(slots_[row]));
  }

  View<T> kept(Index slot) { return {&aside_[slot * tables_ * width_], tables_, width_, width_}; }

  const Tables<T>& sums_;
  Index tables_;
  Index width_;
  std::vector<Index> slots_;  ///< Each row's place in `rows_aside_`.
  std::vector<Index> rows_aside_;
  std::vector<T> aside_;
  std::minstd_rand random_;
  Index next_line_ = mean_gap;
};

}  // namespace topsvd

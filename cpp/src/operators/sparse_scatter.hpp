// Scatters lines into tables without letting any sum grow long.
#pragma once

#include <random>

#include "operators/sparse_lines.hpp"
#include "operators/sparse_tables.hpp"
#include "support/compensated_sum.hpp"

namespace topsvd {

/// Equal terms, as in one-hot data, round the same way each time, so a plain sum's error grows with
/// their number. Emptying whole tables often would cost more than the scatter. Instead, the rows
/// that a randomly chosen line touches are set aside, so the busier a row, the sooner its turn.
template <class T>
class Scatter {
 public:
  /// `sums` must be zero at the start.
  Scatter(const Tables<T>& sums, Index rows) : sums_(sums), slots_(rows) {}

  /// Adds the batch's lines, times their `rows` of coefficients, to the sums.
  void add(const SparseBatch<T>& batch, const Tables<T>& coefficients, Range rows) {
    for (Index t = 0; t < sums_.count(); ++t) {
      kernels<T>().scatter(batch, coefficients[t].row_range(rows), sums_[t]);
    }
    for (; next_line_ < batch.count; next_line_ += gap()) {
      const SparseLine<T> line = batch.lines[next_line_];
      const IndexArray indices{line.indices, line.count, batch.wide_indices};
      for (Index e = 0; e < line.count; ++e) set_aside(indices[e] - batch.first_index);
    }
    next_line_ -= batch.count;
  }

  /// Completes the sums, after the last batch.
  void finish() {
    auto kept = aside_.cbegin();
    for (const Index row : rows_aside_) {
      for (Index t = 0; t < sums_.count(); ++t) {
        const View<T> table = sums_[t];
        for (Index j = 0; j < table.cols; ++j) table(row, j) += (kept++)->total;
      }
    }
  }

 private:
  static constexpr Index mean_gap = 192;

  /// Uneven, so that no pattern in the data escapes.
  Index gap() { return 1 + static_cast<Index>(random_() % (2 * mean_gap)); }

  void set_aside(Index row) {
    const Index width = sums_[0].cols;
    if (slots_[row] == 0) {
      rows_aside_.push_back(row);
      aside_.resize(aside_.size() + sums_.count() * width);
      slots_[row] = length(aside_);
    }
    CompensatedSum<T>* kept = aside_.data() + slots_[row];
    for (Index t = sums_.count() - 1; t >= 0; --t) {
      kept -= width;
      T* sums = sums_[t].row(row);
      for (Index j = 0; j < width; ++j) kept[j].add(std::exchange(sums[j], 0));
    }
  }

  const Tables<T>& sums_;
  std::vector<Index> slots_;  ///< Where each row ends in `aside_`, or 0.
  std::vector<Index> rows_aside_;
  std::vector<CompensatedSum<T>> aside_;
  std::minstd_rand random_;
  Index next_line_ = mean_gap;
};

}  // namespace topsvd

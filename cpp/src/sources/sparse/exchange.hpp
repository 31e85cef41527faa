// A scatter into one table, for more workers than could each have their own.
#pragma once

#include "sources/sparse/compressed.hpp"
#include "sources/sparse/tables.hpp"

namespace topsvd {

/// Each row of the sums has one owner. The work goes in rounds: every worker posts some lines'
/// entries to their owners, and then every owner adds what it was sent, in the senders' order. So
/// neither memory nor work grows with the number of workers, and the bits do not depend on timing.
class Exchange {
 public:
  Exchange(Team& team, int workers, Index vectors, Index rows);

  /// Calls post(worker, some lines) until all of the matrix's have been posted and added.
  void run(const CompressedMatrix& matrix, const std::function<void(int, Range)>& post_lines);
  /// Is to add the batch's lines, times their `rows` of coefficients, to the sums.
  template <class T>
  void post(int worker, const SparseBatch<T>& batch, const Tables<T>& coefficients, Range rows);

  Tables<double> sums() && { return std::move(sums_); }

 private:
  struct Entry {
    Index row;
    Index line;  ///< Among those of its sender's round.
    double value;
  };
  struct alignas(cache_line) Outbox {
    std::vector<std::vector<Entry>> entries;  ///< For each owner.
    Vector coefficients;
  };

  void collect(int owner);

  Team& team_;
  int workers_;
  Tables<double> sums_;
  Tables<double> carried_;  ///< The sums' excess, as in CompensatedSum.
  Index width_;             ///< Of all the tables together.
  std::vector<Outbox> outboxes_;
};

}  // namespace topsvd

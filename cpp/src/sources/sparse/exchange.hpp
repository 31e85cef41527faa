// A scatter into one table, for more workers than could each have their own.
#pragma once

#include "sources/sparse/compressed.hpp"
#include "sources/sparse/tables.hpp"

namespace topsvd {

/// Each row of the sums has one owner. The work goes in rounds: every worker posts some lines'
/// entries to their owners, and then every owner adds what it was sent, in the senders' order. So a
/// further worker needs room for one round and not for a table, and the bits do not depend on
/// timing.
class Exchange {
 public:
  Exchange(Team& team, int workers, const CompressedMatrix& matrix, Index vectors);

  /// Calls post(worker, some lines) until all of the matrix's have been posted and added.
  void run(const std::function<void(int, Range)>& post_lines);
  /// Posts the batch's lines, times their `rows` of coefficients, to be added to the sums.
  template <class T>
  void post(int worker, const SparseBatch<T>& batch, const Tables<T>& coefficients, Range rows);

  Tables<double> sums() && { return std::move(sums_); }

 private:
  struct Entry {
    Index row;
    Index line;  ///< Its place among the lines that its sender has posted in this round.
    double value;
  };
  struct alignas(cache_line) Outbox {
    Entry* entries = nullptr;  ///< They are grouped by owner.
    double* coefficients = nullptr;
    Index lines = 0;
    Index* ends = nullptr;  ///< Where each owner's entries end so far.
  };

  Range lines_of(int round, int worker) const;
  void make_outboxes();
  void open(Outbox& outbox, Range lines) const;
  void collect(int owner);

  Team& team_;
  int workers_;
  const CompressedMatrix& matrix_;
  int rounds_;
  Tables<double> sums_;
  Tables<double> carried_;  ///< The sums' excess, as in CompensatedSum.
  Index width_;             ///< The width of all the tables together.
  // The outboxes' memory is in a few blocks, which the pool keeps for the next product.
  Allocation entries_;
  Matrix coefficients_;
  Array<Index> ends_;
  std::vector<Outbox> outboxes_;
};

}  // namespace topsvd

#include "sources/sparse/exchange.hpp"

#include <numeric>

#include "support/compensated_sum.hpp"

namespace topsvd {
namespace {

/// What a worker posts in a round stays in its L2.
constexpr Index entries_per_round = 16'384;
constexpr Index lines_per_round = 2048;

/// Rows are scrambled among the owners, since the busy ones are often neighbours. Eight neighbours
/// stay together, since they share cache lines.
Index owner_of(Index row, int workers) {
  const auto hash = static_cast<std::uint32_t>(row / 8) * 0x9e3779b9U;
  return Index{hash} * workers >> 32;
}

}  // namespace

Exchange::Exchange(Team& team, int workers, const CompressedMatrix& matrix, Index vectors)
    : team_(team),
      workers_(workers),
      matrix_(matrix),
      rounds_(static_cast<int>(ceil_div(
          ceil_div(matrix.entries(), entries_per_round) + ceil_div(matrix.lines(), lines_per_round),
          workers))),
      sums_(vectors, matrix.line_length()),
      carried_(vectors, matrix.line_length()),
      width_(sums_.count() * sums_[0].cols),
      ends_(workers, workers),
      outboxes_(workers) {
  make_outboxes();
  team.run(workers, [&](int worker) {
    sums_.clear(share(matrix.line_length(), worker, workers));
    carried_.clear(share(matrix.line_length(), worker, workers));
  });
}

Range Exchange::lines_of(int round, int worker) const {
  return matrix_.share_of_lines(round * workers_ + worker, rounds_ * workers_);
}

void Exchange::make_outboxes() {
  std::vector<Index> entries(workers_);
  std::vector<Index> lines(workers_);
  team_.run(workers_, [&](int worker) {
    for (int round = 0; round < rounds_; ++round) {
      const Range own = lines_of(round, worker);
      entries[worker] = std::max(entries[worker], matrix_.entries_in(own).size());
      lines[worker] = std::max(lines[worker], own.size());
    }
  });
  entries_ = allocate(real(std::reduce(entries.begin(), entries.end()) * bytes_of<Entry>));
  coefficients_ = Matrix(1, std::reduce(lines.begin(), lines.end()) * width_);
  Outbox next{static_cast<Entry*>(entries_.get()), coefficients_.data};
  for (int worker = 0; worker < workers_; ++worker) {
    next.ends = ends_.row(worker);
    outboxes_[worker] = next;
    next.entries += entries[worker];
    next.coefficients += lines[worker] * width_;
  }
}

/// Counts what each owner is to get from these lines, and leaves room for just that.
void Exchange::open(Outbox& outbox, Range lines) const {
  Index* ends = outbox.ends;
  std::fill_n(ends, workers_, 0);
  const Range entries = matrix_.entries_in(lines);
  for (Index e = entries.begin; e < entries.end; ++e)
    ++ends[owner_of(matrix_.indices[e], workers_)];
  std::exclusive_scan(ends, ends + workers_, ends, Index{0});
  outbox.lines = 0;
}

void Exchange::run(const std::function<void(int, Range)>& post_lines) {
  for (int round = 0; round < rounds_; ++round) {
    team_.checkpoint();
    team_.run(workers_, [&](int worker) {
      const Range lines = lines_of(round, worker);
      open(outboxes_[worker], lines);
      post_lines(worker, lines);
    });
    team_.run(workers_, [&](int owner) { collect(owner); });
  }
}

template <class T>
void Exchange::post(int worker, const SparseBatch<T>& batch, const Tables<T>& coefficients,
                    Range rows) {
  Outbox& outbox = outboxes_[worker];
  const int owners = workers_;
  for (Index i = 0; i < batch.count; ++i) {
    const SparseLine<T> line = batch.lines[i];
    if (line.count == 0) continue;
    const Index place = outbox.lines++;
    double* to = outbox.coefficients + place * width_;
    for (Index t = 0; t < coefficients.count(); ++t) {
      to = std::copy_n(coefficients[t].row(rows.begin + i), coefficients[t].cols, to);
    }
    const IndexArray indices{line.indices, line.count, batch.wide_indices};
    for (Index e = 0; e < line.count; ++e) {
      outbox.entries[outbox.ends[owner_of(indices[e], owners)]++] = {indices[e], place,
                                                                     line.values[e]};
    }
  }
}

template void Exchange::post(int, const SparseBatch<float>&, const Tables<float>&, Range);
template void Exchange::post(int, const SparseBatch<double>&, const Tables<double>&, Range);

void Exchange::collect(int owner) {
  for (Index t = 0; t < sums_.count(); ++t) {
    const Block sums = sums_[t];
    const Block carried = carried_[t];
    for (const Outbox& outbox : outboxes_) {
      const Entry* entries = outbox.entries;
      const Index end = outbox.ends[owner];
      for (Index e = owner > 0 ? outbox.ends[owner - 1] : 0; e < end; ++e) {
        const Entry& later = entries[least(e + 8, end - 1)];
        __builtin_prefetch(sums.row(later.row));
        __builtin_prefetch(carried.row(later.row));
        __builtin_prefetch(&outbox.coefficients[later.line * width_]);
        const Entry entry = entries[e];
        const double* coefficients = &outbox.coefficients[entry.line * width_ + t * sums.cols];
        double* __restrict sum = sums.row(entry.row);
        double* __restrict excess = carried.row(entry.row);
        for (Index j = 0; j < sums.cols; ++j) {
          CompensatedSum<> total{sum[j], excess[j]};
          total.add(entry.value * coefficients[j]);
          sum[j] = total.total;
          excess[j] = total.excess;
        }
      }
    }
  }
}

}  // namespace topsvd

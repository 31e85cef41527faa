#include "sources/sparse/exchange.hpp"

#include "support/compensated_sum.hpp"

namespace topsvd {
namespace {

/// What a worker posts in a round stays in its L2.
constexpr Index entries_per_round = 16'384;
constexpr Index lines_per_round = 2048;

/// Scrambled, since the busy rows are often neighbours. Eight in a row share cache lines.
Index owner_of(Index row, int workers) {
  const auto hash = static_cast<std::uint32_t>(row / 8) * 0x9e3779b9U;
  return Index{hash} * workers >> 32;
}

}  // namespace

Exchange::Exchange(Team& team, int workers, Index vectors, Index rows)
    : team_(team),
      workers_(workers),
      sums_(vectors, rows),
      carried_(vectors, rows),
      width_(sums_.count() * sums_[0].cols),
      outboxes_(workers, {std::vector<std::vector<Entry>>(workers), {}}) {
  team.run(workers, [&](int worker) {
    sums_.clear(share(rows, worker, workers));
    carried_.clear(share(rows, worker, workers));
  });
}

void Exchange::run(const CompressedMatrix& matrix,
                   const std::function<void(int, Range)>& post_lines) {
  const Index shares =
      ceil_div(matrix.entries(), entries_per_round) + ceil_div(matrix.lines(), lines_per_round);
  const auto rounds = static_cast<int>(ceil_div(shares, workers_));
  for (int round = 0; round < rounds; ++round) {
    team_.checkpoint();
    team_.run(workers_, [&](int worker) {
      Outbox& own = outboxes_[worker];
      own.coefficients.clear();
      for (std::vector<Entry>& entries : own.entries) entries.clear();
      post_lines(worker, matrix.share_of_lines(round * workers_ + worker, rounds * workers_));
    });
    team_.run(workers_, [&](int owner) { collect(owner); });
  }
}

template <class T>
void Exchange::post(int worker, const SparseBatch<T>& batch, const Tables<T>& coefficients,
                    Range rows) {
  Outbox& own = outboxes_[worker];
  for (Index i = 0; i < batch.count; ++i) {
    const SparseLine<T> line = batch.lines[i];
    if (line.count == 0) continue;
    const Index place = length(own.coefficients) / width_;
    for (Index t = 0; t < coefficients.count(); ++t) {
      const T* row = coefficients[t].row(rows.begin + i);
      own.coefficients.insert(own.coefficients.end(), row, row + coefficients[t].cols);
    }
    const IndexArray indices{line.indices, line.count, batch.wide_indices};
    for (Index e = 0; e < line.count; ++e) {
      own.entries[owner_of(indices[e], workers_)].push_back({indices[e], place, line.values[e]});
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
      const std::vector<Entry>& entries = outbox.entries[owner];
      for (Index e = 0; e < length(entries); ++e) {
        const Entry& later = entries[least(e + 8, length(entries) - 1)];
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

#include "sources/sparse/gram.hpp"

#include "linalg/factorizations.hpp"
#include "sources/sparse/gram_panel.hpp"

namespace topsvd {
namespace {

/// Moves entry (i, j) to (order[i], order[j]), with no second matrix.
void restore_order(Team& team, const std::vector<Index>& order, Block gram) {
  const Index size = gram.cols;
  const int workers = team.workers_for(real(size * size));
  const Matrix buffers(workers, size);
  team.run(workers, [&](int worker) {
    const Range rows = share(size, worker, workers);
    for (Index i = rows.begin; i < rows.end; ++i) {
      std::copy_n(gram.row(i), size, buffers.row(worker));
      for (Index j = 0; j < size; ++j) gram(i, order[j]) = buffers(worker, j);
    }
  });
  team.run(workers, [&](int worker) {
    const Block own = gram.col_range(share(size, worker, workers, 8));
    std::vector<Index> left = order;
    for (Index i = 0; i < size; ++i) {
      for (; left[i] != i; std::swap(left[i], left[left[i]])) {
        std::swap_ranges(own.row(i), own.row(i) + own.cols, own.row(left[i]));
      }
    }
  });
}

}  // namespace

Matrix sparse_gram(const GramJob& job, const CompressedMatrix& matrix, const Structure& structure) {
  const OrderedColumns columns{matrix, structure.sorted,
                               descending_order(matrix.sampled_column_counts())};
  Matrix gram = sum_gram(job, columns);
  restore_order(job.team, columns.order, gram);
  return gram;
}

}  // namespace topsvd

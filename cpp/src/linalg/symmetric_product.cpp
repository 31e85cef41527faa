#include "linalg/symmetric_product.hpp"

#include "linalg/blocks.hpp"
#include "support/shares.hpp"

namespace topsvd {
namespace {

/// Writes a worker's share of the product into `sums`, which is zero before. The size is in whole
/// pieces. `runs` holds the vectors again, and `images` has room for as many.
void sum_symmetric_strands(ConstBlock vectors, const double* runs, ConstBlock symmetric, int worker,
                           int workers, double* images, Block sums) {
  const Index size = symmetric.rows;
  const Index step = Index{workers} * strand_count;
  std::fill_n(images, round_up(vectors.rows, quad) * size, 0.0);
  for (Index top = Index{worker} * strand_count; top < size; top += step) {
    const Range rows{top, top + strand_count};
    const StrandRows<double> strands{
        symmetric.row_range(rows).left(round_up(rows.end, kernels<double>().strands.piece)),
        step * symmetric.stride};
    for_each_strand_group(vectors.rows, [&](Range group) {
      const Index count = round_up(group.size(), quad);
      double numbers[2][strand_count * most_strand_vectors] = {};
      const Block coefficients{numbers[0], strand_count, group.size(), count};
      const Block products{numbers[1], strand_count, group.size(), count};
      copy(transposed(vectors.row_range(group).col_range(rows)), strided(coefficients));
      active_kernels().symmetric.multiply_strands(strands, count, runs + group.begin * size,
                                                  coefficients.data, products.data,
                                                  images + group.begin * size);
      copy(transposed(products), strided(sums.row_range(group).col_range(rows)));
    });
  }
  for_each_strand_group(vectors.rows, [&](Range group) {
    kernels<double>().strands.flush(images + group.begin * size, sums.row_range(group));
  });
}

}  // namespace

void multiply_symmetric(Team& team, ConstBlock vectors, ConstBlock symmetric, Block images) {
  const Index size = symmetric.rows;
  const Index count = vectors.rows;
  const Index padded = round_up(count, quad);
  const Index whole = size - size % kernels<double>().strands.piece;
  const Range rest{whole, size};
  const Matrix runs = Matrix::zeros(1, padded * whole);
  for_each_strand_group(count, [&](Range group) {
    kernels<double>().strands.pack(vectors.row_range(group).left(whole),
                                   runs.data + group.begin * whole);
  });
  const int workers = static_cast<int>(
      least(team.workers_for(real(2 * size * size * padded) * cycles_per_fma), 1 + size / 128));
  const Shares<double> parts(workers, count, size);
  const Shares<double> part_runs(workers, 1, runs.cols);
  team.run(workers, [&](int worker) {
    const Block own = parts[worker];
    fill_zero(own);
    sum_symmetric_strands(vectors, runs.data, symmetric.top(whole).left(whole), worker, workers,
                          part_runs[worker].data, own.left(whole));
    const Range span = share(size, worker, workers, 8);
    const Range before{least(span.begin, whole), least(span.end, whole)};
    const ConstBlock last = symmetric.row_range(rest);
    kernels<double>().combine(last.col_range(span), vectors.col_range(rest), own.col_range(span),
                              {});
    kernels<double>().dots(last.col_range(before), vectors.col_range(before), own.col_range(rest),
                           {});
  });
  team.run(workers, [&](int worker) {
    const Range span = share(size, worker, workers, 8);
    fill_zero(images.col_range(span));
    for (int part = 0; part < workers; ++part)
      add(parts[part].col_range(span), images.col_range(span));
  });
}

}  // namespace topsvd

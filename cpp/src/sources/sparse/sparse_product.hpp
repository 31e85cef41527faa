// The pieces from which each kind of sweep builds a sparse product with a block of vectors.
#pragma once

#include "sources/implicit_terms.hpp"
#include "sources/sparse/product.hpp"
#include "sources/sparse/scatter.hpp"

namespace topsvd {

using SparseShare = PartialImages<Tables<double>>;

/// With an Output, the product stops at B V^T. Without, it goes on to B^T B V^T.
template <class T>
class SparseProduct {
 public:
  SparseProduct(const SparseJob& sparse_job, ConstBlock vectors, const Output* out)
      : job(sparse_job),
        count(vectors.rows),
        terms(job.standardization, job.storage.transposed),
        scaled(count, vectors.cols),
        out_(out),
        offset_dots_(count) {
    const int workers = job.team.workers_for(real(4 * count * vectors.cols));
    std::vector<Vector> parts(workers);
    job.team.run(workers, [&](int worker) {
      const Range inner = share(vectors.cols, worker, workers);
      if (scaled.has_padding()) scaled.clear(inner);
      for (Index t = 0; t < scaled.count(); ++t) {
        const Vector offset_dots = terms.prepare(vectors.row_range(scaled.vectors_in(t)),
                                                 scaled.block(t, {0, vectors.cols}), inner);
        parts[worker].insert(parts[worker].end(), offset_dots.begin(), offset_dots.end());
      }
    });
    for (const Vector& part : parts) {
      for (Index j = 0; j < count; ++j) offset_dots_[j] += part[j];
    }
  }

  bool goes_on() const { return out_ == nullptr; }
  /// The rows of the sums.
  Range summed() const { return {0, goes_on() ? job.storage.inner() : 0}; }
  SparseShare empty_share() const { return {{count, summed().size()}, Totals(count)}; }
  BatchReader<T> reader() const { return {job.matrix, job.structure, job.standardization}; }
  auto whole_lines() const {
    return [this](Index line) { return job.matrix.line(line); };
  }

  /// Centres and scales some `rows` of the products B V^T, which belong to B's rows from `first`
  /// on.
  void apply_centring(const Tables<T>& products, Range rows, Index first,
                      Totals& offset_sums) const {
    for (Index t = 0; t < products.count(); ++t) {
      const Strided<T> block = products.block(t, rows);
      const Index vector = products.vectors_in(t).begin;
      if (goes_on()) {
        terms.prepare_transpose(block, first, &offset_dots_[vector], &offset_sums[vector]);
      } else {
        terms.complete_product(block, first, &offset_dots_[vector]);
        out_->write(first, vector, transposed(block));
      }
    }
  }

  /// The first multiplication and that centring, where lines are B's rows.
  void gather_and_centre(const SparseBatch<T>& batch, Range lines, const Tables<T>& products,
                         Totals& offset_sums) const {
    for (Index t = 0; t < scaled.count(); ++t) kernels<T>().gather(batch, scaled[t], products[t]);
    apply_centring(products, {0, lines.size()}, lines.begin, offset_sums);
  }

  /// The first multiplication, where lines cross B's rows. part_of(line) lies in the `outer` ones.
  template <class Part>
  void scatter_lines(BatchReader<T>& lines_reader, Range lines, Range outer, Part part_of,
                     const Tables<T>& products) const {
    products.clear({0, outer.size()});
    Scatter<T> scatter(products, outer.size());
    lines_reader.for_each_batch(
        job.team, lines, outer.begin, part_of,
        [&](const auto& batch, Range done) { scatter.add(batch, scaled, done); });
    scatter.finish();
  }

  /// The second multiplication, where lines cross B's rows. It adds to those lines' rows of the
  /// sums.
  template <class Part>
  void gather_lines(BatchReader<T>& lines_reader, Range lines, Index first_outer, Part part_of,
                    const Tables<T>& products, const Tables<double>& sums) const {
    const Tables<T> recent(count, BatchReader<T>::most_lines);
    lines_reader.for_each_batch(job.team, lines, first_outer, part_of,
                                [&](const auto& batch, Range done) {
                                  for (Index t = 0; t < recent.count(); ++t) {
                                    kernels<T>().gather(batch, products[t], recent[t]);
                                  }
                                  sums.add_rows(done, recent, 0);
                                });
  }

  /// All that follows the first multiplication, where workers have taken whole lines across B's
  /// rows. complete(some of B's rows) is to finish those rows of the products.
  template <class Complete>
  SparseShare centre_and_gather(int workers, const Tables<T>& products, Complete complete) const {
    constexpr Index cached_rows = 256;
    std::vector<Totals> parts(workers, Totals(count));
    job.team.run(workers, [&](int worker) {
      const Range span = share(job.storage.outer(), worker, workers);
      for (Index first = span.begin; first < span.end; first += cached_rows) {
        complete(span.piece(first, cached_rows));
        apply_centring(products, span.piece(first, cached_rows), first, parts[worker]);
      }
    });
    SparseShare whole = joined({count, summed().size()}, parts);
    if (!goes_on()) return whole;
    auto readers = one_for_each(workers, [&] { return reader(); });
    job.team.run(workers, [&](int worker) {
      const Range lines = job.matrix.share_of_lines(worker, workers);
      whole.sums.clear(lines);
      gather_lines(readers[worker], lines, 0, whole_lines(), products, whole.sums);
    });
    return whole;
  }

  /// For workers that share their sums, and keep only totals of their own.
  SparseShare joined(Tables<double> sums, const std::vector<Totals>& parts) const {
    SparseShare whole{std::move(sums), Totals(count)};
    for (const Totals& part : parts) {
      for (Index j = 0; j < count; ++j) whole.offset_sums[j].add(part[j].total);
    }
    return whole;
  }

  const SparseJob& job;
  const Index count;
  const ImplicitTerms terms;
  const Tables<T> scaled;

 private:
  const Output* out_;
  Vector offset_dots_;
};

}  // namespace topsvd

#include "sources/sparse/product.hpp"

#include "sources/implicit_terms.hpp"
#include "sources/sparse/exchange.hpp"
#include "sources/sparse/scatter.hpp"
#include "support/portions.hpp"
#include "support/system.hpp"

namespace topsvd {
namespace {

using Share = PartialImages<Tables<double>>;

/// An Exchange takes about this many times the work of a scatter into a worker's own table.
constexpr int exchange_cost = 3;

template <class T>
class Product {
 public:
  Product(const SparseJob& job, ConstBlock vectors)
      : job_(job),
        count_(vectors.rows),
        terms_(job.standardization, job.storage.transposed),
        scaled_(count_, vectors.cols),
        offset_dots_(count_) {
    const int workers = job.team.workers_for(static_cast<double>(4 * count_ * vectors.cols));
    std::vector<Vector> parts(workers);
    job.team.run(workers, [&](int worker) {
      const Range inner = share(vectors.cols, worker, workers);
      scaled_.clear(inner);
      for (Index t = 0; t < scaled_.count(); ++t) {
        const Vector offset_dots = terms_.prepare(vectors.row_range(scaled_.vectors_in(t)),
                                                  scaled_.block(t, {0, vectors.cols}), inner);
        parts[worker].insert(parts[worker].end(), offset_dots.begin(), offset_dots.end());
      }
    });
    for (const Vector& part : parts) {
      for (Index j = 0; j < count_; ++j) offset_dots_[j] += part[j];
    }
  }

  void apply_normal(Block images) {
    sum_partial_images(
        job_.team, terms_, sweep(nullptr), images,
        [&](const Tables<double>& sums, Range inner) { sums.add_to(images, inner); });
  }

  void apply(const Output& out) { sweep(&out); }

 private:
  /// With `out`, stops at B V^T. Without, goes on to each portion's share of B^T B V^T.
  std::vector<Share> sweep(const Output* out) {
    const bool along = job_.storage.along();
    const bool in_order = along || job_.structure.sorted;
    const double cycles = job_.storage.entries * static_cast<double>(4 + count_) +
                          static_cast<double>(count_ * job_.storage.outer());
    const auto bytes =
        static_cast<double>(16 * count_ * (in_order ? job_.storage.inner() : job_.storage.outer()));
    const int wanted = job_.team.workers_for(cycles);
    const int workers = along && out != nullptr
                            ? wanted
                            : job_.team.workers_for(cycles, bytes, job_.accumulator_budget);
    const auto shared_bytes = static_cast<double>(20 * count_ * job_.matrix.line_length());
    if (wanted >= exchange_cost * workers &&
        shared_bytes <= std::max(job_.accumulator_budget, 2 * bytes)) {
      std::vector<Share> one;
      one.push_back(along ? exchange_along(wanted) : exchange_across(wanted, out));
      return one;
    }
    // Across the lines, every further portion would have to visit each of them.
    const Portions portions(workers, along ? job_.matrix.lines() : workers, cycles, bytes,
                            job_.accumulator_budget);
    std::vector<Share> parts = one_for_each(
        portions.count(), [&] { return Share{{count_, summed(out).size()}, Totals(count_)}; });
    if (!in_order) {
      across_unsorted(out, parts);
      return parts;
    }
    const auto cut = [&](int part, int count) {
      return along ? job_.matrix.share_of_lines(part, count)
                   : share(job_.storage.outer(), part, count);
    };
    portions.run(job_.team, [&](int /*worker*/, int portion) {
      const Range span = portions.span(portion, cut);
      parts[portion].sums.clear(summed(out));
      along ? along_lines(span, out, parts[portion]) : across_strips(span, out, parts[portion]);
    });
    return parts;
  }

  /// The rows of a share's sums.
  Range summed(const Output* out) const { return {0, out == nullptr ? job_.storage.inner() : 0}; }

  /// What happens to table t's products with B's rows `outer`, between the two multiplications.
  void pivot(Strided<T> products, Index t, Index first, const Output* out, Share& own) const {
    const Index vector = scaled_.vectors_in(t).begin;
    if (out == nullptr) {
      terms_.prepare_transpose(products, first, &offset_dots_[vector], &own.offset_sums[vector]);
      return;
    }
    terms_.complete_product(products, first, &offset_dots_[vector]);
    out->write(first, vector, transposed(products));
  }

  /// Lines are B's rows: gather and scatter each batch while it is in cache.
  void along_lines(Range lines, const Output* out, Share& own) const {
    BatchReader<T> reader(job_.matrix, job_.structure, job_.standardization);
    const Range inner = summed(out);
    const Tables<T> products(count_, BatchReader<T>::most_lines);
    const auto add_lines = [&](const Tables<T>& sums) {
      Scatter<T> scatter(sums, inner.size());
      reader.for_each_batch(job_.team, lines, [&](const auto& batch, Range done) {
        gather_and_pivot(batch, done, products, out, own);
        if (out == nullptr) scatter.add(batch, products, {0, done.size()});
      });
      scatter.finish();
    };
    if constexpr (std::is_same_v<T, double>) {
      add_lines(own.sums);
    } else {
      const Tables<T> sums(count_, inner.size());
      sums.clear(inner);
      add_lines(sums);
      own.sums.add_rows(inner, sums, 0);
    }
  }

  /// Lines cross B's rows in order: take a strip of those rows at a time from every line.
  void across_strips(Range outer, const Output* out, Share& own) const {
    const CompressedMatrix& matrix = job_.matrix;
    BatchReader<T> reader(matrix, job_.structure, job_.standardization);
    // The strip's products should fit in L2, unless that leaves each line too few entries.
    const double per_row = (1 + job_.storage.entries) / static_cast<double>(matrix.line_length());
    const Index depth = least(
        outer.size(), std::max(os::l2_bytes() / 2 / (Tables<T>::width_for(count_) * bytes_of<T>),
                               static_cast<Index>(std::min(
                                   1e15, 64 * static_cast<double>(matrix.lines()) / per_row))));
    const Tables<T> products(count_, depth);
    const Range lines{0, matrix.lines()};
    std::vector<Range> parts(matrix.lines());
    for (Index i = 0; i < matrix.lines(); ++i)
      parts[i] = matrix.before(matrix.line(i), outer.begin);
    for (Index first = outer.begin; first < outer.end; first += depth) {
      const Range strip = outer.piece(first, depth);
      const auto advance = [&](Index i) {
        return parts[i] = matrix.before({parts[i].end, matrix.line(i).end}, strip.end);
      };
      scatter_lines(reader, lines, strip, advance, products);
      for (Index t = 0; t < products.count(); ++t) {
        pivot(products.block(t, {0, strip.size()}), t, first, out, own);
      }
      if (out == nullptr)
        gather_lines(reader, lines, first, [&](Index i) { return parts[i]; }, products, own);
    }
  }

  /// Lines cross B's rows in no order: two sweeps, with all the products held in between.
  void across_unsorted(const Output* out, std::vector<Share>& parts) const {
    const auto workers = static_cast<int>(parts.size());
    const Index outer = job_.storage.outer();
    const auto whole = [&](Index i) { return job_.matrix.line(i); };
    const auto products = one_for_each(workers, [&] { return Tables<T>(count_, outer); });
    job_.team.run(workers, [&](int worker) {
      BatchReader<T> reader(job_.matrix, job_.structure, job_.standardization);
      scatter_lines(reader, job_.matrix.share_of_lines(worker, workers), {0, outer}, whole,
                    products[worker]);
    });
    job_.team.run(workers, [&](int worker) {
      parts[worker].sums.clear(summed(out));
      const Range rows = share(outer, worker, workers);
      for (Index first = rows.begin; first < rows.end; first += 256) {
        const Range piece = rows.piece(first, 256);
        for (int other = 1; other < workers; ++other)
          products[0].add_rows(piece, products[other], first);
        for (Index t = 0; t < scaled_.count(); ++t) {
          pivot(products[0].block(t, piece), t, first, out, parts[worker]);
        }
      }
    });
    if (out != nullptr) return;
    job_.team.run(workers, [&](int worker) {
      BatchReader<T> reader(job_.matrix, job_.structure, job_.standardization);
      gather_lines(reader, job_.matrix.share_of_lines(worker, workers), 0, whole, products[0],
                   parts[worker]);
    });
  }

  std::vector<BatchReader<T>> readers_for(int workers) const {
    return one_for_each(
        workers, [&] { return BatchReader<T>(job_.matrix, job_.structure, job_.standardization); });
  }

  /// For workers that share their sums, and keep only totals of their own.
  std::vector<Share> bare_shares(int workers) const {
    return one_for_each(workers, [&] { return Share{{count_, 0}, Totals(count_)}; });
  }
  Share joined(Tables<double> sums, const std::vector<Share>& parts) const {
    Share whole{std::move(sums), Totals(count_)};
    for (const Share& part : parts) {
      for (Index j = 0; j < count_; ++j) whole.offset_sums[j].add(part.offset_sums[j].total);
    }
    return whole;
  }

  /// `along_lines`, with one table for all the workers.
  Share exchange_along(int workers) const {
    Exchange exchange(job_.team, workers, count_, job_.storage.inner());
    auto readers = readers_for(workers);
    auto parts = bare_shares(workers);
    const auto products =
        one_for_each(workers, [&] { return Tables<T>(count_, BatchReader<T>::most_lines); });
    exchange.run(job_.matrix, [&](int worker, Range lines) {
      readers[worker].for_each_batch(job_.team, lines, [&](const auto& batch, Range done) {
        gather_and_pivot(batch, done, products[worker], nullptr, parts[worker]);
        exchange.post(worker, batch, products[worker], {0, done.size()});
      });
    });
    return joined(std::move(exchange).sums(), parts);
  }

  /// `across_unsorted`, likewise.
  Share exchange_across(int workers, const Output* out) const {
    const Index outer = job_.storage.outer();
    Exchange exchange(job_.team, workers, count_, outer);
    auto readers = readers_for(workers);
    auto parts = bare_shares(workers);
    exchange.run(job_.matrix, [&](int worker, Range lines) {
      readers[worker].for_each_batch(job_.team, lines, [&](const auto& batch, Range done) {
        exchange.post(worker, batch, scaled_, done);
      });
    });
    const Tables<double> exchanged = std::move(exchange).sums();
    const Tables<T> products(count_, outer);
    job_.team.run(workers, [&](int worker) {
      const Range rows = share(outer, worker, workers);
      products.clear(rows);
      products.add_rows(rows, exchanged, rows.begin);
      for (Index t = 0; t < products.count(); ++t)
        pivot(products.block(t, rows), t, rows.begin, out, parts[worker]);
    });
    Share whole = joined({count_, summed(out).size()}, parts);
    if (out != nullptr) return whole;
    job_.team.run(workers, [&](int worker) {
      const Range lines = job_.matrix.share_of_lines(worker, workers);
      whole.sums.clear(lines);
      gather_lines(
          readers[worker], lines, 0, [&](Index i) { return job_.matrix.line(i); }, products, whole);
    });
    return whole;
  }

  void gather_and_pivot(const SparseBatch<T>& batch, Range lines, const Tables<T>& products,
                        const Output* out, Share& own) const {
    for (Index t = 0; t < scaled_.count(); ++t) {
      kernels<T>().gather(batch, scaled_[t], products[t]);
      pivot(products.block(t, {0, lines.size()}), t, lines.begin, out, own);
    }
  }

  template <class Part>
  void scatter_lines(BatchReader<T>& reader, Range lines, Range indices, Part part_of,
                     const Tables<T>& products) const {
    products.clear({0, indices.size()});
    Scatter<T> scatter(products, indices.size());
    reader.for_each_batch(
        job_.team, lines, indices.begin, part_of,
        [&](const auto& batch, Range done) { scatter.add(batch, scaled_, done); });
    scatter.finish();
  }

  template <class Part>
  void gather_lines(BatchReader<T>& reader, Range lines, Index first_index, Part part_of,
                    const Tables<T>& products, Share& own) const {
    const Tables<T> sums(count_, BatchReader<T>::most_lines);
    reader.for_each_batch(job_.team, lines, first_index, part_of,
                          [&](const auto& batch, Range done) {
                            for (Index t = 0; t < sums.count(); ++t) {
                              kernels<T>().gather(batch, products[t], sums[t]);
                            }
                            own.sums.add_rows(done, sums, 0);
                          });
  }

  const SparseJob& job_;
  Index count_;
  ImplicitTerms terms_;
  Tables<T> scaled_;
  Vector offset_dots_;
};

}  // namespace

void sparse_normal(const SparseJob& job, ConstBlock vectors, Block images) {
  job.standardization.in_float() ? Product<float>(job, vectors).apply_normal(images)
                                 : Product<double>(job, vectors).apply_normal(images);
}

void sparse_apply(const SparseJob& job, ConstBlock vectors, const Output& out) {
  job.standardization.in_float() ? Product<float>(job, vectors).apply(out)
                                 : Product<double>(job, vectors).apply(out);
}

}  // namespace topsvd

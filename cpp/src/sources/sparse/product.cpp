#include "sources/sparse/product.hpp"

#include "sources/sparse/exchange.hpp"
#include "sources/sparse/sparse_product.hpp"
#include "support/portions.hpp"

namespace topsvd {
namespace {

/// An Exchange takes about this many times the work of a scatter into a worker's own table.
constexpr int exchange_cost = 3;

/// Lines are B's rows: gather and scatter each batch while it is in cache.
template <class T>
void along_lines(const SparseProduct<T>& product, Range lines, SparseShare& own) {
  BatchReader<T> reader = product.reader();
  const Range inner = product.summed();
  const Tables<T> products(product.count, BatchReader<T>::most_lines);
  const auto add_lines = [&](const Tables<T>& sums) {
    Scatter<T> scatter(sums, inner.size());
    reader.for_each_batch(product.job.team, lines, [&](const auto& batch, Range done) {
      product.gather_and_centre(batch, done, products, own.offset_sums);
      if (product.goes_on()) scatter.add(batch, products, {0, done.size()});
    });
    scatter.finish();
  };
  if constexpr (std::is_same_v<T, double>) {
    add_lines(own.sums);
  } else {
    const Tables<T> sums(product.count, inner.size());
    sums.clear(inner);
    add_lines(sums);
    own.sums.add_rows(inner, sums, 0);
  }
}

/// How many of B's rows have products that fit in a cache.
template <class T>
Index rows_in(Index cache_bytes, const SparseProduct<T>& product) {
  return cache_bytes / (Tables<T>::width_for(product.count) * bytes_of<T>);
}

/// A strip's products should fit in L1, or else in L2, unless that leaves each line too few
/// entries.
template <class T>
Index strip_depth(const SparseProduct<T>& product) {
  constexpr double fewest_entries = 64;
  const CompressedMatrix& matrix = product.job.matrix;
  const double per_row = (1 + product.job.storage.entries) / real(matrix.line_length());
  const auto fewest =
      static_cast<Index>(std::min(1e15, fewest_entries * real(matrix.lines()) / per_row));
  const Index in_l1 = rows_in(active_profile().caches.l1, product);
  return in_l1 >= fewest ? in_l1
                         : std::max(rows_in(active_profile().caches.l2 / 2, product), fewest);
}

/// Returns the number of strips, which the workers can share evenly.
template <class T>
Index cut_strips(const SparseProduct<T>& product, int workers) {
  const SparseJob& job = product.job;
  const Index outer = job.storage.outer();
  const Index count = least(outer, round_up(ceil_div(outer, strip_depth(product)), workers));
  job.strips.cut(job.team, job.matrix, static_cast<int>(count));
  return count;
}

/// Lines cross B's rows in order: take a strip of those rows at a time from every line.
template <class T>
void across_strips(const SparseProduct<T>& product, Range span, SparseShare& own) {
  const Strips& strips = product.job.strips;
  BatchReader<T> reader = product.reader();
  const Tables<T> products(product.count, strips.indices(0).size() + 1);
  const Range lines{0, product.job.matrix.lines()};
  // Equal strips round alike, so a long running sum would drift.
  constexpr Index strips_per_sum = 16;
  const bool flushes = std::is_same_v<T, double> && span.size() > strips_per_sum;
  const Range flushed = flushes ? product.summed() : Range{0, 0};
  const Tables<double> recent(product.count, flushed.size());
  recent.clear(flushed);
  for (int strip = static_cast<int>(span.begin); strip < span.end; ++strip) {
    const Range rows = strips.indices(strip);
    const auto part_of = [&](Index line) { return strips.entries(strip, line); };
    product.scatter_lines(reader, lines, rows, part_of, products);
    product.apply_centring(products, {0, rows.size()}, rows.begin, own.offset_sums);
    if (!product.goes_on()) continue;
    product.gather_lines(reader, lines, rows.begin, part_of, products, flushes ? recent : own.sums);
    if (strip % strips_per_sum == 0 || strip + 1 == span.end) {
      compensated_add(recent.all_of(flushed), own.sums.all_of(flushed));
    }
  }
}

/// Whole lines across B's rows: two sweeps, with all the products held in between.
template <class T>
SparseShare across_whole_lines(const SparseProduct<T>& product, int workers) {
  const SparseJob& job = product.job;
  const Index outer = job.storage.outer();
  const auto products = one_for_each(workers, [&] { return Tables<T>(product.count, outer); });
  job.team.run(workers, [&](int worker) {
    BatchReader<T> reader = product.reader();
    product.scatter_lines(reader, job.matrix.share_of_lines(worker, workers), {0, outer},
                          product.whole_lines(), products[worker]);
  });
  return product.centre_and_gather(workers, products[0], [&](Range rows) {
    for (int other = 1; other < workers; ++other) {
      products[0].add_rows(rows, products[other], rows.begin);
    }
  });
}

/// `along_lines`, with one table for all the workers.
template <class T>
SparseShare exchange_along(const SparseProduct<T>& product, int workers) {
  Exchange exchange(product.job.team, workers, product.job.matrix, product.count);
  std::vector<Totals> offset_sums(workers, Totals(product.count));
  exchange.run([&](int worker, Range lines) {
    const Tables<T> products(product.count, BatchReader<T>::most_lines);
    product.reader().for_each_batch(product.job.team, lines, [&](const auto& batch, Range done) {
      product.gather_and_centre(batch, done, products, offset_sums[worker]);
      exchange.post(worker, batch, products, {0, done.size()});
    });
  });
  return product.joined(std::move(exchange).sums(), offset_sums);
}

/// `across_whole_lines`, with one table for all the workers.
template <class T>
SparseShare exchange_across(const SparseProduct<T>& product, int workers) {
  Exchange exchange(product.job.team, workers, product.job.matrix, product.count);
  exchange.run([&](int worker, Range lines) {
    product.reader().for_each_batch(product.job.team, lines, [&](const auto& batch, Range done) {
      exchange.post(worker, batch, product.scaled, done);
    });
  });
  const Tables<double> exchanged = std::move(exchange).sums();
  const Tables<T> products(product.count, product.job.storage.outer());
  return product.centre_and_gather(workers, products, [&](Range rows) {
    products.clear(rows);
    products.add_rows(rows, exchanged, rows.begin);
  });
}

/// Picks the sweep that suits the layout and the workers, and returns the shares of its sums.
template <class T>
std::vector<SparseShare> sweep(const SparseProduct<T>& product) {
  const SparseJob& job = product.job;
  const Storage& storage = job.storage;
  const bool along = storage.along();
  const double cycles =
      storage.entries * real(4 + product.count) + real(product.count * storage.outer());
  const int wanted = job.team.workers_for(cycles);
  // Cutting the lines gains nothing where one strip would hold all the products, and those are few.
  const bool in_order = along || (job.structure.sorted && (storage.outer() > 2 * storage.inner() ||
                                                           strip_depth(product) < storage.outer()));
  const double bytes = real(16 * product.count * (in_order ? storage.inner() : storage.outer()));
  const int workers = along && !product.goes_on()
                          ? wanted
                          : Team::affordable(wanted, bytes, job.accumulator_budget);
  const double shared_bytes = real(20 * product.count * job.matrix.line_length());
  if (wanted >= exchange_cost * workers &&
      shared_bytes <= std::max(job.accumulator_budget, 2 * bytes)) {
    return one_for_each(1, [&] {
      return along ? exchange_along(product, wanted) : exchange_across(product, wanted);
    });
  }
  if (!in_order) return one_for_each(1, [&] { return across_whole_lines(product, workers); });

  const Index pieces = along ? job.matrix.lines() : cut_strips(product, workers);
  const Portions portions(workers, pieces, cycles, bytes, job.accumulator_budget);
  auto parts = one_for_each(portions.count(), [&] { return product.empty_share(); });
  const auto cut = [&](int part, int count) {
    return along ? job.matrix.share_of_lines(part, count) : share(pieces, part, count);
  };
  portions.run(job.team, [&](int /*worker*/, int portion) {
    parts[portion].sums.clear(product.summed());
    (along ? along_lines<T> : across_strips<T>)(product, portions.span(portion, cut),
                                                parts[portion]);
  });
  return parts;
}

template <class T>
void multiply_twice(const SparseProduct<T>& product, Block images) {
  sum_partial_images(product.job.team, product.terms, sweep(product), images,
                     [&](const Tables<double>& sums, Range inner) { sums.add_to(images, inner); });
}

}  // namespace

void sparse_normal(const SparseJob& job, ConstBlock vectors, Block images) {
  job.standardization.in_float() ? multiply_twice<float>({job, vectors, nullptr}, images)
                                 : multiply_twice<double>({job, vectors, nullptr}, images);
}

void sparse_apply(const SparseJob& job, ConstBlock vectors, const Output& out) {
  job.standardization.in_float() ? sweep<float>({job, vectors, &out})
                                 : sweep<double>({job, vectors, &out});
}

}  // namespace topsvd

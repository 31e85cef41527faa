#include "sources/dense/product.hpp"

#include "linalg/blocks.hpp"
#include "sources/dense/pipeline.hpp"
#include "support/portions.hpp"

namespace topsvd {
namespace {

/// Rounding grows with the length of a running sum.
constexpr Index terms_per_flush = 768;

/// From this many vectors on, packing for `gemm` repays itself.
bool is_wide(Index vectors) { return vectors >= 13; }

double sweep_cycles(const Storage& storage, Index vectors) {
  return storage.entries * (0.5 + real(vectors) * cycles_per_fma);
}

Tiling tiling_for(const Storage& storage, Index number_bytes, Index vectors) {
  const Index inner = storage.inner();
  if (storage.along() && is_wide(vectors)) {
    return {least(storage.outer(), 192), ceil_div(inner, ceil_div(inner * number_bytes, 3072))};
  }
  if (storage.along()) {
    // The tile stays in cache between its two uses.
    const Index row_bytes = inner * number_bytes;
    const Index group = active_kernels().tile_rows;
    // Each tile reads the whole block, so a wide block needs more rows to repay that.
    const Index fewest = row_bytes > Index{256} << 10 ? 2 : std::clamp<Index>(vectors / 2, 2, 8);
    const Index groups = std::clamp<Index>((Index{128} << 10) / row_bytes / group, fewest, 32);
    return {least(storage.outer(), group * groups), inner};
  }
  if (is_wide(vectors)) return {least(storage.outer(), 3072 / number_bytes), 128};
  if (!storage.strided()) return {least(storage.outer(), 4096 / number_bytes), inner};
  // A strip is read twice, and one of a page from each line may still be in L3 the second time.
  // Otherwise long runs are best, since memory serves short ones slowly.
  const Index longest = 16384 / number_bytes;
  const bool stays = inner * 4096 <= Index{12} << 20;
  const Index run = vectors <= 8 ? longest : longest / 2;
  const Index depth = least(storage.outer(), stays ? longest / 4 : run);
  return {depth, 12 * least(stays ? 2 : 8, longest / depth)};
}

/// The two halves of a region, one for each of the fused product's kernels to fetch.
std::pair<Upcoming, Upcoming> halves(Upcoming all) {
  if (all.rows == 1) return {all.left(all.cols / 2), all.col_range({all.cols / 2, all.cols})};
  return {all.top(all.rows / 2), all.row_range({all.rows / 2, all.rows})};
}

template <class T>
class Product {
 public:
  Product(const DenseJob& job, ConstBlock vectors)
      : job_(job),
        count_(vectors.rows),
        along_(job.layout.along),
        interleaved_(along_ && is_wide(count_)),
        terms_(job.standardization, job.storage.transposed),
        stager_(job.layout, job.standardization),
        skips_zeros_(job.layout.lines.upper_triangular && along_ && stager_.in_place()),
        tiling_(tiling_for(job.storage, bytes_of<T>, count_)),
        scaled_(block_of(vectors.cols)),
        offset_dots_(terms_.prepare(vectors, by_vector(scaled_), {0, vectors.cols})),
        workers_(workers_wanted()) {}

  void apply(const Output& out) const {
    auto workspaces = one_for_each(workers_, [&] { return workspace(); });
    const Portions portions = portions_keeping(1);
    portions.run(job_.team, [&](int worker, int portion) {
      const Range span = span_of(portions, portion);
      Workspace& own = workspaces[worker];
      for (Index first = span.begin; first < span.end; first += tiling_.depth) {
        job_.team.checkpoint();
        const Range outer = span.piece(first, tiling_.depth);
        const Upcoming after = own.reader.start_of(span.piece(outer.end, tiling_.depth));
        const Strided<T> products = first_half(own, outer, after);
        terms_.complete_product(products, first, offset_dots_.data());
        out.write(first, 0, transposed(products));
      }
    });
  }

  void apply_normal(Block images) const {
    if (!job_.storage.suits_pipeline(count_) || !stager_.in_place() || skips_zeros_) {
      return apply_normal_by_tiles(images);
    }
    const Pipeline<T> pipeline(job_.layout.lines.view<T>(), scaled_, terms_, offset_dots_,
                               workers_);
    sum_portions(images, [&](int worker, Range span, PartialImages<Block>& own) {
      pipeline.add_rows(job_.team, worker, span, own);
    });
  }

 private:
  struct Workspace {
    TileReader<T> reader;
    Array<T> totals;
    Array<T> recent;  ///< Empty where the sums are short as they are.
  };

  /// add_rows(worker, some of B's rows, zeros) is to give those rows' share of the images.
  template <class AddRows>
  void sum_portions(Block images, AddRows add_rows) const {
    const Portions portions = portions_keeping(real(8 * count_ * images.cols));
    const Shares<double> sums(portions.count(), count_, images.cols);
    std::vector<PartialImages<Block>> parts;
    parts.reserve(portions.count());
    for (int portion = 0; portion < portions.count(); ++portion) {
      parts.push_back({sums[portion], Totals(count_)});
    }
    portions.run(job_.team, [&](int worker, int portion) {
      fill_zero(parts[portion].sums);
      add_rows(worker, span_of(portions, portion), parts[portion]);
    });
    sum_partial_images(job_.team, terms_, parts, images, [&](ConstBlock part, Range cols) {
      add(part.col_range(cols), images.col_range(cols));
    });
  }

  /// Each tile multiplies the vectors and then, still in cache, the result.
  void apply_normal_by_tiles(Block images) const {
    const Index tiles_per_flush = ceil_div(terms_per_flush, tiling_.depth);
    auto workspaces = one_for_each(workers_, [&] { return workspace(); });
    const Shares<T> recents(workers_, count_, images.cols);
    sum_portions(images, [&](int worker, Range span, PartialImages<Block>& own) {
      TileReader<T>& reader = workspaces[worker].reader;
      const View<T> recent = recents[worker];
      fill_zero(recent);
      for (Index first = span.begin, done = 1; first < span.end; first += tiling_.depth, ++done) {
        job_.team.checkpoint();
        const Range outer = span.piece(first, tiling_.depth);
        if (skips_zeros_) reader.restrict_to({first / 16 * 16, images.cols});
        Upcoming after = reader.start_of(span.piece(outer.end, tiling_.depth));
        if (!job_.standardization.fill.empty() && !reader.in_slices()) {
          reader.stage_ahead(outer, halves(after).first);
          after = halves(after).second;
        }
        const auto [early, late] =
            reader.in_slices() ? std::pair(reader.start_of(outer), after) : halves(after);
        const Strided<T> products = first_half(workspaces[worker], outer, early);
        terms_.prepare_transpose(products, first, offset_dots_.data(), own.offset_sums.data());
        reader.for_each_slice(outer, late, [&](View<const T> slice, Range inner, Upcoming next) {
          second_half(slice, products, recent.col_range(inner), next);
        });
        if (done % tiles_per_flush == 0 || outer.end == span.end) flush(recent, own.sums);
      }
    });
  }

  /// Room for the vectors, or their products, in the layout that the kernels take.
  Array<T> block_of(Index entries) const {
    return interleaved_ ? Array<T>(entries, count_) : Array<T>(count_, entries);
  }
  View<T> part_of(View<T> block, Range entries) const {
    return interleaved_ ? block.row_range(entries) : block.col_range(entries);
  }
  Strided<T> by_vector(View<T> block) const {
    return interleaved_ ? transposed(block) : strided(block);
  }

  Workspace workspace() const {
    const bool long_sums = job_.storage.inner() > terms_per_flush && (!along_ || interleaved_);
    return {{stager_, tiling_},
            block_of(tiling_.depth),
            long_sums ? block_of(tiling_.depth) : Array<T>()};
  }

  int workers_wanted() const {
    const Index numbers = 2 * count_ * (job_.storage.inner() + tiling_.depth) +
                          (stager_.in_place() ? 0 : tiling_.depth * tiling_.width);
    return static_cast<int>(least(job_.team.workers_for(sweep_cycles(job_.storage, count_),
                                                        real(8 * numbers), job_.accumulator_budget),
                                  ceil_div(job_.storage.outer(), 16)));
  }

  Portions portions_keeping(double bytes_each) const {
    const Index fewest_rows = along_ ? tiling_.depth : ceil_div(tiling_.depth, 4);  // Long runs.
    return {workers_, job_.storage.outer() / fewest_rows, sweep_cycles(job_.storage, count_),
            bytes_each, job_.accumulator_budget};
  }

  Range span_of(const Portions& portions, int portion) const {
    const Index rows = job_.storage.outer();
    return portions.span(portion, [&](int part, int parts) {
      if (!skips_zeros_) return share(rows, part, parts, along_ ? pipeline_rows : 16);
      const auto cut = [&](int i) {
        return std::llround(real(rows) * (1 - std::sqrt(1 - real(i) / parts)));
      };
      return Range{cut(part), cut(part + 1)};  // Equal areas.
    });
  }

  /// The vectors times a tile's transpose, one vector's products in each row.
  Strided<T> first_half(Workspace& own, Range outer, Upcoming after) const {
    const View<T> totals = part_of(own.totals, {0, outer.size()});
    const bool flushes = own.recent.rows > 0;
    const View<T> sums = flushes ? part_of(own.recent, {0, outer.size()}) : totals;
    fill_zero(totals);
    if (flushes) fill_zero(sums);
    own.reader.for_each_slice(outer, after, [&](View<const T> slice, Range inner, Upcoming next) {
      const View<const T> vectors = part_of(scaled_, inner);
      if (!is_wide(count_)) {
        (along_ ? kernels<T>().dots : kernels<T>().combine)(slice, vectors, sums, next);
      } else if (along_) {
        kernels<T>().gemm(1, strided(slice), strided(vectors), sums, next);
      } else {
        kernels<T>().gemm(1, strided(vectors), strided(slice), sums, next);
      }
      const bool due = inner.end / terms_per_flush > inner.begin / terms_per_flush;
      if (flushes && (due || inner.end == job_.storage.inner())) flush(sums, totals);
    });
    return by_vector(totals);
  }

  void second_half(View<const T> slice, Strided<T> products, View<T> out, Upcoming next) const {
    if (interleaved_) return kernels<T>().gemm(1, products, strided(slice), out, next);
    const View<const T> rows{products.data, products.rows, products.cols, products.row_stride};
    (along_ ? kernels<T>().combine : kernels<T>().dots)(slice, rows, out, next);
  }

  const DenseJob& job_;
  Index count_;
  bool along_;
  bool interleaved_;  ///< Blocks hold one vector in each column, not each row.
  ImplicitTerms terms_;
  Stager<T> stager_;
  bool skips_zeros_;
  Tiling tiling_;
  Array<T> scaled_;
  Vector offset_dots_;
  int workers_;
};

}  // namespace

void dense_apply(const DenseJob& job, ConstBlock vectors, const Output& out) {
  job.standardization.in_float() ? Product<float>(job, vectors).apply(out)
                                 : Product<double>(job, vectors).apply(out);
}

void dense_normal(const DenseJob& job, ConstBlock vectors, Block images) {
  job.standardization.in_float() ? Product<float>(job, vectors).apply_normal(images)
                                 : Product<double>(job, vectors).apply_normal(images);
}

}  // namespace topsvd

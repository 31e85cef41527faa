#include "sources/dense/product.hpp"

#include "linalg/blocks.hpp"
#include "sources/dense/call_product.hpp"
#include "sources/dense/fused_rows.hpp"
#include "sources/dense/genotypes.hpp"
#include "sources/dense/line_product.hpp"
#include "support/portions.hpp"

namespace topsvd {
namespace {

/// Rounding grows with the length of a running sum.
constexpr Index terms_per_flush = 768;

double sweep_cycles(const Storage& storage, Index vectors) {
  return storage.entries * (0.5 + real(vectors) * cycles_per_fma);
}

/// The two halves of a region, one for each of the fused product's kernels to fetch.
std::pair<Upcoming, Upcoming> cut_in_two(Upcoming all) {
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
        terms_(job.standardization, job.storage.transposed),
        stager_(job.layout, job.standardization),
        kernel_(job.standardization.kernels.for_half(count_)),
        first_(kernel_, along_),
        second_(kernel_, !along_),
        tiling_(tiling_for(job.storage, kernel_, bytes_of<T>, count_)),
        scaled_(block_of(vectors.cols, first_.interleaves_factors())),
        offset_dots_(terms_.prepare(
            vectors, VectorBlock<T>{scaled_, first_.interleaves_factors()}.by_vector(),
            {0, vectors.cols})),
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
        const Strided<T> products = first_half(own, outer, after).by_vector();
        terms_.complete_product(products, first, offset_dots_.data());
        out.write(first, 0, transposed(products));
      }
    });
  }

  /// A plan cannot see how each block of a file is stored, nor a missing code or a weight of zero.
  /// Where one of those rules out its kernel, tiles take over, since they can stage anything.
  void apply_normal(Block images) const {
    const ProductKernel named = job_.standardization.kernels.for_normal(count_);
    if constexpr (std::is_same_v<T, float>) {
      if (named == ProductKernel::packed_calls &&
          has_countable_calls(job_.layout.matrix(), job_.standardization)) {
        const CallProduct calls(job_.layout.lines, job_.standardization,
                                VectorBlock<T>{scaled_, first_.interleaves_factors()}.by_vector(),
                                terms_, offset_dots_);
        return sum_portions(
            images, [](int) {},
            [&](int, Range span, PartialImages<Block>& own) {
              calls.add_rows(job_.team, span, own);
            });
      }
    }
    if (named != ProductKernel::fused_rows || !along_ || !job_.storage.has_room_to_fuse() ||
        !stager_.suits_registers()) {
      return apply_normal_by_tiles(images);
    }
    const FusedRowsProduct<T> fused(stager_, scaled_, terms_, offset_dots_, workers_);
    const auto clear = [&](int worker) { fused.clear(worker); };
    sum_portions(images, clear, [&](int worker, Range span, PartialImages<Block>& own) {
      fused.add_rows(job_.team, worker, span, own);
    });
  }

 private:
  struct Workspace {
    TileReader<T> reader;
    Array<T> totals;
    Array<T> recent;  ///< It is empty where the sums are short anyway.
  };

  /// After clear(worker), add_rows(worker, some of B's rows, sums) is to add those rows' share of
  /// the images.
  template <class Clear, class AddRows>
  void sum_portions(Block images, Clear clear, AddRows add_rows) const {
    const Portions portions = portions_keeping(real(8 * count_ * images.cols));
    const Shares<double> sums(portions.count(), count_, images.cols);
    std::vector<PartialImages<Block>> parts;
    parts.reserve(portions.count());
    for (int portion = 0; portion < portions.count(); ++portion) {
      parts.push_back({sums[portion], Totals(count_)});
    }
    portions.run(job_.team, [&](int worker, int portion) {
      clear(worker);
      fill_zero(parts[portion].sums);
      const Range span = span_of(portions, portion);
      add_rows(worker, span, parts[portion]);
    });
    sum_partial_images(job_.team, terms_, parts, images, [&](ConstBlock part, Range cols) {
      add(part.col_range(cols), images.col_range(cols));
    });
  }

  /// Each tile multiplies the vectors, and then, while it is still in cache, its transpose
  /// multiplies the result.
  void apply_normal_by_tiles(Block images) const {
    const Index tiles_per_flush = ceil_div(terms_per_flush, tiling_.depth);
    auto workspaces = one_for_each(workers_, [&] { return workspace(); });
    const bool interleaved = second_.interleaves_sums();
    const Shares<T> recents(workers_, interleaved ? images.cols : count_,
                            interleaved ? count_ : images.cols);
    const auto clear = [&](int worker) { fill_zero(recents[worker]); };
    sum_portions(images, clear, [&](int worker, Range span, PartialImages<Block>& own) {
      TileReader<T>& reader = workspaces[worker].reader;
      const VectorBlock<T> recent{recents[worker], interleaved};
      for (Index first = span.begin, done = 1; first < span.end; first += tiling_.depth, ++done) {
        job_.team.checkpoint();
        const Range outer = span.piece(first, tiling_.depth);
        Upcoming after = reader.start_of(span.piece(outer.end, tiling_.depth));
        if (!job_.standardization.fill.empty() && !reader.in_slices()) {
          reader.stage_ahead(outer, cut_in_two(after).first);
          after = cut_in_two(after).second;
        }
        const auto [early, late] =
            reader.in_slices() ? std::pair(reader.start_of(outer), after) : cut_in_two(after);
        const VectorBlock<T> products = first_half(workspaces[worker], outer, early);
        terms_.prepare_transpose(products.by_vector(), first, offset_dots_.data(),
                                 own.offset_sums.data());
        reader.for_each_slice(outer, late, [&](View<const T> slice, Range inner, Upcoming next) {
          second_.add(slice, products.numbers, {0, outer.size()}, recent.part(inner).numbers, next);
        });
        if (done % tiles_per_flush == 0 || outer.end == span.end) recent.flush_to(own.sums);
      }
    });
  }

  /// Room for vectors of so many entries. Kernels read its padding too.
  Array<T> block_of(Index entries, bool interleaved) const {
    return interleaved ? Array<T>::zeros(entries, count_) : Array<T>(count_, entries);
  }

  Workspace workspace() const {
    const bool long_sums = job_.storage.inner() > std::max(terms_per_flush, tiling_.width) &&
                           (!along_ || kernel_ != ProductKernel::thin);
    return {{stager_, tiling_},
            block_of(tiling_.depth, first_.interleaves_sums()),
            long_sums ? block_of(tiling_.depth, first_.interleaves_sums()) : Array<T>()};
  }

  int workers_wanted() const {
    const Index numbers = 2 * count_ * (job_.storage.inner() + tiling_.depth) +
                          (stager_.in_place() ? 0 : tiling_.depth * tiling_.width);
    return static_cast<int>(least(job_.team.workers_for(sweep_cycles(job_.storage, count_),
                                                        real(8 * numbers), job_.accumulator_budget),
                                  ceil_div(job_.storage.outer(), 16)));
  }

  Portions portions_keeping(double bytes_each) const {
    // Across the lines, a portion must have enough rows to read long runs.
    const Index fewest_rows = along_ ? tiling_.depth : ceil_div(tiling_.depth, 4);
    return {workers_, job_.storage.outer() / fewest_rows, sweep_cycles(job_.storage, count_),
            bytes_each, job_.accumulator_budget};
  }

  Range span_of(const Portions& portions, int portion) const {
    const Index rows = job_.storage.outer();
    return portions.span(portion, [&](int part, int parts) {
      return share(rows, part, parts, along_ ? fused_height : 16);
    });
  }

  /// The vectors times a tile's transpose.
  VectorBlock<T> first_half(Workspace& own, Range outer, Upcoming after) const {
    const auto part_of = [&](View<T> room) {
      return VectorBlock<T>{room, first_.interleaves_sums()}.part({0, outer.size()});
    };
    const VectorBlock<T> totals = part_of(own.totals);
    const bool flushes = own.recent.rows > 0;
    const View<T> sums = flushes ? part_of(own.recent).numbers : totals.numbers;
    fill_zero(totals.numbers);
    if (flushes) fill_zero(sums);
    own.reader.for_each_slice(outer, after, [&](View<const T> slice, Range inner, Upcoming next) {
      first_.add(slice, scaled_, inner, sums, next);
      const bool due = inner.end / terms_per_flush > inner.begin / terms_per_flush;
      if (flushes && (due || inner.end == job_.storage.inner())) flush(sums, totals.numbers);
    });
    return totals;
  }

  const DenseJob& job_;
  Index count_;
  bool along_;
  ImplicitTerms terms_;
  Stager<T> stager_;
  ProductKernel kernel_;
  LineProduct<T> first_;
  LineProduct<T> second_;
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

#include "operators/dense_source.hpp"

#include <cmath>

#include "linalg/blocks.hpp"
#include "operators/implicit_terms.hpp"
#include "support/portions.hpp"

namespace topsvd {
namespace {

/// Rounding grows with the length of a running sum.
constexpr Index terms_per_flush = 768;
/// A page from each of this many lines stays in cache.
constexpr Index most_cached_lines = 64;

Traits traits_of(const RawMatrix& matrix, bool transposed) {
  const DenseLayout layout(matrix, transposed);
  const double entries = static_cast<double>(matrix.rows) * static_cast<double>(matrix.cols);
  return {.rows = matrix.rows,
          .cols = matrix.cols,
          .transposed = transposed,
          .element = matrix.element,
          .entries = entries,
          .bytes = entries * static_cast<double>(bytes_per(matrix.element)),
          .in_strips = !layout.along && layout.lines.rows > most_cached_lines};
}

double sweep_cycles(const Traits& traits, Index vectors) {
  return traits.entries * (0.5 + static_cast<double>(vectors) * cycles_per_fma);
}

RawMatrix evenly_spaced(RawMatrix matrix, Index rows, Index cols) {
  matrix.row_step *= matrix.rows / rows;
  matrix.col_step *= matrix.cols / cols;
  return matrix.part({0, rows}, {0, cols});
}

/// The two halves of a region, one for each of the fused product's kernels to fetch.
std::pair<Upcoming, Upcoming> halves(Upcoming all) {
  if (all.rows == 1) return {all.left(all.cols / 2), all.col_range({all.cols / 2, all.cols})};
  return {all.top(all.rows / 2), all.row_range({all.rows / 2, all.rows})};
}

/// out += block tile^T if `with_lines`, and out += block tile if not.
template <class T>
void multiply(bool with_lines, View<const T> tile, View<const T> block, View<T> out,
              Upcoming next) {
  (with_lines ? kernels<T>().dots : kernels<T>().combine)(tile, block, out, next);
}

template <class T, class Total>
void flush(View<T> recent, View<Total> totals) {
  add(recent, totals);
  fill_zero(recent);
}

/// The first half of every product: vectors times a tile's transpose.
template <class T>
class TileProducts {
 public:
  TileProducts(bool along, View<const T> vectors, Index depth)
      : along_(along),
        vectors_(vectors),
        totals_(vectors.rows, depth),
        recent_(vectors.cols > terms_per_flush && !along ? vectors.rows : 0, depth) {}

  View<T> of(TileReader<T>& reader, Range outer, Upcoming after) const {
    const View<T> totals = totals_.left(outer.size());
    const View<T> recent = recent_.left(outer.size());
    fill_zero(totals);
    fill_zero(recent);
    reader.for_each_slice(outer, after, [&](View<const T> slice, Range inner, Upcoming next) {
      multiply<T>(along_, slice, vectors_.col_range(inner), recent.rows > 0 ? recent : totals,
                  next);
      const bool due = inner.end / terms_per_flush > inner.begin / terms_per_flush;
      if (due || inner.end == vectors_.cols) flush(recent, totals);
    });
    return totals;
  }

 private:
  bool along_;
  View<const T> vectors_;
  Array<T> totals_;
  Array<T> recent_;  // Empty where the sums are short as they are.
};

}  // namespace

DenseSource::DenseSource(const RawMatrix& matrix, bool transposed)
    : PanelSource(traits_of(matrix, transposed)), matrix_(matrix), layout_(matrix, transposed) {}

Tiling DenseSource::tiling_for(Index number_bytes, Index vectors) const {
  const Index inner = traits_.inner();
  if (layout_.along) {
    // The tile stays in cache between its two uses.
    const Index row_bytes = inner * number_bytes;
    const Index group = active_kernels().tile_rows;
    // Each tile reads the whole block, so a wide block needs more rows to repay that.
    const Index fewest = row_bytes > Index{256} << 10 ? 2 : std::clamp<Index>(vectors / 2, 2, 8);
    const Index groups = std::clamp<Index>((Index{128} << 10) / row_bytes / group, fewest, 32);
    return {least(traits_.outer(), group * groups), inner};
  }
  if (!traits_.in_strips) return {least(traits_.outer(), 4096 / number_bytes), inner};
  // Memory serves short runs so slowly that it is quicker to read long ones twice.
  const Index longest = 16384 / number_bytes;
  const Index depth = least(traits_.outer(), vectors <= 8 ? longest : longest / 2);
  return {depth, 12 * least(8, longest / depth)};
}

int DenseSource::workers_for(const Team& team, Index vectors, Tiling tiling) const {
  const double cycles = sweep_cycles(traits_, vectors);
  const bool in_place = layout_.readable_as<float>() || layout_.readable_as<double>();
  const Index numbers =
      2 * vectors * (traits_.inner() + tiling.depth) + (in_place ? 0 : tiling.depth * tiling.width);
  return static_cast<int>(
      least(team.workers_for(cycles, static_cast<double>(8 * numbers), accumulator_budget()),
            ceil_div(traits_.outer(), 16)));
}

Vector DenseSource::typical_row() {
  const Index count = std::clamp<Index>(matrix_.rows / 64, 1, 64);
  const RawMatrix rows = evenly_spaced(matrix_, count, matrix_.cols);
  Vector typical(matrix_.cols);
  const Matrix buffer(count, least(256, matrix_.cols));
  for (Index first = 0; first < matrix_.cols; first += buffer.cols) {
    const Range cols = Range{0, matrix_.cols}.piece(first, buffer.cols);
    kernels<double>().stage(rows.part({0, count}, cols), {}, buffer);
    for (Index c = 0; c < cols.size(); ++c) {
      double drift = 0;
      for (Index i = 1; i < count; ++i) drift += buffer(i, c) - buffer(0, c);
      typical[first + c] = buffer(0, c) + drift / static_cast<double>(count);
    }
  }
  return typical;
}

Matrix DenseSource::sample(Index rows, Index cols) {
  Matrix entries(rows, cols);
  kernels<double>().stage(evenly_spaced(matrix_, rows, cols), {}, entries);
  return entries;
}

std::optional<Position> DenseSource::first_non_finite() {
  const Matrix row(1, matrix_.cols);
  for (Index i = 0; i < matrix_.rows; ++i) {
    kernels<double>().stage(matrix_.part({i, i + 1}, {0, matrix_.cols}), {}, row);
    for (Index c = 0; c < matrix_.cols; ++c) {
      if (!std::isfinite(row(0, c))) return Position{i, c};
    }
  }
  return std::nullopt;
}

Moments DenseSource::moments(Team& team, const Frame& frame) {
  const bool fits_float = (traits_.single() || traits_.eight_bit()) && frame.prescale.empty();
  return fits_float ? moments_in<float>(team, frame) : moments_in<double>(team, frame);
}

template <class T>
Moments DenseSource::moments_in(Team& team, const Frame& frame) {
  const Vector weights = weights_of(frame);
  const Vector no_shift;  // The kernels subtract it themselves, in double.
  const Index inner = traits_.inner();
  // Long lines go by in slices, so that their running sums stay in L1.
  const Index width = ceil_div(inner, ceil_div(inner, 1024));
  const Index depth = std::clamp<Index>(32768 / width / 16 * 16, 16, 256);
  const Tiling tiling = layout_.along ? Tiling{least(traits_.outer(), depth), round_up(width, 16)}
                                      : tiling_for(bytes_of<T>, 1);
  const bool columns_are_shared = !traits_.transposed;
  const Index bytes =
      tiling.depth * tiling.width * bytes_of<T> + (columns_are_shared ? 24 * inner : 0);
  const int workers =
      team.workers_for(traits_.entries, static_cast<double>(bytes), accumulator_budget());
  std::vector<Moments> parts(columns_are_shared ? workers : 1, Moments(traits_.cols));
  auto readers = one_for_each(
      workers, [&] { return TileReader<T>(layout_, frame.prescale, no_shift, tiling); });
  const auto add_moments =
      layout_.lines_are_rows ? kernels<T>().column_moments : kernels<T>().row_moments;
  team.run(workers, [&](int worker) {
    const Range span = share(traits_.outer(), worker, workers);
    Moments& sums = parts[columns_are_shared ? worker : 0];
    TileReader<T>& reader = readers[worker];
    for (Index first = span.begin; first < span.end; first += tiling.depth) {
      team.checkpoint();
      const Range outer = span.piece(first, tiling.depth);
      const Upcoming after = reader.start_of(span.piece(outer.end, tiling.depth));
      reader.for_each_slice(outer, after, [&](View<const T> slice, Range within, Upcoming next) {
        const Index row = columns_are_shared ? first : within.begin;
        const Index col = columns_are_shared ? within.begin : first;
        add_moments(slice, from_index(frame.shift, col), from_index(weights, row), sums.from(col),
                    next);
      });
    }
  });
  for (Index part = 1; part < length(parts); ++part) parts[0].merge(parts[part]);
  return std::move(parts[0]);
}

void DenseSource::normal(Team& team, const Frame& frame, ConstBlock vectors, Block images) {
  frame.single ? normal_in<float>(team, frame, vectors, images)
               : normal_in<double>(team, frame, vectors, images);
}

/// The fused product: each tile multiplies the vectors and then, still in cache, the result.
template <class T>
void DenseSource::normal_in(Team& team, const Frame& frame, ConstBlock vectors, Block images) {
  const ImplicitTerms terms(frame, traits_.transposed);
  const Array<T> scaled(vectors.rows, vectors.cols);
  const Vector pulls = terms.prepare(vectors, strided(scaled), {0, vectors.cols});
  const Tiling tiling = tiling_for(bytes_of<T>, vectors.rows);
  const Index tiles_per_flush = ceil_div(terms_per_flush, tiling.depth);
  const int workers = workers_for(team, vectors.rows, tiling);
  auto readers = one_for_each(
      workers, [&] { return TileReader<T>(layout_, frame.prescale, frame.shift, tiling); });
  const auto recents = one_for_each(workers, [&] { return Array<T>(vectors.rows, vectors.cols); });
  const auto tile_products =
      one_for_each(workers, [&] { return TileProducts<T>(layout_.along, scaled, tiling.depth); });
  const Index fewest_rows =
      layout_.along ? tiling.depth : ceil_div(tiling.depth, 4);  // Keeps runs long.
  const Portions portions(
      workers, traits_.outer() / fewest_rows, sweep_cycles(traits_, vectors.rows),
      static_cast<double>(8 * vectors.rows * vectors.cols), accumulator_budget());
  auto parts = one_for_each(portions.count(), [&] {
    return PartialImages<Matrix>{Matrix(vectors.rows, vectors.cols), Totals(vectors.rows)};
  });
  portions.run(team, [&](int worker, int portion) {
    const Range span = portions.span(
        portion, [&](int part, int count) { return share(traits_.outer(), part, count, 16); });
    TileReader<T>& reader = readers[worker];
    const View<T> recent = recents[worker];
    PartialImages<Matrix>& own = parts[portion];
    fill_zero(recent);
    fill_zero(own.sums);
    for (Index first = span.begin, done = 1; first < span.end; first += tiling.depth, ++done) {
      team.checkpoint();
      const Range outer = span.piece(first, tiling.depth);
      const Upcoming after = reader.start_of(span.piece(outer.end, tiling.depth));
      const auto [early, late] =
          reader.in_slices() ? std::pair(reader.start_of(outer), after) : halves(after);
      const View<T> products = tile_products[worker].of(reader, outer, early);
      terms.turn_around(strided(products), first, pulls.data(), own.pushes.data());
      reader.for_each_slice(outer, late, [&](View<const T> slice, Range inner, Upcoming next) {
        multiply<T>(!layout_.along, slice, products, recent.col_range(inner), next);
      });
      if (done % tiles_per_flush == 0 || outer.end == span.end) flush<T, double>(recent, own.sums);
    }
  });
  sum_partial_images(team, terms, parts, images, [&](ConstBlock sums, Range cols) {
    add(sums.col_range(cols), images.col_range(cols));
  });
}

void DenseSource::forward(Team& team, const Frame& frame, ConstBlock vectors, const Output& out) {
  frame.single ? forward_in<float>(team, frame, vectors, out)
               : forward_in<double>(team, frame, vectors, out);
}

template <class T>
void DenseSource::forward_in(Team& team, const Frame& frame, ConstBlock vectors,
                             const Output& out) {
  const ImplicitTerms terms(frame, traits_.transposed);
  const Array<T> scaled(vectors.rows, vectors.cols);
  const Vector pulls = terms.prepare(vectors, strided(scaled), {0, vectors.cols});
  const Tiling tiling = tiling_for(bytes_of<T>, vectors.rows);
  const int workers = workers_for(team, vectors.rows, tiling);
  auto readers = one_for_each(
      workers, [&] { return TileReader<T>(layout_, frame.prescale, frame.shift, tiling); });
  team.run(workers, [&](int worker) {
    const Range span = share(traits_.outer(), worker, workers, 16);
    TileReader<T>& reader = readers[worker];
    const TileProducts<T> tile_products(layout_.along, scaled, tiling.depth);
    for (Index first = span.begin; first < span.end; first += tiling.depth) {
      team.checkpoint();
      const Range outer = span.piece(first, tiling.depth);
      const View<T> products =
          tile_products.of(reader, outer, reader.start_of(span.piece(outer.end, tiling.depth)));
      terms.complete_forward(strided(products), first, pulls.data());
      out.write(first, 0, transposed(products));
    }
  });
}

void DenseSource::load(const Frame& frame, Range outer, View<float> panel) {
  load_in(frame, outer, panel);
}

void DenseSource::load(const Frame& frame, Range outer, View<double> panel) {
  load_in(frame, outer, panel);
}

template <class T>
void DenseSource::load_in(const Frame& frame, Range outer, View<T> panel) const {
  const Range inner{0, panel.cols};
  if (layout_.along) {
    stage_tile(layout_, frame.prescale, frame.shift, outer, inner, panel);
    return;
  }
  // Transposed on the stack: a buffer for each panel would fragment the workers' heaps.
  constexpr Index lines = 16;
  constexpr Index run = 256;
  constexpr Index stride = run + cache_line / bytes_of<T>;
  T buffer[lines * stride];
  for (Index i = 0; i < panel.rows; i += run) {
    for (Index c = 0; c < panel.cols; c += lines) {
      const Range rows = outer.piece(outer.begin + i, run);
      const Range cols = inner.piece(c, lines);
      const View<T> piece{buffer, cols.size(), rows.size(), stride};
      stage_tile(layout_, frame.prescale, frame.shift, rows, cols, piece);
      copy(transposed(piece), strided(panel.row_range({i, panel.rows}).col_range(cols)));
    }
  }
}

}  // namespace topsvd

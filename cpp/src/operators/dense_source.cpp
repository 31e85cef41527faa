#include "operators/dense_source.hpp"

#include <cmath>

#include "linalg/blocks.hpp"
#include "operators/implicit_terms.hpp"

namespace topsvd {
namespace {

/// Rounding grows with the length of a running sum.
constexpr Index rows_per_flush = 768;

Traits traits_of(const RawMatrix& matrix, bool transposed) {
  const double entries = static_cast<double>(matrix.rows) * static_cast<double>(matrix.cols);
  return {.rows = matrix.rows,
          .cols = matrix.cols,
          .transposed = transposed,
          .element = matrix.element,
          .entries = entries,
          .bytes = entries * static_cast<double>(bytes_per(matrix.element)),
          .in_strips = !DenseLayout(matrix, transposed).along};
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

}  // namespace

DenseSource::DenseSource(const RawMatrix& matrix, bool transposed)
    : PanelSource(traits_of(matrix, transposed)), matrix_(matrix), layout_(matrix, transposed) {}

/// How many of B's rows go in a tile, which must stay in cache between its two uses.
Index DenseSource::tile_depth(Index number_bytes, Index vectors) const {
  const Index row_bytes = traits_.inner() * number_bytes;
  if (layout_.along) {
    const Index group = active_kernels().tile_rows;
    // Each tile reads the whole block, so a wide block needs more rows to repay that.
    const Index fewest = row_bytes > Index{256} << 10 ? 2 : std::clamp<Index>(vectors / 2, 2, 8);
    return least(traits_.outer(),
                 group * std::clamp<Index>((Index{128} << 10) / row_bytes / group, fewest, 32));
  }
  // A strip needs long runs in each line to stream well, even if that takes it out to L3.
  const Index run_bytes =
      std::clamp<Index>((Index{2} << 20) / traits_.inner() / 256 * 256, 256, 4096);
  return least(traits_.outer(), run_bytes / number_bytes);
}

int DenseSource::workers_for(const Team& team, Index vectors, Index depth) const {
  const double cycles = traits_.entries * (0.5 + static_cast<double>(vectors) * cycles_per_fma);
  const Index buffered = layout_.readable_as<float>() || layout_.readable_as<double>() ? 0 : depth;
  const auto bytes = static_cast<double>(8 * traits_.inner() * (2 * vectors + buffered));
  return static_cast<int>(
      least(team.workers_for(cycles, bytes, accumulator_budget()), ceil_div(traits_.outer(), 16)));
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
  // Statistics need no second look at a tile, so whole lines will do in either orientation.
  const DenseLayout layout(matrix_, !layout_.lines_are_rows);
  const RawMatrix& lines = layout.lines;
  const Vector weights = weights_of(frame);
  const Vector no_shift;  // The kernels subtract it themselves, in double.
  const bool in_place = layout.readable_as<T>() && frame.prescale.empty();
  const DenseLayout& tiles = in_place || lines.cols <= traits_.inner() ? layout : layout_;
  const Index depth = tiles.along ? std::clamp<Index>(32768 / lines.cols / 16 * 16, 16, 256)
                                  : tile_depth(bytes_of<T>, 1);
  const Index total = tiles.along ? lines.rows : lines.cols;
  const bool columns_are_shared = tiles.along == tiles.lines_are_rows;
  const Index buffered = in_place ? 0 : depth * (tiles.along ? lines.cols : lines.rows);
  const Index bytes = buffered * bytes_of<T> + (columns_are_shared ? 24 * traits_.cols : 0);
  const int workers =
      team.workers_for(traits_.entries, static_cast<double>(bytes), accumulator_budget());
  std::vector<Moments> parts(columns_are_shared ? workers : 1, Moments(traits_.cols));
  const auto readers = one_for_each(
      workers, [&] { return TileReader<T>(tiles, frame.prescale, no_shift, least(depth, total)); });
  team.run(workers, [&](int worker) {
    const Range span = share(total, worker, workers);
    Moments& sums = parts[columns_are_shared ? worker : 0];
    for (Index first = span.begin; first < span.end; first += depth) {
      team.checkpoint();
      const View<const T> tile = readers[worker].read(span.piece(first, depth));
      const Index col = columns_are_shared ? 0 : first;
      const double* own_weights = from_index(weights, columns_are_shared ? first : 0);
      if (tiles.lines_are_rows) {
        kernels<T>().column_moments(tile, from_index(frame.shift, col), own_weights, sums.from(col),
                                    tiles.memory_of(span.piece(first + depth, depth)));
      } else {
        kernels<T>().row_moments(tile, from_index(frame.shift, col), own_weights, sums.from(col));
      }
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
  const Range inner{0, vectors.cols};
  const ImplicitTerms terms(frame, traits_.transposed);
  const Array<T> scaled(vectors.rows, vectors.cols);
  const Vector pulls = terms.prepare(vectors, strided(scaled), inner);
  const Index depth = tile_depth(bytes_of<T>, vectors.rows);
  const Index tiles_per_flush = ceil_div(rows_per_flush, depth);
  const int workers = workers_for(team, vectors.rows, depth);
  const auto readers = one_for_each(
      workers, [&] { return TileReader<T>(layout_, frame.prescale, frame.shift, depth); });
  const auto recents = one_for_each(workers, [&] { return Array<T>(vectors.rows, vectors.cols); });
  auto parts = one_for_each(workers, [&] {
    return PartialImages<Matrix>{Matrix(vectors.rows, vectors.cols), Totals(vectors.rows)};
  });
  team.run(workers, [&](int worker) {
    const Range span = share(traits_.outer(), worker, workers, 16);
    const Array<T> buffer(vectors.rows, depth);
    const View<T> recent = recents[worker];
    PartialImages<Matrix>& own = parts[worker];
    fill_zero(recent);
    fill_zero(own.sums);
    for (Index first = span.begin, done = 1; first < span.end; first += depth, ++done) {
      team.checkpoint();
      const Range outer = span.piece(first, depth);
      const View<const T> tile = readers[worker].read(outer);
      const View<T> products = buffer.left(outer.size());
      const auto [early, late] = halves(layout_.memory_of(span.piece(outer.end, depth)));
      fill_zero(products);
      multiply<T>(layout_.along, tile, scaled, products, early);
      terms.turn_around(strided(products), first, pulls.data(), own.pushes.data());
      multiply<T>(!layout_.along, tile, products, recent, late);
      if (done % tiles_per_flush == 0 || outer.end == span.end) {
        add(recent, own.sums);
        fill_zero(recent);
      }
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
  const Index depth = tile_depth(bytes_of<T>, vectors.rows);
  const int workers = workers_for(team, vectors.rows, depth);
  const auto readers = one_for_each(
      workers, [&] { return TileReader<T>(layout_, frame.prescale, frame.shift, depth); });
  team.run(workers, [&](int worker) {
    const Range span = share(traits_.outer(), worker, workers, 16);
    const Array<T> buffer(vectors.rows, depth);
    for (Index first = span.begin; first < span.end; first += depth) {
      team.checkpoint();
      const Range outer = span.piece(first, depth);
      const View<T> products = buffer.left(outer.size());
      fill_zero(products);
      multiply<T>(layout_.along, readers[worker].read(outer), scaled, products,
                  layout_.memory_of(span.piece(outer.end, depth)));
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

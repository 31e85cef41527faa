#include "sources/dense/moments.hpp"

namespace topsvd {
namespace {

constexpr Index tile_entries = 32768;
constexpr Index rows_per_sum = 512;

/// A column's sums do not depend on the side, so the sweep goes along the lines.
DenseLayout layout_by_lines(const RawMatrix& matrix) {
  return {matrix, !DenseLayout(matrix, false).lines_are_rows};
}

/// Long lines go by in slices, so that their running sums stay in L1.
Tiling moment_tiling(const DenseLayout& layout) {
  const Index inner = layout.lines.cols;
  const Index width = ceil_div(inner, ceil_div(inner, layout.lines_are_rows ? 1024 : 4096));
  const Index depth = layout.lines_are_rows
                          ? std::clamp<Index>(tile_entries / width / 16 * 16, 16, 256)
                          : std::clamp<Index>(tile_entries / width, 4, 256);
  return {least(layout.lines.rows, depth), round_up(width, 16)};
}

template <class T>
Moments moments_in(Team& team, const RawMatrix& matrix, const Standardization& standardization,
                   double budget) {
  const DenseLayout layout = layout_by_lines(matrix);
  const Tiling tiling = moment_tiling(layout);
  const bool by_rows = layout.lines_are_rows;
  const auto add_moments = by_rows ? kernels<T>().column_moments : kernels<T>().row_moments;
  const Vector weights = standardization.weights();
  // The kernels subtract the shift themselves, in double, and pass over rows of weight zero.
  const Standardization unshifted{.prescale = standardization.prescale,
                                  .missing_code = standardization.missing_code};
  const Stager<T> stager(layout, unshifted);

  // Workers that share out X's rows each need sums of their own. Otherwise they share its columns.
  const bool shares_rows = matrix.rows >= matrix.cols;
  const bool shares_lines = shares_rows == by_rows;
  const Index numbers_each = tile_entries + (shares_rows ? Moments::fields * matrix.cols : 0);
  const int workers =
      team.workers_for(real(matrix.rows) * real(matrix.cols), real(8 * numbers_each), budget);
  auto readers = one_for_each(workers, [&] { return TileReader<T>(stager, tiling); });
  std::vector<Moments> parts(shares_rows ? workers : 1);
  if (!shares_rows) parts[0] = Moments(matrix.cols);
  team.run(workers, [&](int worker) {
    Moments& sums = parts[shares_rows ? worker : 0];
    // The worker allocates its own sums, and so takes the page faults.
    if (shares_rows) sums = Moments(matrix.cols);
    const Range own =
        share(std::max(matrix.rows, matrix.cols), worker, workers, shares_lines ? 1 : 16);
    const Range lines = shares_lines ? own : Range{0, layout.lines.rows};
    TileReader<T>& reader = readers[worker];
    if (!shares_lines) reader.restrict_to(own);
    for (Index first = lines.begin; first < lines.end; first += tiling.depth) {
      team.checkpoint();
      const Range outer = lines.piece(first, tiling.depth);
      const Upcoming after = reader.start_of(lines.piece(outer.end, tiling.depth));
      reader.for_each_slice(outer, after, [&](View<const T> slice, Range inner, Upcoming next) {
        const Range rows = by_rows ? outer : inner;
        const Range cols = by_rows ? inner : outer;
        add_moments(slice, from_index(standardization.shift, cols.begin),
                    from_index(weights, rows.begin), sums.from(cols.begin, standardization), next);
        if (rows.end / rows_per_sum > rows.begin / rows_per_sum) sums.settle(cols);
      });
    }
  });

  const int mergers = team.workers_for(real(Moments::fields * matrix.cols * length(parts)));
  team.run(mergers, [&](int worker) {
    const Range cols = share(matrix.cols, worker, mergers, 8);
    for (const Moments& part : parts) part.settle(cols);
    for (Index part = 1; part < length(parts); ++part) parts[0].merge(parts[part], cols);
  });
  return std::move(parts[0]);
}

}  // namespace

Moments dense_moments(Team& team, const RawMatrix& matrix, const Standardization& standardization,
                      double budget) {
  const ElementInfo& type = info(matrix.element);
  const bool fits_float =
      (type.float_results || type.small_integer) && standardization.prescale.empty();
  return (fits_float ? moments_in<float> : moments_in<double>)(team, matrix, standardization,
                                                               budget);
}

}  // namespace topsvd

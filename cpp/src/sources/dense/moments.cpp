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

}  // namespace

template <class T>
struct DenseMoments::OwnReader {
  OwnReader(const DenseLayout& layout, const Standardization& standardization, Tiling tiling)
      : stager(layout, standardization), reader(stager, tiling) {}

  Stager<T> stager;
  TileReader<T> reader;
};

DenseMoments::DenseMoments(Team& team, const RawMatrix& matrix,
                           const Standardization& standardization, int workers, bool shares_rows)
    : team_(team),
      standardization_(standardization),
      layout_(layout_by_lines(matrix)),
      shares_rows_(shares_rows),
      weights_(standardization.weights()),
      unshifted_{.prescale = standardization.prescale,
                 .missing_code = standardization.missing_code},
      parts_(shares_rows ? workers : 1) {
  const auto type = info(matrix.element);
  const bool fits_float =
      (type.float_results || type.small_integer) && standardization.prescale.empty();
  adders_ = one_for_each(workers, [&] { return fits_float ? adder<float>() : adder<double>(); });
  if (!shares_rows) parts_[0] = Moments(columns());
}

double DenseMoments::bytes_each(Index cols, bool shares_rows) {
  return real(8 * (tile_entries + (shares_rows ? Moments::fields * cols : 0)));
}

template <class T>
DenseMoments::Adder DenseMoments::adder() const {
  const Tiling tiling = moment_tiling(layout_);
  const auto own = std::make_shared<OwnReader<T>>(layout_, unshifted_, tiling);
  return [this, tiling, own](Range lines, Range within, const Moments& sums) {
    const bool by_rows = layout_.lines_are_rows;
    const auto add_moments = by_rows ? kernels<T>().column_moments : kernels<T>().row_moments;
    TileReader<T>& reader = own->reader;
    reader.restrict_to(within);
    for (Index first = lines.begin; first < lines.end; first += tiling.depth) {
      team_.checkpoint();
      const Range outer = lines.piece(first, tiling.depth);
      const Upcoming after = reader.start_of(lines.piece(outer.end, tiling.depth));
      reader.for_each_slice(outer, after, [&](View<const T> slice, Range inner, Upcoming next) {
        const Range rows = by_rows ? outer : inner;
        const Range cols = by_rows ? inner : outer;
        add_moments(slice, from_index(standardization_.shift, cols.begin),
                    from_index(weights_, rows.begin), sums.from(cols.begin, standardization_),
                    next);
        if (rows.end / rows_per_sum > rows.begin / rows_per_sum) sums.settle(cols);
      });
    }
  };
}

void DenseMoments::add(int worker, Range share) {
  Moments& sums = parts_[shares_rows_ ? worker : 0];
  if (sums.table().cols == 0) sums = Moments(columns());  // Its worker takes the page faults.
  const bool shares_lines = shares_rows_ == layout_.lines_are_rows;
  adders_[worker](shares_lines ? share : Range{0, layout_.lines.rows},
                  shares_lines ? layout_.all_inner() : share, sums);
}

Moments DenseMoments::total() {
  std::erase_if(parts_, [](const Moments& part) { return part.table().cols == 0; });
  const int workers = team_.workers_for(real(Moments::fields * columns() * length(parts_)));
  team_.run(workers, [&](int worker) {
    const Range cols = share(columns(), worker, workers, 8);
    for (const Moments& part : parts_) part.settle(cols);
    for (Index part = 1; part < length(parts_); ++part) parts_[0].merge(parts_[part], cols);
  });
  return std::move(parts_[0]);
}

}  // namespace topsvd

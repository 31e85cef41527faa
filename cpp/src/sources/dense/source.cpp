#include "sources/dense/source.hpp"

#include <cmath>

#include "sources/dense/genotypes.hpp"
#include "sources/dense/moments.hpp"

namespace topsvd {
namespace {

/// A page from each of this many lines stays in cache.
constexpr Index most_cached_lines = 64;

Storage storage_of(const RawMatrix& matrix) {
  const DenseLayout layout(matrix, false);
  const double entries = real(matrix.rows) * real(matrix.cols);
  return {
      .rows = matrix.rows,
      .cols = matrix.cols,
      .element = matrix.element,
      .entries = entries,
      .bytes = entries * info(matrix.element).bits / 8,
      .lines_are_rows = layout.lines_are_rows,
      .slow_across = layout.lines.rows > most_cached_lines,
      .irregular = !matrix.packed() && (8 * layout.lines.col_step != info(matrix.element).bits ||
                                        matrix.swapped || matrix.mask.data != nullptr)};
}

template <class T>
PanelLoader<T> staging_loader(const DenseLayout& layout, const Standardization& standardization) {
  return [stager = Stager<T>(layout, standardization)](Range outer, View<T> panel) {
    const Range inner{0, panel.cols};
    if (stager.layout().along) return stager.stage(outer, inner, panel);
    // The lines are transposed through the stack, since a buffer for each panel would fragment the
    // workers' heaps.
    constexpr Index lines = 16;
    constexpr Index run = 256;
    constexpr Index stride = run + cache_line / bytes_of<T>;
    alignas(cache_line) T buffer[lines * stride];
    for (Index i = 0; i < panel.rows; i += run) {
      for (Index c = 0; c < panel.cols; c += lines) {
        const Range rows = outer.piece(outer.begin + i, run);
        const Range cols = inner.piece(c, lines);
        const View<T> piece{buffer, cols.size(), rows.size(), stride};
        stager.stage(rows, cols, piece);
        kernels<T>().transpose(piece, panel.row_range({i, panel.rows}).col_range(cols));
      }
    }
  };
}

void average_rows(const RawMatrix& matrix, const Standardization& standardization,
                  const std::vector<Index>& rows, Range span, Vector& mean) {
  const Matrix buffer(5, least(256, span.size()));
  double* entries = buffer.row(0);
  double* origins = buffer.row(1);  // Each column's first entry that is not missing.
  double* sums = buffer.row(2);
  double* counts = buffer.row(3);
  double* fractions = buffer.row(4);
  for (Index first = span.begin; first < span.end; first += buffer.cols) {
    const Range cols = span.piece(first, buffer.cols);
    fill_zero(buffer);
    for (const Index row : rows) {
      kernels<double>().stage(matrix.part({row, row + 1}, cols),
                              {.missing_code = standardization.missing_code}, buffer);
      for (Index c = 0; c < cols.size(); ++c) {
        if (std::isnan(entries[c])) continue;
        if (++counts[c] == 1) origins[c] = entries[c];
        sums[c] += entries[c] - origins[c];
        fractions[c] += is_whole(entries[c]) ? 0 : 1;
      }
    }
    for (Index c = 0; c < cols.size(); ++c) {
      mean[first + c] = origins[c] + sums[c] / std::max(counts[c], 1.0);
      // Whole numbers stay whole, so that they can be multiplied as integers.
      if (fractions[c] == 0) mean[first + c] = std::nearbyint(mean[first + c]);
    }
  }
}

}  // namespace

DenseSource::DenseSource(const RawMatrix& matrix)
    : PanelSource(storage_of(matrix)), matrix_(matrix) {}

Vector mean_of_some_rows(Team& team, const RawMatrix& matrix,
                         const Standardization& standardization, Index count) {
  const Index gap = matrix.rows / std::clamp<Index>(count, 1, 64);
  std::vector<Index> rows;
  for (Index i = 0; i < matrix.rows && length(rows) < 64; i += gap) {
    while (i < matrix.rows && entry_or(standardization.root_weights, i, 1) == 0) ++i;
    if (i < matrix.rows) rows.push_back(i);
  }
  Vector mean(matrix.cols);
  const int workers = team.workers_for(real(4 * length(rows) * matrix.cols));
  team.run(workers, [&](int worker) {
    average_rows(matrix, standardization, rows, share(matrix.cols, worker, workers), mean);
  });
  return mean;
}

Vector DenseSource::provisional_mean(Team& team, const Standardization& standardization) const {
  return mean_of_some_rows(team, matrix_, standardization, matrix_.rows / 64);
}

Matrix DenseSource::sample(Team& team, Index rows, Index cols, double missing_code) const {
  Matrix entries(least(rows, matrix_.rows), least(cols, matrix_.cols));
  // Where the columns are in order of size, the middle one of each group best stands for the
  // others.
  const Index gap = matrix_.cols / entries.cols;
  const RawMatrix spaced = matrix_.part({0, matrix_.rows}, {gap / 2, matrix_.cols})
                               .thinned(matrix_.rows / entries.rows, gap);
  const int workers = team.workers_for(real(4 * entries.rows * entries.cols));
  team.run(workers, [&](int worker) {
    const Range own = share(entries.rows, worker, workers);
    kernels<double>().stage(spaced.part(own, {0, entries.cols}), {.missing_code = missing_code},
                            entries.row_range(own));
  });
  return entries;
}

std::optional<Position> DenseSource::first_refused(const Standardization& standardization) const {
  const Matrix row(1, matrix_.cols);
  for (Index i = 0; i < matrix_.rows; ++i) {
    if (entry_or(standardization.root_weights, i, 1) == 0) continue;
    kernels<double>().stage(matrix_.part({i, i + 1}, {0, matrix_.cols}),
                            {.missing_code = standardization.missing_code}, row);
    for (Index c = 0; c < matrix_.cols; ++c) {
      if (is_refused(row(0, c), standardization)) return Position{i, c};
    }
  }
  return std::nullopt;
}

Moments DenseSource::moments(Team& team, const Standardization& standardization) const {
  if (has_countable_calls(matrix_, standardization)) {
    return genotype_moments(team, matrix_, standardization);
  }
  return dense_moments(team, matrix_, standardization, accumulator_budget());
}

DenseJob DenseSource::job_for(Team& team, const Standardization& standardization) const {
  return {team, layout(), storage_, standardization, accumulator_budget()};
}

void DenseSource::apply(Team& team, const Standardization& standardization, ConstBlock vectors,
                        const Output& out) const {
  dense_apply(job_for(team, standardization), vectors, out);
}

double DenseSource::apply_normal(Team& team, const Standardization& standardization,
                                 ConstBlock vectors, Block images) const {
  dense_normal(job_for(team, standardization), vectors, images);
  return 0;
}

PanelLoader<float> DenseSource::float_loader(const Standardization& standardization) const {
  return staging_loader<float>(layout(), standardization);
}

PanelLoader<double> DenseSource::double_loader(const Standardization& standardization) const {
  return staging_loader<double>(layout(), standardization);
}

}  // namespace topsvd

#include "operators/sparse_source.hpp"

#include <cmath>
#include <numeric>
#include <span>

#include "operators/sparse_sweep.hpp"
#include "support/compensated_sum.hpp"

namespace topsvd {

namespace {

/// A column's statistics: together, so that an entry touches little memory.
struct Column {
  using Two [[gnu::vector_size(16)]] = double;
  CompensatedSum<Two> sum_and_squares;
  double peak = 0;
  double count = 0;

  void add(double value, double weight) {
    sum_and_squares.add(Two{weight * value, weight * value * value});
    peak = std::max(peak, std::abs(value));
    count += weight > 0 ? 1 : 0;
  }
};

}  // namespace

SparseSource::SparseSource(Team& team, const CompressedMatrix& matrix, bool transposed)
    : PanelSource({.rows = matrix.rows,
                   .cols = matrix.cols,
                   .transposed = transposed,
                   .element = matrix.values.element,
                   .sparse = true}),
      matrix_(matrix),
      structure_(check_structure(team, matrix)) {
  traits_.entries = static_cast<double>(matrix.entries());
  traits_.bytes = traits_.entries *
                  static_cast<double>(bytes_per(traits_.element) + (matrix.indices.wide ? 8 : 4));
  traits_.reads_per_product = along() || structure_.sorted ? 1 : 2;
}

std::optional<Position> SparseSource::first_non_finite() {
  const Frame as_stored;
  ValueReader<double> reader(matrix_, structure_.sorted, as_stored);
  std::optional<Position> first;
  for (Index line = 0; line < matrix_.lines(); ++line) {
    reader.for_each_position(line, [&](Index index, double value) {
      const Position at = matrix_.position(line, index);
      if (std::isfinite(value)) return;
      if (!first || std::pair{at.row, at.col} < std::pair{first->row, first->col}) first = at;
    });
  }
  return first;
}

Moments SparseSource::moments(Team& team, const Frame& frame) {
  const Vector weights = weights_of(frame);
  const bool shared = matrix_.lines_are_rows;
  const int workers = team.workers_for(
      4 * traits_.entries, static_cast<double>(matrix_.line_length() * bytes_of<Column>),
      accumulator_budget());
  std::vector<std::vector<Column>> parts(shared ? workers : 1, std::vector<Column>(traits_.cols));
  team.run(workers, [&](int worker) {
    ValueReader<double> reader(matrix_, structure_.sorted, frame);
    std::vector<Column>& columns = parts[shared ? worker : 0];
    const Range lines = matrix_.share_of_lines(worker, workers);
    for (Index line = lines.begin; line < lines.end; ++line) {
      if (line % 64 == 0) team.checkpoint();
      if (matrix_.lines_are_rows) {
        const double weight = entry_or(weights, line, 1);
        reader.for_each_position(line,
                                 [&](Index col, double value) { columns[col].add(value, weight); });
      } else {
        reader.for_each_position(line, [&](Index row, double value) {
          columns[line].add(value, entry_or(weights, row, 1));
        });
      }
    }
  });
  Moments result(traits_.cols);
  result.gaps.assign(traits_.cols,
                     static_cast<double>(traits_.rows - std::ranges::count(weights, 0.0)));
  for (const std::vector<Column>& columns : parts) {
    for (Index c = 0; c < traits_.cols; ++c) {
      result.sums[c] += columns[c].sum_and_squares.total[0];
      result.squares[c] += columns[c].sum_and_squares.total[1];
      result.peaks[c] = std::max(result.peaks[c], columns[c].peak);
      result.gaps[c] -= columns[c].count;
    }
  }
  for (Index c = 0; c < length(frame.shift); ++c) {
    if (result.gaps[c] == 0) continue;
    const double shift = frame.shift[c];
    result.sums[c] -= result.gaps[c] * shift;
    result.squares[c] += result.gaps[c] * shift * shift;
    result.peaks[c] = std::max(result.peaks[c], std::abs(shift));
  }
  return result;
}

void SparseSource::normal(Team& team, const Frame& frame, ConstBlock vectors, Block images) {
  const SparseJob job{team, matrix_, structure_, traits_, frame, accumulator_budget()};
  sparse_normal(job, vectors, images);
}

void SparseSource::forward(Team& team, const Frame& frame, ConstBlock vectors, const Output& out) {
  const SparseJob job{team, matrix_, structure_, traits_, frame, accumulator_budget()};
  sparse_forward(job, vectors, out);
}

void SparseSource::load(const Frame& frame, Range outer, View<float> panel) {
  load_in(frame, outer, panel);
}

void SparseSource::load(const Frame& frame, Range outer, View<double> panel) {
  load_in(frame, outer, panel);
}

template <class T>
void SparseSource::load_in(const Frame& frame, Range outer, View<T> panel) {
  fill_zero(panel);
  if (!along() && !structure_.sorted) {
    const Matrix exact = Matrix::zeros(panel.rows, panel.cols);
    load_unsorted_strip(frame, outer, exact);
    copy(exact, panel);
    return;
  }
  ValueReader<T> reader(matrix_, structure_.sorted, frame);
  std::vector<T> buffer;
  const Range lines = along() ? outer : Range{0, matrix_.lines()};
  for (Index line = lines.begin; line < lines.end; ++line) {
    Range part = matrix_.line(line);
    if (!along())
      part = matrix_.before({matrix_.before(part, outer.begin).end, part.end}, outer.end);
    buffer.resize(std::max(length(buffer), part.size()));
    const T* values = reader.read(line, part, buffer.data());
    for (Index e = 0; e < part.size(); ++e) {
      const Index index = matrix_.indices[part.begin + e];
      (along() ? panel(line - outer.begin, index) : panel(index - outer.begin, line)) += values[e];
    }
  }
}

void SparseSource::load_unsorted_strip(const Frame& frame, Range outer, Block panel) {
  const auto index_of = [&](Index entry) { return matrix_.indices[entry]; };
  const auto entries_of = [&](Index line) {
    return std::span(order_).subspan(matrix_.starts[line], matrix_.line(line).size());
  };
  std::call_once(ordered_, [&] {
    require_memory(8 * traits_.entries);
    order_.resize(matrix_.entries());
    std::iota(order_.begin(), order_.end(), 0);
    for (Index line = 0; line < matrix_.lines(); ++line) {
      std::ranges::sort(entries_of(line), {}, [&](Index e) { return std::pair(index_of(e), e); });
    }
  });
  for (Index line = 0; line < matrix_.lines(); ++line) {
    const std::span<Index> entries = entries_of(line);
    Index previous = -1;
    double sum = 0;
    for (auto entry = std::ranges::lower_bound(entries, outer.begin, {}, index_of);
         entry != entries.end() && index_of(*entry) < outer.end; ++entry) {
      const Index index = index_of(*entry);
      const Index col = matrix_.position(line, index).col;
      double value = 0;
      kernels<double>().stage(matrix_.values.part({0, 1}, {*entry, *entry + 1}), {},
                              {&value, 1, 1, 1});
      sum = std::exchange(previous, index) == index ? sum + value : value;
      panel(index - outer.begin, line) =
          matrix_.stored_sum(sum) * entry_or(frame.prescale, col, 1) -
          entry_or(frame.shift, col, 0);
    }
  }
}

}  // namespace topsvd

#include "sources/sparse/source.hpp"

#include <cmath>
#include <memory>
#include <numeric>
#include <span>

#include "sources/sparse/gram.hpp"
#include "support/compensated_sum.hpp"

namespace topsvd {

namespace {

constexpr Index longest_run = 512;

/// A column's statistics: together, so that an entry touches little memory.
struct alignas(cache_line) Column {
  using Two [[gnu::vector_size(16)]] = double;
  CompensatedSum<Two> sum_and_squares;
  Two extremes = {-HUGE_VAL, -HUGE_VAL};  ///< The highest entry, and the lowest negated.
  double count = 0;
  double missing = 0;

  void add(double value, double weight) {
    if (weight == 0) return;
    ++count;
    if (std::isnan(value)) [[unlikely]] {
      missing += weight;
      return;
    }
    sum_and_squares.add(Two{weight * value, weight * value * value});
    const Two signs{value, -value};
    extremes = signs > extremes ? signs : extremes;
  }

  /// Entries of weight one that lie side by side.
  void add_run(const double* values, Index size) {
    double sum = 0;
    double squares = 0;
    double low = -extremes[1];
    double high = extremes[0];
    kernels<double>().row_moments({values, 1, size, size}, nullptr, nullptr,
                                  {&sum, &squares, &low, &high, &missing}, {});
    sum_and_squares.add(Two{sum, squares});
    extremes = Two{high, -low};
    count += real(size);
  }
};

}  // namespace

SparseSource::SparseSource(Team& team, const CompressedMatrix& matrix)
    : PanelSource({.rows = matrix.rows,
                   .cols = matrix.cols,
                   .element = matrix.values.element,
                   .sparse = true,
                   .lines_are_rows = matrix.lines_are_rows}),
      matrix_(matrix),
      structure_(check_structure(team, matrix)) {
  storage_.entries = real(matrix.entries());
  storage_.bytes =
      storage_.entries * (info(storage_.element).bits + (matrix.indices.wide ? 64 : 32)) / 8;
  storage_.two_passes_across = !structure_.sorted;
}

double SparseSource::fuller_share() const {
  Vector counts = matrix_.sampled_column_counts();
  std::ranges::sort(counts, std::greater{});
  double ranks = 0;
  for (Index c = 0; c < length(counts); ++c) ranks += real(c) * counts[c];
  return ranks / real(length(counts)) / std::max(1.0, std::reduce(counts.begin(), counts.end()));
}

std::optional<Position> SparseSource::first_refused(const Standardization& standardization) const {
  const Standardization as_stored{.missing_code = standardization.missing_code};
  ValueReader<double> reader(matrix_, structure_.sorted, as_stored);
  std::optional<Position> first;
  for (Index line = 0; line < matrix_.lines(); ++line) {
    reader.for_each_position(line, [&](Index index, double value) {
      const Position at = matrix_.position(line, index);
      const bool counts = entry_or(standardization.root_weights, at.row, 1) > 0;
      if (counts && is_refused(value, standardization) && (!first || at < *first)) first = at;
    });
  }
  return first;
}

Moments SparseSource::moments(Team& team, const Standardization& standardization) const {
  const Vector weights = standardization.weights();
  const bool shared = matrix_.lines_are_rows;
  const int workers = team.workers_for(
      4 * storage_.entries, real(matrix_.line_length() * bytes_of<Column>), accumulator_budget());
  const auto parts =
      one_for_each(shared ? workers : 1, [&] { return Array<Column>(1, storage_.cols); });
  team.run(static_cast<int>(parts.size()),
           [&](int part) { std::uninitialized_fill_n(parts[part].data, storage_.cols, Column()); });
  team.run(workers, [&](int worker) {
    ValueReader<double> reader(matrix_, structure_.sorted, standardization);
    Column* const columns = parts[shared ? worker : 0].data;
    const Range lines = matrix_.share_of_lines(worker, workers);
    for (Index line = lines.begin; line < lines.end; ++line) {
      if (line % 64 == 0) team.checkpoint();
      if (matrix_.lines_are_rows) {
        const double weight = entry_or(weights, line, 1);
        reader.for_each_position(line,
                                 [=](Index col, double value) { columns[col].add(value, weight); });
      } else if (structure_.sorted && weights.empty()) {
        double buffer[longest_run];
        const Range all = matrix_.line(line);
        for (Index first = all.begin; first < all.end; first += longest_run) {
          const Range run = all.piece(first, longest_run);
          columns[line].add_run(reader.read(line, run, buffer), run.size());
        }
      } else {
        Column own;  // It stays in registers.
        reader.for_each_position(
            line, [&](Index row, double value) { own.add(value, entry_or(weights, row, 1)); });
        columns[line] = own;
      }
    }
  });
  Moments result(storage_.cols);
  const double rows = real(storage_.rows - std::ranges::count(weights, 0.0));
  const auto merge_column = [&](Index c) {
    double zeros = rows;
    const auto include = [&](double sum, double squares, double low, double high) {
      result(Moments::sums, c) += sum;
      result(Moments::squares, c) += squares;
      result(Moments::lows, c) = std::min(result(Moments::lows, c), low);
      result(Moments::highs, c) = std::max(result(Moments::highs, c), high);
    };
    for (const Array<Column>& columns : parts) {
      const Column& part = columns(0, c);
      include(part.sum_and_squares.total[0], part.sum_and_squares.total[1], -part.extremes[1],
              part.extremes[0]);
      result(Moments::missing, c) += part.missing;
      zeros -= part.count;
    }
    result(Moments::implicit_zeros, c) = zeros;
    // With weights, a column that has implicit zeros is never shifted.
    const double zero = -standardization.shift_of(c);
    if (zeros > 0) include(zeros * zero, zeros * zero * zero, zero, zero);
  };
  const int mergers = team.workers_for(real(10 * storage_.cols * length(parts)));
  team.run(mergers, [&](int worker) {
    const Range cols = share(storage_.cols, worker, mergers, 8);
    for (Index c = cols.begin; c < cols.end; ++c) merge_column(c);
  });
  return result;
}

Matrix SparseSource::sum_panels(const GramJob& job) const {
  // One block of a stream may have unsorted columns, from which no band can be cut.
  if (job.standardization.panel != GramPanel::sparse || storage_.passes_per_product() > 1) {
    return PanelSource::sum_panels(job);
  }
  GramJob shared = job;
  shared.accumulator_budget /= 4;  // Workers lose little by sharing a large sparse panel.
  return sparse_gram(shared, matrix_, structure_);
}

SparseJob SparseSource::job_for(Team& team, const Standardization& standardization) const {
  return {team, matrix_, structure_, storage_, standardization, accumulator_budget(), *strips_};
}

void SparseSource::apply(Team& team, const Standardization& standardization, ConstBlock vectors,
                         const Output& out) const {
  sparse_apply(job_for(team, standardization), vectors, out);
}

double SparseSource::apply_normal(Team& team, const Standardization& standardization,
                                  ConstBlock vectors, Block images) const {
  sparse_normal(job_for(team, standardization), vectors, images);
  return 0;
}

template <class T>
void SparseSource::load(const Standardization& standardization, Range outer, View<T> panel) const {
  const bool along = storage_.along();
  fill_zero(panel);
  if (!along && !structure_.sorted) {
    const Matrix exact = Matrix::zeros(panel.rows, panel.cols);
    load_unsorted_strip(standardization, outer, exact);
    copy(exact, panel);
    return;
  }
  ValueReader<T> reader(matrix_, structure_.sorted, standardization);
  std::vector<T> buffer;
  const Range lines = along ? outer : Range{0, matrix_.lines()};
  for (Index line = lines.begin; line < lines.end; ++line) {
    const Range part = along ? matrix_.line(line) : matrix_.among(matrix_.line(line), outer);
    buffer.resize(std::max(length(buffer), part.size()));
    const T* values = reader.read(line, part, buffer.data());
    for (Index e = 0; e < part.size(); ++e) {
      const Index index = matrix_.indices[part.begin + e];
      (along ? panel(line - outer.begin, index) : panel(index - outer.begin, line)) += values[e];
    }
  }
}

void SparseSource::load_unsorted_strip(const Standardization& standardization, Range outer,
                                       Block panel) const {
  const auto index_of = [&](Index entry) { return matrix_.indices[entry]; };
  const auto entries_of = [&](Index line) {
    return std::span(order_->entries).subspan(matrix_.starts[line], matrix_.line(line).size());
  };
  std::call_once(order_->made, [&] {
    require_memory(8 * storage_.entries);
    order_->entries.resize(matrix_.entries());
    std::iota(order_->entries.begin(), order_->entries.end(), 0);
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
      const Position at = matrix_.position(line, index);
      double value = 0;
      kernels<double>().stage(matrix_.values.part({0, 1}, {*entry, *entry + 1}), {},
                              {&value, 1, 1, 1});
      sum = std::exchange(previous, index) == index ? sum + value : value;
      panel(index - outer.begin, line) =
          standardization.staged(matrix_.stored_sum(sum), at.row, at.col);
    }
  }
}

}  // namespace topsvd

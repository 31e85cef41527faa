// Sparse rows cost their stored entries times k. A row's scores are a sum of the components'
// columns at its stored entries, plus the scores of a row of zeros, which carry the centre.
#include <numeric>

#include "linalg/blocks.hpp"
#include "model/apply.hpp"
#include "support/portions.hpp"

namespace topsvd {
namespace {

/// A row's stored entries, with the gaps filled.
struct SparseRow {
  std::vector<Index> columns;
  Vector values;
  Index count = 0;

  explicit SparseRow(Index room) : columns(room), values(room) {}
  void append(Index column, double value) {
    columns[count] = column;
    values[count++] = value;
  }
};

/// The components' columns, each in one piece. Those that are stored so are read in place.
/// Otherwise they are copied, and for few rows only the columns in use.
class ComponentColumns {
 public:
  ComponentColumns(Team& team, const RawMatrix& components, const CompressedMatrix& rows)
      : stored_(components.transpose()) {
    if (stored_.cols == 1) stored_.col_step = info(stored_.element).bits / 8;
    if (stored_.readable_as<float>() || stored_.readable_as<double>()) return;
    for (Index e = 0; rows.entries() < rows.cols && e < rows.entries(); ++e) {
      used_.push_back(rows.indices[e]);
    }
    std::ranges::sort(used_);
    used_.erase(std::unique(used_.begin(), used_.end()), used_.end());
    whole_ = rows.entries() >= rows.cols;
    copy_ = Matrix(whole_ ? rows.cols : length(used_), stored_.cols);
    const int workers = team.workers_for(real(8 * copy_.rows * copy_.cols));
    team.run(workers, [&](int worker) {
      const Range span = share(copy_.rows, worker, workers);
      for (Index i = span.begin; i < span.end; ++i) {
        const Index c = whole_ ? i : used_[i];
        kernels<double>().stage(stored_.part({c, c + 1}, {0, stored_.cols}), {},
                                copy_.row_range({i, i + 1}));
      }
    });
    stored_ = raw_view(copy_);
  }

  bool has_all() const { return whole_; }

  /// out = row V^T. It may overwrite the row's columns.
  void multiply(SparseRow& row, double* out) const {
    for (Index e = 0; !whole_ && e < row.count; ++e) {
      row.columns[e] = std::ranges::lower_bound(used_, row.columns[e]) - used_.begin();
    }
    const auto in = [&]<class T>(View<const T> table) {
      kernels<T>().combine_rows(table, row.columns.data(), row.values.data(), row.count, out);
    };
    stored_.element == Element::float32 ? in(stored_.view<float>()) : in(stored_.view<double>());
  }

 private:
  RawMatrix stored_;
  bool whole_ = true;
  std::vector<Index> used_;
  Matrix copy_;
};

/// Calls body(a worker's own state, a row's number, its entries) for every row.
template <class MakeState, class Body>
void for_each_sparse_row(Team& team, const CompressedMatrix& rows, const Structure& structure,
                         const Model& model, double cycles, MakeState make_state, Body body) {
  const int workers = team.workers_for(cycles);
  const int parts = workers == 1 ? 1 : 16 * workers;
  const Standardization as_stored;
  Tasks tasks(workers);
  team.run(workers, [&](int worker) {
    ValueReader<double> reader(rows, structure.sorted, as_stored);
    SparseRow row(structure.longest_line);
    auto state = make_state();
    tasks.take(worker, parts, [&](Index part) {
      const Range span = rows.share_of_lines(static_cast<int>(part), parts);
      for (Index i = span.begin; i < span.end; ++i) {
        if (i % 256 == 0) team.checkpoint();
        Index count = 0;
        reader.for_each_position(i, [&](Index column, double value) {
          if (std::isnan(value) || value == model.missing_code) [[unlikely]] {
            value = model.fill.empty() ? NAN : model.fill[column];
          }
          row.columns[count] = column;
          row.values[count++] = value;
        });
        row.count = count;
        body(state, i, row);
      }
    });
  });
}

/// Applies the gains, and returns whether the scores are finite.
bool write_scores(const Model& model, Vector& scores, Index row, const Output& out) {
  for (Index j = 0; j < std::ssize(model.gains); ++j) scores[j] *= model.gains[j];
  out.write(row, 0, strided(as_row(scores)));
  return scores.empty() || std::isfinite(scores[0]);
}

Vector scores_of_zeros(Team& team, const Model& model, const ComponentColumns& columns) {
  Vector scores(model.size());
  if (std::ranges::all_of(model.centre, [](double x) { return x == 0; })) return scores;
  if (columns.has_all()) {
    SparseRow row(std::ssize(model.centre));
    for (Index c = 0; c < std::ssize(model.centre); ++c) {
      row.append(c, -(model.centre[c] + model.remainder_of(c)) / model.scale_of(c));
    }
    columns.multiply(row, scores.data());
    return scores;
  }
  const Vector zeros(model.centre.size());
  Model plain = model;
  plain.gains = {};
  plain.missing_code = NAN;
  apply_to_dense(team, raw_view(as_row(zeros)), plain, Precision::float64,
                 {{strided(as_row(scores))}});
  return scores;
}

bool write_all_scores(Team& team, const CompressedMatrix& rows, const Structure& structure,
                      const Model& model, const Output& out) {
  const ComponentColumns columns(team, model.components, rows);
  const Vector base = scores_of_zeros(team, model, columns);
  const double cycles = real(rows.entries() + 8 * rows.rows) * (4 + real(model.size()) / 2);
  std::atomic<bool> finite = true;
  // Scores are sums, so entries at one position need no merging, unless their sum could be a
  // missing code.
  const bool judged = !model.fill.empty() || !std::isnan(model.missing_code) ||
                      rows.values.element == Element::boolean;
  for_each_sparse_row(
      team, rows, {structure.sorted || !judged, structure.longest_line}, model, cycles,
      [&] { return Vector(model.size()); },
      [&](Vector& scores, Index i, SparseRow& row) {
        for (Index e = 0; !model.scale.empty() && e < row.count; ++e) {
          row.values[e] /= model.scale[row.columns[e]];
        }
        columns.multiply(row, scores.data());
        for (Index j = 0; j < length(scores); ++j) scores[j] += base[j];
        if (!write_scores(model, scores, i, out)) finite = false;
      });
  return finite;
}

/// With b a centred row in the units wanted, t its scores and P the components in those units,
///
///     ||b - t P||^2 = ||b||^2 - 2 t . (P b) + t (P P^T) t,
///
/// and each term needs only the stored entries. The difference cancels where the model explains
/// most of a large column, so the few columns that can do that are kept out, and subtracted
/// directly.
class SparseDistances {
 public:
  SparseDistances(Team& team, const CompressedMatrix& rows, const Model& model, bool in_own_units)
      : model_(model),
        in_own_units_(in_own_units),
        table_(rows.cols, model.size()),
        place_(rows.cols, -1) {
    kernels<double>().stage(model.components.transpose(), {}, table_);
    std::vector<Index> counts(rows.cols);
    for (Index e = 0; e < rows.entries(); ++e) ++counts[rows.indices[e]];
    SparseRow centres(rows.cols);
    const Matrix patterns = Matrix::zeros(rows.cols, model.size());
    for (Index c = 0; c < rows.cols; ++c) {
      // At most 4 k columns pass the second test.
      if (2 * counts[c] > rows.rows || dot(table_.row(c), table_.row(c), table_.cols) > 0.25) {
        place_[c] = length(direct_);
        direct_.push_back(c);
        continue;
      }
      centres.append(c, -model.centre_of(c));
      centre_squares_ += std::pow(model.centre_of(c) * factor(c), 2);
      has_centre_ |= model.centre_of(c) != 0;
      for (Index j = 0; j < table_.cols; ++j) patterns(c, j) = table_(c, j) * unit(c);
    }
    products_ = Matrix(model.size(), model.size());
    multiply(team, transposed<double>(patterns), strided<double>(patterns), products_);
    State of_zeros = state(rows.cols);
    multiply_both(centres, of_zeros);
    zero_scores_ = of_zeros.scores;
    zero_along_ = of_zeros.along;
  }

  struct State {
    Vector scores;
    Vector along;  ///< The product P b.
    Vector images;
    Vector direct;  ///< The centred entries in the columns that are kept out.
    Vector weights;
  };
  State state(Index longest_row) const {
    const Vector each(model_.size());
    return {each, each, each, Vector(direct_.size()), Vector(longest_row)};
  }

  /// Leaves the scores in `own`. Returns NaN where the difference has cancelled or left its range.
  double measure(SparseRow& row, State& own) const {
    const Index k = model_.size();
    for (Index h = 0; h < length(direct_); ++h) own.direct[h] = -model_.centre_of(direct_[h]);
    double squares = centre_squares_;
    double sizes = centre_squares_;
    const Index stored = std::exchange(row.count, 0);
    for (Index e = 0; e < stored; ++e) {
      const Index c = row.columns[e];
      if (place_[c] >= 0) {
        own.direct[place_[c]] += row.values[e];
        continue;
      }
      const double entry = row.values[e] * factor(c);
      squares += entry * (entry - 2 * model_.centre_of(c) * factor(c));
      sizes += entry * entry;
      row.append(c, row.values[e]);
    }
    multiply_both(row, own);
    for (Index j = 0; j < k; ++j) {
      own.scores[j] += zero_scores_[j];
      own.along[j] += zero_along_[j];
    }
    for (Index h = 0; h < length(direct_); ++h) {
      const double entry = own.direct[h] / model_.scale_of(direct_[h]);
      for (Index j = 0; j < k; ++j) own.scores[j] += entry * table_(direct_[h], j);
    }
    fill_zero(as_row(own.images));
    kernels<double>().dots(products_, as_row(own.scores), as_row(own.images), {});
    const double explained = dot(own.images.data(), own.scores.data(), k);
    squares += explained - 2 * dot(own.along.data(), own.scores.data(), k);
    for (Index h = 0; h < length(direct_); ++h) {
      const Index c = direct_[h];
      squares += std::pow(
          own.direct[h] * factor(c) - dot(table_.row(c), own.scores.data(), k) * unit(c), 2);
    }
    const bool is_zero =
        stored == 0 && !has_centre_ && std::ranges::count(own.direct, 0.0) == length(direct_);
    const bool holds = squares > std::max(1e-7 * (sizes + explained), 1e-280) && squares < 1e280;
    return is_zero ? 0 : holds ? std::sqrt(squares) : NAN;
  }

 private:
  /// What turns a centred entry, and a standardized one, into the units wanted.
  double factor(Index c) const { return in_own_units_ ? 1 : 1 / model_.scale_of(c); }
  double unit(Index c) const { return in_own_units_ ? model_.unit_of(c) : 1; }

  void multiply_both(const SparseRow& row, State& own) const {
    const auto multiply_by = [&](auto weight_of, Vector& out) {
      for (Index e = 0; e < row.count; ++e)
        own.weights[e] = row.values[e] * weight_of(row.columns[e]);
      kernels<double>().combine_rows(table_, row.columns.data(), own.weights.data(), row.count,
                                     out.data());
    };
    multiply_by([&](Index c) { return 1 / model_.scale_of(c); }, own.scores);
    own.along = own.scores;
    if (in_own_units_ && !model_.scale.empty())
      multiply_by([&](Index c) { return unit(c); }, own.along);
  }

  const Model& model_;
  bool in_own_units_;
  Matrix table_;               ///< V^T
  std::vector<Index> direct_;  ///< The columns that are kept out.
  std::vector<Index> place_;   ///< Each column's place among those, or -1.
  Matrix products_;            ///< P P^T. This and the next four members leave out those columns.
  Vector zero_scores_;
  Vector zero_along_;
  double centre_squares_ = 0;
  bool has_centre_ = false;
};

/// Finds the results of each row whose distance is NaN, at the cost of a dense row.
bool measure_as_dense(Team& team, const CompressedMatrix& rows, const Structure& structure,
                      const Model& model, const RowResults& results) {
  std::vector<Index> left;
  for (Index i = 0; i < rows.rows; ++i) {
    if (std::isnan(results.distances[i])) left.push_back(i);
  }
  const Index most = std::clamp<Index>((Index{1} << 20) / rows.cols, 1, 256);
  const Standardization as_stored;
  ValueReader<double> reader(rows, structure.sorted, as_stored);
  bool finite = true;
  for (Index first = 0; first < length(left) && finite; first += most) {
    const Matrix panel = Matrix::zeros(least(most, length(left) - first), rows.cols);
    for (Index i = 0; i < panel.rows; ++i) {
      reader.for_each_position(left[first + i],
                               [&](Index c, double value) { panel(i, c) = value; });
    }
    const Matrix scores(panel.rows, model.size());
    Vector distances(panel.rows);
    finite = apply_to_dense(team, raw_view(panel), model, Precision::float64,
                            {{strided<double>(scores)}, distances.data(), results.in_own_units});
    for (Index i = 0; i < panel.rows; ++i) {
      results.scores.write(left[first + i], 0, strided(scores.row_range({i, i + 1})));
      results.distances[left[first + i]] = distances[i];
    }
  }
  return finite;
}

}  // namespace

bool apply_to_sparse(Team& team, const CompressedMatrix& rows, const Model& model,
                     const RowResults& results) {
  const Structure structure = check_structure(team, rows);
  if (results.distances == nullptr)
    return write_all_scores(team, rows, structure, model, results.scores);
  std::fill_n(results.distances, rows.rows, NAN);
  // P P^T costs as much as k / 2 dense rows.
  if (2 * rows.rows > model.size()) {
    const SparseDistances distances(team, rows, model, results.in_own_units);
    const double cycles =
        real(rows.entries() + rows.rows * (8 + model.size())) * (8 + real(model.size()) / 2);
    for_each_sparse_row(
        team, rows, structure, model, cycles,
        [&] { return distances.state(structure.longest_line); },
        [&](SparseDistances::State& own, Index i, SparseRow& row) {
          results.distances[i] = distances.measure(row, own);
          write_scores(model, own.scores, i, results.scores);
        });
  }
  return measure_as_dense(team, rows, structure, model, results);
}

}  // namespace topsvd

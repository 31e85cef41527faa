#include "operator/project.hpp"

#include <limits>

namespace topsvd {
namespace {

const double* data_or_null(std::span<const double> values) {
  return values.empty() ? nullptr : values.data();
}

template <class T>
bool first_scores_are_finite(Team& team, Strided<T> scores) {
  const int workers = team.workers_for(real(scores.rows * least(scores.cols, 8)));
  std::atomic<bool> finite = true;
  team.run(workers, [&](int worker) {
    const Range span = share(scores.rows, worker, workers);
    int faults = 0;
    for (Index i = span.begin; i < span.end; ++i) {
      faults |= !(std::abs(scores(i, 0)) <= std::numeric_limits<T>::max());
    }
    if (faults != 0) finite = false;
  });
  return finite;
}

/// The rows that multiply x - centre, and the largest magnitude among their entries.
std::pair<Matrix, double> directions_of(const Model& model) {
  Matrix directions(model.components.rows, model.components.cols);
  kernels<double>().stage(model.components, {}, directions);
  double peak = 0;
  for (Index i = 0; i < directions.rows; ++i) {
    double* row = directions.row(i);
    for (Index c = 0; c < std::ssize(model.scale); ++c) row[c] /= model.scale[c];
    for (Index c = 0; !model.gains.empty() && c < directions.cols; ++c) row[c] *= model.gains[i];
    for (Index c = 0; c < directions.cols; c += 1) peak = std::max(peak, std::abs(row[c]));
  }
  return {std::move(directions), peak};
}

/// Dense rows are centred before they are multiplied. Others cannot be, so they take double.
Standardization centring_for(const Storage& storage, const Model& model, bool in_float) {
  const bool dense = !storage.sparse && !storage.matrix_free;
  Standardization result{.fill = {model.fill.begin(), model.fill.end()},
                         .offset = {model.centre.begin(), model.centre.end()},
                         .precision = dense && in_float ? Precision::float32 : Precision::float64,
                         .missing_code = model.missing_code,
                         .allows_missing = !model.fill.empty()};
  if (dense) result.shift = result.offset;
  for (Index c = 0; c < length(result.shift); ++c) {
    if (result.in_float()) result.shift[c] = static_cast<float>(result.shift[c]);
    result.offset[c] -= result.shift[c];
    if (result.allows_missing) result.fill[c] -= result.shift[c];
  }
  for (Index c = 0; c < std::ssize(model.centre_remainder); ++c) {
    result.offset[c] += model.centre_remainder[c];
    if (result.allows_missing) result.fill[c] += model.centre_remainder[c];
  }
  const auto is_zero = [](double x) { return x == 0; };
  if (std::ranges::all_of(result.offset, is_zero)) result.offset.clear();
  return result;
}

template <class T>
bool project_few_rows(const RawMatrix& rows, const Model& model, Strided<T> out) {
  const DenseLayout layout(model.components, false);
  if (!layout.lines_are_rows || !layout.lines.readable_as<T>()) return false;
  const View<const T> components = layout.lines.view<T>().left(rows.cols);
  const Matrix centred(rows.rows, rows.cols);
  kernels<double>().stage(
      rows, {.shift = data_or_null(model.centre), .missing_code = model.missing_code}, centred);
  for (Index i = 0; !model.scale.empty() && i < rows.rows; ++i) {
    for (Index c = 0; c < rows.cols; ++c) centred(i, c) /= model.scale[c];
  }
  const View<T> scores{out.data, out.rows, out.cols, out.row_stride};
  fill_zero(scores);
  if constexpr (std::is_same_v<T, double>) {
    kernels<T>().dots(components, centred, scores, {});
  } else {
    kernels<T>().dots(components, Array<T>::copy_of(centred), scores, {});
  }
  bool finite = true;
  for (Index i = 0; i < scores.rows; ++i) {
    for (Index j = 0; j < scores.cols; ++j) {
      if (!model.gains.empty()) scores(i, j) = static_cast<T>(scores(i, j) * model.gains[j]);
      finite &= std::isfinite(scores(i, j));
    }
  }
  return finite;
}

}  // namespace

void project(Team& team, const Source& source, const Model& model, const Output& out,
             Index first_row) {
  const auto [directions, peak] = directions_of(model);
  const bool in_float = out.doubles.data == nullptr;
  const Standardization centring =
      centring_for(source.storage(), model, in_float && peak > 1e-15 && peak < 1e15);
  if (directions.rows > 0) {
    source.apply(team, centring, directions, out);
    // A refused entry spoils all of its row's scores, so only then are the rows searched.
    if (in_float ? first_scores_are_finite(team, out.floats)
                 : first_scores_are_finite(team, out.doubles))
      return;
  }
  if (source.entries() == nullptr) return;
  if (const auto at = source.entries()->first_refused(centring)) {
    throw RefusedEntry({first_row + at->row, at->col}, centring);
  }
}

bool project_few_rows(const RawMatrix& rows, const Model& model, const Output& out) {
  constexpr Index most_rows = 16;
  if (rows.rows > most_rows || model.components.rows == 0 || !model.centre_remainder.empty()) {
    return false;
  }
  return out.doubles.data != nullptr ? project_few_rows(rows, model, out.doubles)
                                     : project_few_rows(rows, model, out.floats);
}

}  // namespace topsvd

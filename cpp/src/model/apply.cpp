#include "model/apply.hpp"

namespace topsvd {
namespace {

/// Whether float products keep clear of both ends of their range, for rows that fit the model.
bool suits_float(const Model& model) {
  const auto is_modest = [](double x) { return x > 1e-15 && x < 1e15; };
  return std::ranges::all_of(model.gains, [&](double x) { return x == 0 || is_modest(x); }) &&
         std::ranges::all_of(model.scale, [&](double x) { return std::isinf(x) || is_modest(x); });
}

void throw_if_refused(const Source& source, const Model& model, Index first_row) {
  const Standardization rules{.missing_code = model.missing_code,
                              .allows_missing = !model.fill.empty()};
  if (const auto at = source.entries()->first_refused(rules)) {
    throw RefusedEntry({first_row + at->row, at->col}, rules);
  }
}

/// Products read stored columns as they lie, with no transposing, but first prepare every
/// component. That takes about as long as scoring a few dozen rows.
bool suits_products(const RawMatrix& rows, const Model& model, const RowResults& results) {
  constexpr Index fewest_rows = 256;
  return !DenseLayout(rows, false).along && rows.rows >= fewest_rows && model.size() > 0 &&
         results.distances == nullptr && suits_float(model);
}

bool has_finite_first_column(const Output& scores, Index rows) {
  for (Index i = 0; i < rows; ++i) {
    const bool in_double = scores.doubles.data != nullptr;
    if (!std::isfinite(in_double ? scores.doubles(i, 0) : scores.floats(i, 0))) return false;
  }
  return true;
}

}  // namespace

void apply_by_products(Team& team, const Source& source, const Model& model, const Output& scores,
                       Precision precision) {
  if (model.size() == 0) return;
  const Matrix directions(model.size(), model.components.cols);
  kernels<double>().stage(model.components, {}, directions);
  for (Index i = 0; i < directions.rows; ++i) {
    for (Index c = 0; c < directions.cols; ++c) {
      directions(i, c) = directions(i, c) / model.scale_of(c) * model.gain_of(i);
    }
  }
  Standardization centring{.fill = {model.fill.begin(), model.fill.end()},
                           .offset = {model.centre.begin(), model.centre.end()},
                           .missing_code = model.missing_code,
                           .allows_missing = !model.fill.empty()};
  centring.precision = precision;
  // Dense entries are centred before they are multiplied, so that a large mean costs no digits.
  const bool shifts = !source.storage().sparse && !source.storage().matrix_free;
  if (shifts) centring.shift = centring.offset;
  for (Index c = 0; c < length(centring.offset); ++c) {
    if (shifts && centring.in_float()) centring.shift[c] = static_cast<float>(centring.shift[c]);
    const auto shifted = [&](double x) { return x - centring.shift_of(c) + model.remainder_of(c); };
    centring.offset[c] = shifted(centring.offset[c]);
    if (!centring.fill.empty()) centring.fill[c] = shifted(centring.fill[c]);
  }
  source.apply(team, centring, directions, scores);
}

void apply_model(Team& team, const StoredMatrix& rows, const Model& model,
                 const RowResults& results, Index first_row) {
  const auto* dense = std::get_if<RawMatrix>(&rows);
  const bool in_float =
      dense != nullptr && results.scores.doubles.data == nullptr && suits_float(model);
  bool finite = false;
  const Precision precision = in_float ? Precision::float32 : Precision::float64;
  if (dense != nullptr && suits_products(*dense, model, results)) {
    apply_by_products(team, DenseSource(*dense), model, results.scores, precision);
    finite = has_finite_first_column(results.scores, dense->rows);
  } else if (dense != nullptr) {
    finite = apply_to_dense(team, *dense, model, precision, results);
  } else if (const auto& sparse = std::get<CompressedMatrix>(rows); sparse.lines_are_rows) {
    finite = apply_to_sparse(team, sparse, model, results);
  } else if (results.distances == nullptr) {
    apply_by_products(team, SparseSource(team, sparse), model, results.scores);
    finite = model.size() > 0 && has_finite_first_column(results.scores, sparse.rows);
  } else {
    throw std::logic_error("distances need a sparse matrix by rows");
  }
  if (finite && model.size() > 0) return;
  throw_if_refused(*open_source(team, rows), model, first_row);
  // The entries are finite, so a float has overflowed on the way.
  if (!finite && in_float) apply_to_dense(team, *dense, model, Precision::float64, results);
}

}  // namespace topsvd

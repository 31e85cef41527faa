#include "sources/residual.hpp"

#include "linalg/blocks.hpp"

namespace topsvd {

ResidualSource::ResidualSource(Team& team, const StoredMatrix& matrix, Regression regression)
    : PanelSource(Storage()), regression_(std::make_shared<Regression>(std::move(regression))) {
  const auto stored = open_source(team, matrix);
  for (const bool transposed : {false, true}) {
    const std::shared_ptr<const Source> side = stored->oriented(transposed);
    sides_[transposed ? 1 : 0] = std::static_pointer_cast<const PanelSource>(side);
  }
  storage_ = stored->storage();
  storage_.element = storage_.float_results() ? Element::float32 : Element::float64;
  storage_.unfused = true;
  storage_.subtracted_ratio = regression_->subtracted_ratio;
}

Vector ResidualSource::column_factors(const Standardization& standardization) const {
  Vector factors = regression_->gains;
  for (Index c = 0; c < storage_.cols; ++c) {
    factors[c] *= entry_or(standardization.prescale, c, 1) * entry_or(standardization.factor, c, 1);
  }
  return factors;
}

Matrix ResidualSource::product(Team& team, const Vector& factors, bool transposed,
                               ConstBlock vectors) const {
  const Regression& terms = *regression_;
  const Matrix scaled_vectors = transposed ? Matrix() : Matrix::copy_of(vectors);
  scale_columns(scaled_vectors, factors);
  const ConstBlock given = transposed ? vectors : ConstBlock(scaled_vectors);
  Matrix result(vectors.rows, transposed ? storage_.cols : storage_.rows);
  sides_[transposed ? 1 : 0]->apply(team, terms.entries, given,
                                    {topsvd::transposed<double>(result)});
  const Matrix amounts = inner_products(team, given, transposed ? terms.left : terms.right);
  add_combinations(team, scaled(amounts, -1), transposed ? terms.right : terms.left, result);
  if (transposed) scale_columns(result, factors);
  return result;
}

void ResidualSource::apply(Team& team, const Standardization& standardization, ConstBlock vectors,
                           const Output& out) const {
  const Vector factors = column_factors(standardization);
  out.write(0, 0, transposed<double>(product(team, factors, storage_.transposed, vectors)));
}

/// The correction is taken off between the two halves. Taking it off X^T X would square its share
/// of the rounding error.
double ResidualSource::apply_normal(Team& team, const Standardization& standardization,
                                    ConstBlock vectors, Block images) const {
  const Vector factors = column_factors(standardization);
  const Matrix half = product(team, factors, storage_.transposed, vectors);
  copy(product(team, factors, !storage_.transposed, half), images);
  return 0;
}

Moments ResidualSource::moments(Team& /*team*/, const Standardization& standardization) const {
  Moments result(storage_.cols);
  for (Index c = 0; c < storage_.cols; ++c) {
    const double length = regression_->lengths[c] * entry_or(standardization.prescale, c, 1);
    result(Moments::squares, c) = length * length;
    result(Moments::highs, c) = length;  // No entry can be larger than its column's length.
    result(Moments::lows, c) = -length;
  }
  return result;
}

PanelLoader<double> ResidualSource::double_loader(const Standardization& standardization) const {
  const Regression& terms = *regression_;
  const bool across = storage_.transposed;
  return [&terms, across, gains = column_factors({.prescale = standardization.prescale}),
          load = sides_[across ? 1 : 0]->double_loader(terms.entries)](Range outer, Block panel) {
    load(outer, panel);
    const ConstBlock own = (across ? terms.right : terms.left).col_range(outer);
    Team alone(1);
    add_combinations(alone, scaled(transpose_of(own), -1), across ? terms.left : terms.right,
                     panel);
    if (!across) return scale_columns(panel, gains);
    for (Index i = 0; i < panel.rows; ++i) scale_row(panel, i, gains[outer.begin + i]);
  };
}

PanelLoader<float> ResidualSource::float_loader(const Standardization& standardization) const {
  return [load = double_loader(standardization)](Range outer, View<float> panel) {
    const Matrix exact(panel.rows, panel.cols);
    load(outer, exact);
    copy(exact, panel);
  };
}

}  // namespace topsvd

#include "eigen/rayleigh_ritz.hpp"

#include <cmath>

#include "accuracy/hidden_values.hpp"
#include "accuracy/rounding_model.hpp"

namespace topsvd {

void fill_start(const EigenProblem& problem, ConstBlock guesses, Block block) {
  const Index count = least(guesses.rows, block.rows);
  copy(problem.team, guesses.top(count), block);
  problem.random.fill(problem.team, block.row_range({count, block.rows}));
  extend_basis(problem.team, problem.random, problem.locked, block);
}

void apply_deflated(const EigenProblem& problem, ConstBlock vectors, Block images) {
  problem.matrix.apply(vectors, images);
  if (problem.locked.rows == 0) return;
  for (int round = 0; round < 2; ++round) project_out(problem.team, problem.locked, images);
}

Spectrum projected_eigenpairs(Team& team, ConstBlock projected, const Vector& squared_norms,
                              Index count) {
  const Matrix lower = Matrix::copy_of(projected);
  for (Index i = 0; i < lower.rows; ++i) {
    for (Index j = 0; j < i; ++j) {
      if (squared_norms[j] < squared_norms[i]) lower(i, j) = projected(j, i);
    }
  }
  return top_eigenpairs(team, lower, count);
}

Vector combined_norms(ConstBlock coefficients, const Vector& squared_norms) {
  Vector norms(coefficients.rows);
  for (Index i = 0; i < coefficients.rows; ++i) {
    double sum = 0;
    for (Index j = 0; j < coefficients.cols; ++j) {
      sum += coefficients(i, j) * coefficients(i, j) * squared_norms[j];
    }
    norms[i] = std::sqrt(sum);
  }
  return norms;
}

RitzPairs rayleigh_ritz(Team& team, Block vectors, Block images, Matrix* rotation) {
  const Matrix projected = inner_products(team, images, vectors);
  Vector squared_norms(vectors.rows);
  for (Index i = 0; i < vectors.rows; ++i) squared_norms[i] = std::abs(projected(i, i));
  Spectrum spectrum = projected_eigenpairs(team, projected, squared_norms, vectors.rows);
  recombine(team, spectrum.vectors, vectors);
  recombine(team, spectrum.vectors, images);

  // The part of a residual that lies within the span is only rounding error, which the rule counts
  // separately.
  const Matrix outside = Matrix::copy_of(images);
  project_out(team, vectors, outside);
  RitzPairs pairs{.values = std::move(spectrum.values),
                  .residuals = Vector(vectors.rows),
                  .product_norms = combined_norms(spectrum.vectors, squared_norms)};
  for (Index i = 0; i < vectors.rows; ++i) pairs.residuals[i] = norm(outside, i);
  if (rotation != nullptr) *rotation = std::move(spectrum.vectors);
  return pairs;
}

double settling_ratio(const StoppingRule& rule, const RitzPairs& pairs, Range cluster,
                      double tolerance, double band) {
  const double spread = pairs.values[cluster.begin] - pairs.values[cluster.end - 1];
  double worst = 0;
  for (Index i = cluster.begin; i < cluster.end; ++i) {
    if (pairs.residuals[i] <= band * rule.rounding(pairs, i)) continue;
    worst = std::max(worst, pairs.residuals[i] / settled_residual(spread, tolerance));
  }
  return worst;
}

bool StallWatch::stalled(const EigenProblem& problem, const RitzPairs& pairs,
                         const Vector& tolerances) {
  for (Index i = 0; i < problem.k; ++i) {
    const double band = rounding_band * problem.rule.rounding(pairs, i);
    if (pairs.residuals[i] > std::max(tolerances[i], band)) return false;
  }
  const double ratio = residual_ratio(pairs, tolerances, problem.k);
  if (best_ == 0 || ratio < 0.9 * best_) {
    best_ = ratio;
    idle_ = 0;
  }
  return ratio > 1 && ++idle_ > patience_;
}

}  // namespace topsvd

#include "solvers/search.hpp"

#include <cmath>

namespace topsvd {

void fill_start(const Search& search, Block block) {
  const Index guesses = least(search.start.rows, block.rows);
  copy(search.start.top(guesses), block);
  search.random.fill(block.row_range({guesses, block.rows}));
  extend_basis(search.team, search.random, search.locked, block);
}

Index first_witness(ConstBlock overlaps, Index k) {
  double from_probes = 0;  // Summed, since equal values can share a guess among them.
  for (Index i = k; i < overlaps.rows; ++i) {
    from_probes += 1 - std::pow(norm(overlaps, i), 2);
    if (from_probes > 0.5) return i;
  }
  return overlaps.rows;
}

void apply_deflated(const Search& search, ConstBlock vectors, Block images) {
  search.products.apply(vectors, images);
  if (search.locked.rows == 0) return;
  for (int round = 0; round < 2; ++round) project_out(search.team, search.locked, images);
}

Spectrum projected_eigenpairs(ConstBlock projected, const Vector& squared_reaches, Index count) {
  const Matrix lower = Matrix::copy_of(projected);
  for (Index i = 0; i < lower.rows; ++i) {
    for (Index j = 0; j < i; ++j) {
      if (squared_reaches[j] < squared_reaches[i]) lower(i, j) = projected(j, i);
    }
  }
  return top_eigenpairs(lower, count);
}

Vector combined_reach(ConstBlock coefficients, const Vector& squared_reaches) {
  Vector reach(coefficients.rows);
  for (Index i = 0; i < coefficients.rows; ++i) {
    double sum = 0;
    for (Index j = 0; j < coefficients.cols; ++j) {
      sum += coefficients(i, j) * coefficients(i, j) * squared_reaches[j];
    }
    reach[i] = std::sqrt(sum);
  }
  return reach;
}

Ritz rayleigh_ritz(Team& team, Block vectors, Block images, Matrix* rotation) {
  const Matrix projected = inner_products(team, images, vectors);
  Vector squared_reaches(vectors.rows);
  for (Index i = 0; i < vectors.rows; ++i) squared_reaches[i] = std::abs(projected(i, i));
  Spectrum spectrum = projected_eigenpairs(projected, squared_reaches, vectors.rows);
  recombine(team, spectrum.vectors, vectors);
  recombine(team, spectrum.vectors, images);

  // What lies within the span is only noise, which the target counts by itself.
  const Matrix outside = Matrix::copy_of(images);
  project_out(team, vectors, outside);
  Ritz ritz{.values = std::move(spectrum.values),
            .residuals = Vector(vectors.rows),
            .reach = combined_reach(spectrum.vectors, squared_reaches)};
  for (Index i = 0; i < vectors.rows; ++i) ritz.residuals[i] = norm(outside, i);
  if (rotation != nullptr) *rotation = std::move(spectrum.vectors);
  return ritz;
}

}  // namespace topsvd

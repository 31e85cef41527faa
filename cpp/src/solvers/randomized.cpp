// Randomized subspace iteration (Halko, Martinsson and Tropp, 2011), with Chebyshev acceleration.
#include <cmath>

#include "solvers/search.hpp"

namespace topsvd {
namespace {

/// Steps to wait before concluding that the block ends inside a flat stretch of the spectrum.
constexpr Index steps_before_widening = 24;

/// X' = (G - c) X - c^2/4 X_previous, which damps [0, 2c] as fast as any polynomial can. Whatever
/// recombines X must recombine X_previous too.
void chebyshev_step(const Search& search, double c, Matrix& vectors, Matrix& images,
                    Matrix& previous) {
  for (Index i = 0; i < images.rows; ++i) {
    for (Index j = 0; j < images.cols; ++j) {
      images(i, j) -= c * vectors(i, j) + (previous.rows > 0 ? c * c / 4 * previous(i, j) : 0);
    }
  }
  const Matrix lower = extend_basis(search.team, search.random, search.locked, images).within;
  bool invertible = c > 0;
  for (Index i = 0; i < lower.rows; ++i) invertible &= lower(i, i) > c / 100;
  previous = invertible ? combinations(search.team, invert_lower(lower), vectors) : Matrix();
  std::swap(vectors, images);
}

Matrix widened(const Search& search, ConstBlock vectors) {
  Matrix wider(least(round_up(3 * vectors.rows / 2, 4), search.room()), vectors.cols);
  Search resumed = search;
  resumed.start = vectors;
  fill_start(resumed, wider);
  return wider;
}

}  // namespace

Index randomized_width(Index k, std::optional<Index> oversamples) {
  return oversamples ? k + *oversamples : round_up(k + std::max<Index>(10, k / 2), 4);
}

Ritz randomized(const Search& search) {
  const Target& target = search.target;
  const bool guessed = search.start.rows > 0;
  const Index first_width =
      std::max(randomized_width(target.k, search.oversamples), guessed ? target.k + 4 : 0);
  Matrix vectors(least(first_width, search.room()), target.size);
  Matrix images(vectors.rows, target.size);
  Matrix previous;
  fill_start(search, vectors);
  StallWatch watch(10);
  for (Index steps = 1;; ++steps) {
    apply_deflated(search, vectors, images);
    Matrix rotation;
    Ritz ritz = rayleigh_ritz(search.team, vectors, images, &rotation);
    search.products.note_residual(target.relative_residual(ritz));
    const Vector goals = target.goals(ritz, steps);
    const bool whole_space = vectors.rows == search.room();
    const bool met = target.shortfall(ritz, goals) <= 1 || watch.stalled(target, ritz, goals);
    const Index witness =
        met && guessed ? first_witness(inner_products(search.team, vectors, search.start), target.k)
                       : target.k;
    ritz.settled =
        met && (!guessed || whole_space || target.probes_agree(ritz, goals, witness, steps));
    if (ritz.settled || search.products.left() == 0) {
      ritz.vectors = Matrix::copy_of(vectors.top(target.k));
      return ritz;
    }

    if (previous.rows > 0) recombine(search.team, rotation, previous);
    const double unwanted = std::min(ritz.values.back(), 0.99 * ritz.values[target.k - 1]);
    const bool slow = ritz.values.back() > 0.8 * ritz.values[target.k - 1];
    chebyshev_step(search, vectors.rows > target.k ? std::max(unwanted, 0.0) / 2 : 0, vectors,
                   images, previous);
    const bool stuck =
        steps % steps_before_widening == 0 && slow && vectors.rows < 8 * (target.k + 16);
    if (stuck || (guessed && witness == vectors.rows)) {
      vectors = widened(search, vectors);
      images = Matrix(vectors.rows, target.size);
      previous = Matrix();
    }
  }
}

}  // namespace topsvd

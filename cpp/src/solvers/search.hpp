// What the iterative solvers are given, and the steps that they share.
#pragma once

#include <optional>

#include "linalg/factorizations.hpp"
#include "linalg/orthogonalize.hpp"
#include "solvers/target.hpp"

namespace topsvd {

/// A positive semidefinite G, known by its products.
struct Products {
  std::function<void(ConstBlock vectors, Block images)> apply;
  std::function<Index()> left;  ///< How many more may be made. At least 1 when a search starts.
  std::function<void(double)> note_residual;
  Index width = 4;    ///< The widest block that costs little more than one vector.
  double cycles = 0;  ///< For such a block.
};

/// Find target.k leading eigenpairs of G among the vectors orthogonal to `locked`.
struct Search {
  Team& team;
  Random& random;
  const Products& products;
  const Target& target;
  ConstBlock locked;
  ConstBlock start;  ///< At most k guesses, orthonormal.
  std::optional<Index> oversamples;

  Index room() const { return target.size - locked.rows; }
};

Ritz power(const Search& search);
Ritz randomized(const Search& search);
Ritz krylov(const Search& search);

/// How many vectors `krylov` keeps, at most.
Index krylov_capacity(Index k, Index width, Index size);
/// How many vectors `randomized` starts with.
Index randomized_width(Index k, std::optional<Index> oversamples);

/// Fills `block` with the guesses and then random vectors, orthonormal and clear of `locked`.
void fill_start(const Search& search, Block block);

/// The first pair past the k-th that is not a guess pushed down by a larger find; the number of
/// pairs if there is none. Row i of `overlaps` is pair i's inner products with the guesses.
Index first_witness(ConstBlock overlaps, Index k);

/// Applies G, and takes the locked directions out of the images.
void apply_deflated(const Search& search, ConstBlock vectors, Block images);

/// Rotates an orthonormal block and its images to the Ritz vectors of their span. The result has
/// no vectors of its own.
Ritz rayleigh_ritz(Team& team, Block vectors, Block images, Matrix* rotation = nullptr);

/// The eigenpairs of a projection of G, whose row i holds image i's coordinates. Each entry off the
/// diagonal is there twice, and is taken from the smaller image, which has less noise.
Spectrum projected_eigenpairs(ConstBlock projected, const Vector& squared_reaches, Index count);

/// Ritz::reach for combinations of products whose squared reaches are given.
Vector combined_reach(ConstBlock coefficients, const Vector& squared_reaches);

}  // namespace topsvd

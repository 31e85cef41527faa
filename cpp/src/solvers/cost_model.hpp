// What `auto` chooses, as pure functions of the matrix's traits. Costs are in cycles of one core.
#pragma once

#include "operators/source.hpp"
#include "topsvd/topsvd.hpp"

namespace topsvd {

/// The widest block for which a product is still bound by reading X.
Index block_width(const Traits& traits, Index k);
/// The same for a Gram matrix.
Index stored_block_width(Index k);

double product_cycles(const Traits& traits, Index vectors);
/// For `count` eigenpairs of a dense symmetric matrix, by LAPACK.
double eigen_cycles(Index size, Index count);
double krylov_cycles(const Traits& traits, Index k);
/// Infinite where the Gram matrix would take too much memory.
double gram_cycles(const Traits& traits, Index k);

/// Whether reading a dense matrix along its lines repays keeping long vectors instead of short.
bool iterates_on_long_side(const Traits& traits, Index k);
/// Whether Lanczos on a stored Gram matrix is quicker than LAPACK.
bool iterates_on_gram(Index size, Index k);
/// A float Gram matrix is refined by a product with this many vectors more than k.
inline constexpr Index spare_pairs = 4;
/// Whether that is cheaper than a Gram matrix in double.
bool can_refine(Index size, Index k);
/// Whether float64 data is better served by a float Gram matrix and one exact product.
bool refines_float_gram(const Traits& traits, Index k);
/// Small and nearly full-rank problems gain little from float, and their small values lose much.
bool prefers_double(const Traits& traits, Index k);

/// At the default tol, float resolves eigenvalues down to about these shares of the largest.
inline constexpr double float_gram_depth = 3e-3;
inline constexpr double float_product_depth = 1e-5;

/// What a sample suggests about the spectrum. It affects only speed.
struct Preview {
  double steps = 1;  ///< Lanczos's, as a multiple of those on a typical spectrum.
  double depth = 1;  ///< The k-th eigenvalue as a share of the largest.
};

/// `products` is how many products the cap on passes allows.
Method choose_method(const Traits& traits, Index k, Index products, Preview preview);

}  // namespace topsvd

// What each step costs, as pure functions.
#pragma once

#include <optional>

#include "plan/arithmetic.hpp"
#include "plan/machine.hpp"
#include "sources/storage.hpp"

namespace topsvd {

/// This many pairs of a Gram matrix are found beyond the k-th, so that a refinement can end at a
/// gap.
inline constexpr Index spare_gram_pairs = 5;

/// The kernels that will multiply this matrix. The costs below are those of exactly these.
KernelChoice choose_kernels(const Machine& machine, const Storage& storage, Arithmetic arithmetic);

/// The widest block for which a product on a few cores is still bound by reading X.
Index usual_block_width(const Storage& storage, Index k);
/// For Lanczos. A wider block takes fewer passes and more arithmetic, so it grows with the cores
/// that share the memory's bandwidth.
Index block_width(const Machine& machine, const Storage& storage, Arithmetic arithmetic, Index k);
/// The width where there is a guess for each triplet. Without guesses it would be `cold`.
Index block_width_for_guesses(const Machine& machine, const Storage& storage, Arithmetic arithmetic,
                              Index k, Index cold);
/// For Lanczos on a stored Gram matrix.
Index stored_block_width(Index k);
/// How many vectors subspace iteration carries. With a cap on its steps, it keeps to the request.
Index subspace_width(Index k, std::optional<Index> oversamples, bool capped);

/// The steps for a spectrum that decays as those of real data do. Measured counts depend on k /
/// width alone.
double lanczos_steps(Index k, Index width);
/// The same with a margin, for judging `max_passes`, since being cut short is worse than being
/// slow.
double ample_lanczos_steps(Index k, Index width);

Cost read_cost(const Machine& machine, const Storage& storage);
Cost product_cost(const Machine& machine, const Storage& storage, Arithmetic arithmetic,
                  Index vectors);
Cost stored_product_cost(const Machine& machine, Index size, Index vectors);
/// Only a sparse panel needs `fuller_share`, which is as in Entries.
Cost gram_cost(const Machine& machine, const Storage& storage, GramArithmetic arithmetic,
               double fuller_share = 0);
/// For `count` eigenpairs of a dense symmetric matrix.
Cost eigensolver_cost(const Machine& machine, Index size, Index count);
/// What a refinement of a Gram matrix's pairs spends beside its product. `steps` is as below.
Cost correction_cost(const Machine& machine, Index size, Range pairs, Index k, double steps);
Cost qr_cost(const Machine& machine, const Storage& storage);

/// In cycles, with the statistics left out. `steps` is a multiple of `lanczos_steps`.
double lanczos_time(const Machine& machine, const Storage& storage, Arithmetic arithmetic, Index k,
                    double steps);
double stored_lanczos_time(const Machine& machine, Index size, Index k, double steps, double tol);

}  // namespace topsvd

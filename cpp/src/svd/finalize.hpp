// From a solver's inner side to the user's triplets, with their verdict and their error.
#pragma once

#include "decompose.hpp"
#include "svd/steps.hpp"

namespace topsvd {

/// `shortfall` is the reason to give if the solution does not keep the contract.
Decomposition finalize(const Job& job, const Plan& plan, Solution solution, Reason shortfall);

/// Makes the entry of largest magnitude in each row of `right`, as the user will see it, positive.
/// The rows of `left`, if it has any, follow.
void fix_signs(Team& team, Block right, Block left, bool in_float);

/// The same for triplet i alone.
void fix_sign(Block right, Block left, Index i, bool in_float);

}  // namespace topsvd

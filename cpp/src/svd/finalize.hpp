// From a solver's inner side to the user's triplets, with their verdict and their error.
#pragma once

#include "svd/decomposition.hpp"
#include "svd/steps.hpp"

namespace topsvd {

/// `shortfall` is the reason to give if the solution does not keep the contract.
Decomposition finalize(const Job& job, const Plan& plan, Solution solution, Reason shortfall);

}  // namespace topsvd

// From a solver's short side to the user's triplets, with their verdict and their tail.
#pragma once

#include "solvers/decompose.hpp"
#include "solvers/solve.hpp"

namespace topsvd {

/// The contract's test, on the first k triplets.
bool meets_tolerance(const Problem& problem, const Solution& solution, Index k);

Decomposition complete_triplets(const Problem& problem, Solution solution, Index k);

}  // namespace topsvd

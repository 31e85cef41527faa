// The norm of what the triplets leave out.
#pragma once

#include "svd/steps.hpp"

namespace topsvd {

/// Finds it in the cheapest way that keeps the contract. Returns nothing if that needs a pass and
/// none is left.
std::optional<double> discarded_norm(const Job& job, const Plan& plan, const Solution& solution);

/// The total less what is kept, which may have cancelled.
Squares discarded_by_difference(const Job& job, const Plan& plan, const Solution& solution);

}  // namespace topsvd

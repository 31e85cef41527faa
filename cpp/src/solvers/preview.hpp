// A look at a few rows, for when the choice of method hangs on the spectrum.
#pragma once

#include "solvers/cost_model.hpp"

namespace topsvd {

/// The default Preview where the choice is clear without a look, or no cheap look is to be had.
Preview preview(Source& source, Team& team, const Options& options, Index products);

}  // namespace topsvd

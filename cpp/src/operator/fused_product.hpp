// A product that the statistics' pass takes before the means are known, and its correction.
#pragma once

#include "operator/operator.hpp"

namespace topsvd {

/// One sweep, which fills the product's images. `pass` is as for Entries::moments.
Moments moments_with(FusedProduct& product, const Source& source, Team& team,
                     const Standardization& pass, bool centres);

/// Turns the images and halves into those of the solvers' matrix, and returns the norm of what was
/// subtracted after multiplying. Nothing if there are none, or if too many of their digits have
/// cancelled.
std::optional<double> adopt_product(const Context& context, bool transposed, FusedProduct& product);

}  // namespace topsvd

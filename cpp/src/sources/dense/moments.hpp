// The moments of a dense matrix's columns.
#pragma once

#include "sources/dense/tiles.hpp"

namespace topsvd {

/// The workers' own sums take at most `budget` bytes together.
Moments dense_moments(Team& team, const RawMatrix& matrix, const Standardization& standardization,
                      double budget);

}  // namespace topsvd

// A few vectors times a symmetric matrix, of which little more than the lower triangle is read.
#pragma once

#include "support/matrix.hpp"
#include "support/team.hpp"

namespace topsvd {

/// images = vectors symmetric. Both triangles must be stored.
void multiply_symmetric(Team& team, ConstBlock vectors, ConstBlock symmetric, Block images);

}  // namespace topsvd

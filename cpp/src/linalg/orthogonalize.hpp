// Orthonormal bases, from blocks of any rank.
#pragma once

#include "linalg/blocks.hpp"
#include "support/random.hpp"

namespace topsvd {

/// Rounding errors that normalising has magnified no more than this need no second round.
inline constexpr double harmless_growth = 2;

/// The old block is along_basis * basis + within * the new block; `within` is lower triangular.
struct Expansion {
  Matrix along_basis;
  Matrix within;
};

/// Makes `block` orthonormal, in the order of its rows, and orthogonal to `basis`. A row that adds
/// nothing new is replaced by a random one. If the block is known to lie mostly along the last
/// `recent` rows of the basis, one sweep of the whole basis is usually enough.
Expansion extend_basis(Team& team, Random& random, ConstBlock basis, Block block, Index recent = 0,
                       double bearable_growth = harmless_growth);

inline Matrix orthonormalize(Team& team, Random& random, Block block) {
  return extend_basis(team, random, block.top(0), block).within;
}

/// Orthonormalizes by one Cholesky QR. If one is not enough, it returns false and leaves the block
/// spoilt.
bool orthonormalize_if_nearly(Team& team, Block block);

}  // namespace topsvd

// The block that Lanczos starts from: random vectors, into which any guesses are blended at random.
#pragma once

#include "linalg/orthogonalize.hpp"

namespace topsvd {

struct StartBlock {
  /// These are orthonormal. They span `blended`, or without guesses they are the random ones.
  Matrix vectors;
  Matrix blended;           ///< Empty without guesses.
  double random_share = 1;  ///< The squared length of the random part of each blended vector.

  bool is_blended() const { return blended.rows > 0; }
  ConstBlock drawn() const { return is_blended() ? blended : vectors; }
};

/// `width` vectors of `size` entries, orthogonal to `locked`. Each of the orthonormal `guesses`
/// gets a far greater share in them than any other direction.
StartBlock draw_start_block(Team& team, Random& random, Index width, Index size, ConstBlock guesses,
                            ConstBlock locked = {});

}  // namespace topsvd

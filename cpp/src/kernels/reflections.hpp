// Applies a few short Householder reflections, with all that lies between their two halves held
// in registers.
#pragma once

#include "kernels/dense.hpp"

namespace topsvd::TOPSVD_ISA {

template <int Lanes, int Width>
TOPSVD_INLINE void reflect_tile(ConstBlock vectors, ConstBlock lower, Block above, Block below,
                                Index c) {
  using Doubles = Vec<double, Lanes>;
  constexpr int count = short_reflections;
  Doubles steps[count][Width];
  TOPSVD_UNROLL for (int j = 0; j < count; ++j) {
    TOPSVD_UNROLL for (Index w = 0; w < Width; ++w) steps[j][w] =
        load<Lanes>(&above(j, c + w * Lanes));
  }
  for (Index i = 0; i < below.rows; ++i) {
    Doubles entries[Width];
    TOPSVD_UNROLL for (Index w = 0; w < Width; ++w) entries[w] =
        load<Lanes>(&below(i, c + w * Lanes));
    TOPSVD_UNROLL for (int j = 0; j < count; ++j) {
      TOPSVD_UNROLL for (int w = 0; w < Width; ++w)
          multiply_add(steps[j][w], vectors(j, i), entries[w]);
    }
  }
  TOPSVD_UNROLL for (int j = count - 1; j >= 0; --j) {
    TOPSVD_UNROLL for (Index w = 0; w < Width; ++w) {
      steps[j][w] *= -lower(j, j);
      TOPSVD_UNROLL for (int i = 0; i < j; ++i) steps[j][w] -= lower(j, i) * steps[i][w];
      add_to<Lanes>(&above(j, c + w * Lanes), steps[j][w]);
    }
  }
  for (Index i = 0; i < below.rows; ++i) {
    Doubles entries[Width];
    TOPSVD_UNROLL for (Index w = 0; w < Width; ++w) entries[w] =
        load<Lanes>(&below(i, c + w * Lanes));
    TOPSVD_UNROLL for (int j = 0; j < count; ++j) {
      TOPSVD_UNROLL for (int w = 0; w < Width; ++w)
          multiply_add(entries[w], vectors(j, i), steps[j][w]);
    }
    TOPSVD_UNROLL for (Index w = 0; w < Width; ++w)
        store<Lanes>(&below(i, c + w * Lanes), entries[w]);
  }
}

inline void reflect(ConstBlock vectors, ConstBlock lower, Block above, Block below) {
  constexpr int lanes = native_lanes<double>;
  constexpr Index span = Index{tile_vectors} * lanes;
  Index c = 0;
  for (; c + span <= below.cols; c += span)
    reflect_tile<lanes, tile_vectors>(vectors, lower, above, below, c);
  for (; c + lanes <= below.cols; c += lanes)
    reflect_tile<lanes, 1>(vectors, lower, above, below, c);
  for (; c < below.cols; ++c) reflect_tile<1, 1>(vectors, lower, above, below, c);
}

}  // namespace topsvd::TOPSVD_ISA

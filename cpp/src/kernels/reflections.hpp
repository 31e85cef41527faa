// Applies a few Householder reflections at a time, with all that lies between their two halves held
// in registers.
#pragma once

#include "kernels/dense.hpp"

namespace topsvd::TOPSVD_ISA {

template <int Lanes, int Width>
TOPSVD_INLINE void reflect_tile(ConstBlock vectors, ConstBlock lower, Block above, Block below,
                                Index c) {
  using Doubles = Vec<double, Lanes>;
  constexpr int count = reflections_per_group;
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

/// The same for `Count` columns of B, each of which lies in a row.
template <int Count>
[[gnu::noinline]] void reflect_column_tile(const ConstBlock vectors, const ConstBlock lower,
                                           const Block above, const Block columns) {
  constexpr int lanes = native_lanes<double>;
  constexpr int count = reflections_per_group;
  Vec<double> sums[Count][count] = {};
  Vec<double> entries[Count];
  const auto load_entries = [&](Index i) __attribute__((always_inline)) {
    TOPSVD_UNROLL for (int c = 0; c < Count; ++c) entries[c] = load<lanes>(&columns(c, i));
  };
  for (Index i = 0; i < columns.cols; i += lanes) {
    load_entries(i);
    TOPSVD_UNROLL for (int j = 0; j < count; ++j) {
      const Vec<double> own = load<lanes>(&vectors(j, i));
      TOPSVD_UNROLL for (int c = 0; c < Count; ++c) multiply_add(sums[c][j], entries[c], own);
    }
  }
  Vec<double> steps[Count][count];
  TOPSVD_UNROLL for (int c = 0; c < Count; ++c) {
    double along[count];
    TOPSVD_UNROLL for (int j = 0; j < count; ++j) {
      along[j] = above(j, c) + fold<1, double, lanes>(sums[c][j])[0];
      double step = 0;
      TOPSVD_UNROLL for (int i = 0; i <= j; ++i) step -= lower(j, i) * along[i];
      above(j, c) += step;
      steps[c][j] = spread<Vec<double>>(step);
    }
  }
  for (Index i = 0; i < columns.cols; i += lanes) {
    load_entries(i);
    TOPSVD_UNROLL for (int j = 0; j < count; ++j) {
      const Vec<double> own = load<lanes>(&vectors(j, i));
      TOPSVD_UNROLL for (int c = 0; c < Count; ++c) multiply_add(entries[c], steps[c][j], own);
    }
    TOPSVD_UNROLL for (int c = 0; c < Count; ++c) store<lanes>(&columns(c, i), entries[c]);
  }
}

/// A few columns stay in L1 while all the groups of reflections go by.
inline void reflect_columns(ConstBlock vectors, ConstBlock lower, Block above, Block columns) {
  constexpr int most = 3;
  for (Index c = 0; c < columns.rows; c += most) {
    const Range own = Range{0, columns.rows}.piece(c, most);
    with_constant<most>(own.size(), [&](auto count) {
      for (Index j = 0; j < vectors.rows; j += reflections_per_group) {
        const Range group{j, j + reflections_per_group};
        reflect_column_tile<decltype(count)::value>(
            vectors.row_range(group), lower.row_range(group), above.row_range(group).col_range(own),
            columns.row_range(own));
      }
    });
  }
}

}  // namespace topsvd::TOPSVD_ISA

// Finds and applies a few Householder reflections at a time. The products with their vectors stay
// in registers until the update uses them.
#pragma once

#include "kernels/dense.hpp"
#include "kernels/rows.hpp"

namespace topsvd::TOPSVD_ISA {

/// A stream's rows come in their own units, whose squares need not be in range.
inline double length_of(const double* entries, Index count, double beside = 0) {
  add_lengths<double>({entries, 1, count, count}, &beside);
  return beside;
}

inline void find_reflections(Block r, Block columns, Block lower) {
  constexpr int lanes = native_lanes<double>;
  constexpr int count = reflections_per_group;
  const double* rows[count];
  for (Index i = 0; i < count; ++i) rows[i] = columns.row(least(i, columns.rows - 1));
  for (Index j = 0; j < columns.rows; ++j) {
    for (Index c = 0; c < count; ++c) lower(j, c) = 0;
    double* const v = columns.row(j);
    const double below = length_of(v, columns.cols);
    if (below < __DBL_MIN__) continue;
    const double top = r(j, j);
    const double length = length_of(&top, 1, below);
    r(j, j) = -__builtin_copysign(length, top);
    const double tau = lower(j, j) = (r(j, j) - top) / r(j, j);
    const double factor = 1 / (top - r(j, j));

    Vec<double> sums[count] = {};
    for (Index c = 0; c < columns.cols; c += lanes) {
      const Vec<double> own = factor * load<lanes>(v + c);
      store<lanes>(v + c, own);
      TOPSVD_UNROLL for (int i = 0; i < count; ++i)
          multiply_add(sums[i], own, load<lanes>(rows[i] + c));
    }
    double along[count];
    TOPSVD_UNROLL for (int i = 0; i < count; ++i) along[i] =
        reduce_lanes<1, double, lanes>(sums[i])[0];
    for (Index i = 0; i < j; ++i) {
      for (Index c = 0; c <= i; ++c) lower(j, c) -= tau * along[i] * lower(i, c);
    }
    for (Index i = j + 1; i < columns.rows; ++i) {
      const double step = -tau * (r(j, i) + along[i]);
      r(j, i) += step;
      for (Index c = 0; c < columns.cols; c += lanes)
        add_to<lanes>(&columns(i, c), step * load<lanes>(v + c));
    }
  }
}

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
  const auto narrow_tiles_to = [&](Index end) __attribute__((always_inline)) {
    for_each_vector({c, end}, [&](auto width, Index first) __attribute__((always_inline)) {
      reflect_tile<decltype(width)::value, 1>(vectors, lower, above, below, first);
    });
    c = end;
  };
  // A vector that straddles two cache lines takes twice as long to store.
  const auto past_boundary =
      static_cast<Index>(reinterpret_cast<std::uintptr_t>(below.data) % vector_bytes);
  if (past_boundary > 0)
    narrow_tiles_to(least(below.cols, lanes - past_boundary / bytes_of<double>));
  for (; c + span <= below.cols; c += span)
    reflect_tile<lanes, tile_vectors>(vectors, lower, above, below, c);
  narrow_tiles_to(below.cols);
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
      along[j] = above(j, c) + reduce_lanes<1, double, lanes>(sums[c][j])[0];
      double step = 0;
      TOPSVD_UNROLL for (int i = 0; i <= j; ++i) step -= lower(j, i) * along[i];
      above(j, c) += step;
      steps[c][j] = broadcast<Vec<double>>(step);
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
  constexpr int most = many_registers ? 6 : 3;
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

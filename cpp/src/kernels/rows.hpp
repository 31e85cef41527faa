// What applying a model does to a few rows at a time, beside the products of dense.hpp.
#pragma once

#include "kernels/simd.hpp"

namespace topsvd::TOPSVD_ISA {

template <class T>
void standardize(View<T> rows, const T* __restrict offsets, const T* __restrict factors) {
  for (Index i = 0; i < rows.rows; ++i) {
    T* __restrict const row = rows.row(i);
    for (Index c = 0; c < rows.cols; ++c) row[c] = (row[c] - offsets[c]) * factors[c];
  }
}

template <class T>
TOPSVD_INLINE double sum_of_row_squares(const T* row, Index size) {
  constexpr int lanes = native_lanes<double>;
  constexpr Index chains = 4;
  Vec<double> sums[chains] = {};
  const auto add_square = [&](Index chain, Index c) __attribute__((always_inline)) {
    const Vec<double> entries = load_as_double<lanes>(row + c);
    sums[chain] += entries * entries;
  };
  Index c = 0;
  for (; c + chains * lanes <= size; c += chains * lanes) {
    TOPSVD_UNROLL for (Index u = 0; u < chains; ++u) add_square(u, c + u * lanes);
  }
  for (; c + lanes <= size; c += lanes) add_square(0, c);
  double sum = reduce_lanes<1, double, lanes>((sums[0] + sums[1]) + (sums[2] + sums[3]))[0];
  for (; c < size; ++c) sum += double{row[c]} * double{row[c]};
  return sum;
}

template <class T>
void add_lengths(View<const T> rows, double* lengths) {
  for (Index i = 0; i < rows.rows; ++i) {
    const double squares = lengths[i] * lengths[i] + sum_of_row_squares(rows.row(i), rows.cols);
    if (squares > 1e-280 && squares < 1e280) [[likely]] {
      lengths[i] = __builtin_sqrt(squares);
      continue;
    }
    for (Index c = 0; c < rows.cols; ++c) {
      if (rows(i, c) != 0) lengths[i] = __builtin_hypot(lengths[i], rows(i, c));
    }
  }
}

template <class T>
void combine_rows(View<const T> table, const Index* chosen, const double* weights, Index count,
                  double* out) {
  constexpr Index most_vectors = 8;
  with_lanes<native_lanes<double>>(table.cols, [&](auto width) {
    constexpr int lanes = decltype(width)::value;
    for (Index next = 0; next < table.cols; next += most_vectors * lanes) {
      with_constant<most_vectors>(ceil_div(table.cols - next, lanes), [&](auto constant) {
        constexpr int vectors = decltype(constant)::value;
        // A ragged last vector overlaps the one before, and writes the same numbers there.
        const auto start = [&](Index v) __attribute__((always_inline)) {
          return v + 1 < vectors ? next + v * lanes : least(next + v * lanes, table.cols - lanes);
        };
        Vec<double, lanes> sums[vectors] = {};
        for (Index e = 0; e < count; ++e) {
          const T* row = table.row(chosen[e]);
          TOPSVD_UNROLL for (int v = 0; v < vectors; ++v) {
            sums[v] += weights[e] * load_as_double<lanes>(row + start(v));
          }
        }
        TOPSVD_UNROLL for (int v = 0; v < vectors; ++v) store<lanes>(out + start(v), sums[v]);
      });
    }
  });
}

}  // namespace topsvd::TOPSVD_ISA

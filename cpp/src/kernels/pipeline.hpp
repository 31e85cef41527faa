// Both halves of the fused product in one walk along the columns: a few rows that come from memory
// multiply the vectors, while the few before them, now in cache, multiply their own products. So
// memory is read at an even pace, and the hardware's prefetcher keeps up unaided.
#pragma once

#include "kernels/dense.hpp"

namespace topsvd::TOPSVD_ISA {

/// The products of some rows with the vectors, each still spread over a register's lanes.
template <class T>
using PipelineSums = Vec<T>[pipeline_rows][pipeline_width];

/// kept += rows vectors^T, over the first `Pieces` pieces.
template <int Pieces, class T>
TOPSVD_INLINE void pipeline_dots(View<const T> rows, const T* vectors, PipelineSums<T>& kept) {
  constexpr int lanes = native_lanes<T>;
  constexpr int height = many_registers ? pipeline_rows : pipeline_rows / 2;
  TOPSVD_UNROLL for (int top = 0; top < pipeline_rows; top += height) {
    Vec<T> sums[height][pipeline_width];
    const T* starts[height];
    TOPSVD_UNROLL for (int i = 0; i < height; ++i) {
      starts[i] = opaque(rows.row(top + i));
      TOPSVD_UNROLL for (int j = 0; j < pipeline_width; ++j) sums[i][j] = kept[top + i][j];
    }
    const T* own = opaque(vectors);
    TOPSVD_UNROLL for (Index c = 0; c < Pieces * pipeline_piece<T>; c += lanes) {
      Vec<T> entries[height];
      TOPSVD_UNROLL for (int i = 0; i < height; ++i) entries[i] = load<lanes>(starts[i] + c);
      TOPSVD_UNROLL for (int j = 0; j < pipeline_width; ++j) {
        const Vec<T> factors = load<lanes>(own + interleaved_at<T>(j, c));
        TOPSVD_UNROLL for (int i = 0; i < height; ++i)
            multiply_add(sums[i][j], entries[i], factors);
      }
    }
    TOPSVD_UNROLL for (int i = 0; i < height; ++i) {
      TOPSVD_UNROLL for (int j = 0; j < pipeline_width; ++j) kept[top + i][j] = sums[i][j];
    }
  }
}

/// images += coefficients^T rows, over the first piece.
template <class T>
TOPSVD_INLINE void pipeline_combine(View<const T> rows, const T* coefficients, T* images) {
  constexpr int lanes = native_lanes<T>;
  constexpr Index width = 3;
  TOPSVD_UNROLL for (Index c = 0; c < pipeline_piece<T>; c += width * lanes) {
    const T* factors = opaque(coefficients);
    const T* row = rows.data + c;
    T* out = opaque(images);
    Vec<T> sums[pipeline_width][width] = {};
    TOPSVD_UNROLL for (int i = 0; i < pipeline_rows; ++i) {
      row = opaque(i == 0 ? row : row + rows.stride);
      Vec<T> entries[width];
      TOPSVD_UNROLL for (Index w = 0; w < width; ++w) entries[w] = load<lanes>(row + w * lanes);
      TOPSVD_UNROLL for (int j = 0; j < pipeline_width; ++j) {
        TOPSVD_UNROLL for (Index w = 0; w < width; ++w) {
          multiply_add(sums[j][w], factors[i * pipeline_width + j], entries[w]);
        }
      }
    }
    TOPSVD_UNROLL for (int j = 0; j < pipeline_width; ++j) {
      TOPSVD_UNROLL for (Index w = 0; w < width; ++w) {
        add_to<lanes>(out + interleaved_at<T>(j, c + w * lanes), sums[j][w]);
      }
    }
  }
}

/// Moves the sums on to the products.
template <class T>
TOPSVD_INLINE void collect(PipelineSums<T>& sums, T* products) {
  constexpr int lanes = native_lanes<T>;
  TOPSVD_UNROLL for (Index i = 0; i < pipeline_rows; ++i) {
    T* own = products + i * pipeline_width;
    if constexpr (lanes >= pipeline_width) {
      add_to<pipeline_width>(own, totals<T, lanes>(sums[i]));
    } else {
      for (int j = 0; j < pipeline_width; ++j) own[j] += fold<1, T, lanes>(sums[i][j])[0];
    }
    TOPSVD_UNROLL for (int j = 0; j < pipeline_width; ++j) sums[i][j] = Vec<T>{};
  }
}

template <class T>
void pipeline(const PipelineRows<const T, T> fresh, const PipelineRows<T, const T> cached) {
  constexpr Index piece = pipeline_piece<T>;
  constexpr Index stored = pipeline_width * piece;
  constexpr Index pieces_per_sum = 64 * native_lanes<T> / piece * 2;  // Rounding grows with a sum.
  const Index cols = fresh.rows.cols;
  PipelineSums<T> sums = {};
  const auto multiply = [&](auto pieces, Index ahead, Index behind) __attribute__((always_inline)) {
    constexpr int count = decltype(pieces)::value;
    if (fresh.rows.rows > 0) {
      pipeline_dots<count>(fresh.rows.col_range({start_of_piece<T>(ahead, cols), cols}),
                           fresh.vectors + ahead * stored, *opaque(&sums));
    }
    if (cached.rows.rows == 0) return;
    const Index first = start_of_piece<T>(behind, cols);
    for (Index p = 0; p < count; ++p) {
      pipeline_combine(cached.rows.col_range({first + p * piece, cols}), cached.products,
                       cached.vectors + (behind + p) * stored);
    }
  };
  const Index paired = cols / (2 * piece) * 2;
  // Rows that are whole pages apart share their cache sets, so the halves keep half a page apart.
  constexpr Index lag = page_bytes / (4 * piece * bytes_of<T>)*2;
  Index behind = paired > lag ? paired - lag : 0;
  for (Index ahead = 0; ahead * piece < cols;) {
    for (const Index end = least(ahead + pieces_per_sum, paired); ahead < end; ahead += 2) {
      multiply(Constant<2>{}, ahead, behind);
      behind = behind + 2 == paired ? 0 : behind + 2;
    }
    for (; ahead >= paired && ahead * piece < cols; ++ahead) multiply(Constant<1>{}, ahead, ahead);
    collect<T>(sums, fresh.products);
  }
}

}  // namespace topsvd::TOPSVD_ISA

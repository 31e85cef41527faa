// A product of two matrices that are both large enough to repay packing (Goto and van de Geijn,
// 2008). Unlike BLAS's, it takes any strides and never starts a thread.
#pragma once

#include "kernels/dense.hpp"
#include "kernels/transpose.hpp"

namespace topsvd::TOPSVD_ISA {

inline constexpr int gemm_tile_rows = many_registers ? 8 : 4;
inline constexpr int gemm_tile_vectors = 3;
inline constexpr int gemm_terms_per_step = 16;

/// out += factor left right, where `right` is `Width` vectors wide and `left` has a whole tile of
/// rows, of which `out` may take fewer.
template <int Width, class T>
[[gnu::noinline]] void gemm_tile(T factor, Strided<const T> left, View<const T> right, View<T> out,
                                 Prefetcher& shared) {
  constexpr int lanes = native_lanes<T>;
  Prefetcher ahead = shared;
  Vec<T> sums[gemm_tile_rows][Width] = {};
  outer_products<lanes, gemm_terms_per_step>(right, left, sums, ahead);
  shared = ahead;
  if (out.rows == gemm_tile_rows && out.cols == Index{Width} * lanes) {
    TOPSVD_UNROLL for (int j = 0; j < gemm_tile_rows; ++j) {
      TOPSVD_UNROLL for (Index w = 0; w < Width; ++w) {
        add_to<lanes>(out.row(j) + w * lanes, factor * sums[j][w]);
      }
    }
    return;
  }
  T ragged[gemm_tile_rows][Width * lanes];
  TOPSVD_UNROLL for (int j = 0; j < gemm_tile_rows; ++j) {
    TOPSVD_UNROLL for (Index w = 0; w < Width; ++w) {
      store<lanes>(ragged[j] + w * lanes, factor * sums[j][w]);
    }
  }
  for (Index j = 0; j < out.rows; ++j) {
    for (Index c = 0; c < out.cols; ++c) out(j, c) += ragged[j][c];
  }
}

/// Copies a matrix into the corner of `to`, and fills the rest of `to` with zeros.
template <class T>
TOPSVD_INLINE void pack(Strided<const T> from, View<T> to) {
  constexpr int lanes = native_lanes<T>;
  if (from.rows < to.rows || from.cols < to.cols) {
    for (Index i = 0; i < to.rows; ++i) {
      for (Index c = i < from.rows ? from.cols : 0; c < to.cols; ++c) to(i, c) = 0;
    }
  }
  if (from.row_stride == 1 && from.col_stride != 1) {
    return transpose<T>({from.data, from.cols, from.rows, from.col_stride}, to);
  }
  const Index whole = from.col_stride == 1 ? from.cols / lanes * lanes : 0;
  for (Index i = 0; i < from.rows; ++i) {
    for (Index c = 0; c < whole; c += lanes) {
      store<lanes>(&to(i, c), load<lanes>(&from(i, c)));
      // The hardware cannot follow so many rows at once, so the next columns are fetched by hand.
      fetch(reinterpret_cast<std::uintptr_t>(&from(i, c)) + from.cols * bytes_of<T>);
    }
    for (Index c = whole; c < from.cols; ++c) to(i, c) = from(i, c);
  }
}

template <class T>
void gemm(T factor, Strided<const T> a, Strided<const T> b, View<T> out, Upcoming upcoming) {
  constexpr int lanes = native_lanes<T>;
  constexpr Index strip = Index{gemm_tile_vectors} * lanes;
  constexpr Index most_terms = 128;  // These many rows of a few columns of b stay in L1.
  constexpr Index band = 384;        // These many rows of a stay in L2.
  if (a.cols == 0) return;
  alignas(cache_line) T right[most_terms * strip];
  T last_rows[gemm_tile_rows * most_terms];
  const Index depth = ceil_div(a.cols, ceil_div(a.cols, most_terms));
  Prefetcher ahead(upcoming, ceil_div(out.rows, gemm_tile_rows) * ceil_div(out.cols, strip) *
                                 (a.cols / gemm_terms_per_step));
  for (Index top = 0; top < out.rows; top += band) {
    const Range rows = Range{0, out.rows}.piece(top, band);
    const Range ragged{rows.end - rows.size() % gemm_tile_rows, rows.end};
    for (Index first = 0; first < a.cols; first += depth) {
      const Range terms = Range{0, a.cols}.piece(first, depth);
      const View<T> padded{last_rows, gemm_tile_rows, terms.size(), most_terms};
      if (ragged.size() > 0) pack(a.part(ragged, terms), padded);
      for (Index c = 0; c < out.cols;) {
        const Index rest = ceil_div(out.cols - c, lanes);
        // A last tile of one vector would wait on its own sums.
        const Index vectors = rest == gemm_tile_vectors + 1 ? 2 : least(rest, gemm_tile_vectors);
        const Range cols = Range{0, out.cols}.piece(c, vectors * lanes);
        const View<T> packed{right, terms.size(), vectors * lanes, strip};
        pack(b.part(terms, cols), packed);
        with_constant<gemm_tile_vectors>(vectors, [&](auto width) {
          for (Index i = rows.begin; i < rows.end; i += gemm_tile_rows) {
            const Range own = rows.piece(i, gemm_tile_rows);
            gemm_tile<decltype(width)::value, T>(
                factor, i < ragged.begin ? a.part(own, terms) : strided<const T>(padded), packed,
                out.row_range(own).col_range(cols), ahead);
          }
        });
        c = cols.end;
      }
    }
  }
}

}  // namespace topsvd::TOPSVD_ISA

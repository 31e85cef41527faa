// The fused product of a few rows. Each of its two halves fetches half a row along each strand, so
// memory is read at an even pace.
#pragma once

#include "kernels/dense.hpp"
#include "kernels/pivot.hpp"

namespace topsvd::TOPSVD_ISA {

inline constexpr int piece_vectors = 3;
template <class T>
inline constexpr Index piece_size = Index{piece_vectors} * native_lanes<T>;

/// The fetches are just this many bytes ahead as `strand_dots` ends. If they began any sooner, long
/// rows would leave L2 again before their use.
template <class T>
TOPSVD_INLINE Index fetch_lead(View<const T> rows) {
  return least(many_registers ? 2048 : 1024, rows.cols * bytes_of<T> / 2);
}

template <class T>
TOPSVD_INLINE void fetch_half_piece(const T* beside, Index bytes_on) {
  TOPSVD_UNROLL for (Index at = 0; at < piece_vectors * vector_bytes / 2; at += cache_line) {
    fetch(reinterpret_cast<std::uintptr_t>(beside) + bytes_on + at);
  }
}

/// products += rows vectors^T, for `Height` rows and the pieces in `cols`.
template <int Height, class T>
[[gnu::noinline]] void strand_dots(const StrandRows<T>& strands, Index top, Range cols,
                                   const T* vectors, T* products) {
  constexpr int lanes = native_lanes<T>;
  const View<const T> a = strands.rows;
  const Index row_bytes = a.cols * bytes_of<T>;
  const Index between_rows = strands.next_row * bytes_of<T> - row_bytes;
  const Index fetched = row_bytes / 2 + fetch_lead(a);
  Vec<T> sums[Height][strand_width] = {};
  for (Index c = cols.begin; c < cols.end; c += piece_size<T>) {
    const Index first = least(c, a.cols - piece_size<T>);
    const T* factors = vectors + c * strand_width;
    const Index wanted = fetched + first * (bytes_of<T> / 2);
    const Index ahead = wanted + (wanted < row_bytes ? 0 : between_rows) - first * bytes_of<T>;
    const T* rows[Height];
    TOPSVD_UNROLL for (int i = 0; i < Height; ++i) {
      rows[i] = opaque(i == 0 ? a.row(top) + first : rows[i - 1] + a.stride);
      fetch_half_piece(rows[i], ahead);
    }
    TOPSVD_UNROLL for (Index v = 0; v < piece_size<T>; v += lanes) {
      Vec<T> entries[Height];
      TOPSVD_UNROLL for (int i = 0; i < Height; ++i) entries[i] = load<lanes>(rows[i] + v);
      TOPSVD_UNROLL for (Index j = 0; j < strand_width; ++j) {
        const Vec<T> factor = load<lanes>(factors + j * piece_size<T> + v);
        TOPSVD_UNROLL for (int i = 0; i < Height; ++i) multiply_add(sums[i][j], entries[i], factor);
      }
    }
  }
  TOPSVD_UNROLL for (Index i = 0; i < Height; ++i) {
    T* own = products + (top + i) * strand_width;
    if constexpr (lanes >= strand_width) {
      add_to<strand_width>(own, totals<T, lanes>(sums[i]));
    } else {
      TOPSVD_UNROLL for (int j = 0; j < strand_width; ++j) own[j] +=
          fold<1, T, lanes>(sums[i][j])[0];
    }
  }
}

/// images += coefficients^T rows
template <class T>
[[gnu::noinline]] void strand_combine(const StrandRows<T>& strands, const T* coefficients,
                                      T* images) {
  constexpr int lanes = native_lanes<T>;
  const View<const T> a = strands.rows;
  const Index next = strands.next_row * bytes_of<T> + fetch_lead(a);
  for (Index c = 0; c < a.cols; c += piece_size<T>, images += strand_width * piece_size<T>) {
    const Index first = least(c, a.cols - piece_size<T>);
    const T* factors = opaque(coefficients);
    const T* row = a.data + first;
    Vec<T> sums[strand_width][piece_vectors];
    TOPSVD_UNROLL for (Index i = 0; i < strand_count; ++i) {
      row = opaque(i == 0 ? row : row + a.stride);
      fetch_half_piece(row, next - first * (bytes_of<T> / 2));
      Vec<T> entries[piece_vectors];
      TOPSVD_UNROLL for (Index v = 0; v < piece_vectors; ++v) entries[v] =
          load<lanes>(row + v * lanes);
      TOPSVD_UNROLL for (Index j = 0; j < strand_width; ++j) {
        TOPSVD_UNROLL for (Index v = 0; v < piece_vectors; ++v) {
          if (i == 0) {
            sums[j][v] = factors[j] * entries[v];
          } else {
            multiply_add(sums[j][v], factors[i * strand_width + j], entries[v]);
          }
        }
      }
    }
    TOPSVD_UNROLL for (Index j = 0; j < strand_width; ++j) {
      TOPSVD_UNROLL for (Index v = 0; v < piece_vectors; ++v) {
        add_to<lanes>(images + j * piece_size<T> + v * lanes, sums[j][v]);
      }
    }
  }
}

template <class T>
void strand_product(const StrandRows<T>& strands, const T* vectors, const PivotTerms& terms,
                    const StrandSums<T>& out) {
  constexpr int height = many_registers ? strand_count : strand_count / 2;
  // Rounding grows with the length of a sum, and the vectors' share of it must stay in L1.
  constexpr Index chunk = 18 * piece_size<T>;
  const Range all{0, strands.rows.cols};
  T products[strand_count * strand_width] = {};
  for (Index c = 0; c < all.end; c += chunk) {
    for (Index top = 0; top < strand_count; top += height) {
      strand_dots<height>(strands, top, all.piece(c, chunk), vectors, products);
    }
  }
  __builtin_memcpy(out.products, products, sizeof products);
  constexpr int lanes = native_lanes<double> < strand_width ? native_lanes<double> : strand_width;
  TOPSVD_UNROLL for (Index j = 0; j < strand_width; j += lanes) {
    Vec<double, lanes> sums = {};
    TOPSVD_UNROLL for (Index i = 0; i < strand_count; ++i) {
      sums += turn<lanes>(products + i * strand_width + j, terms.offsets[i], terms.gains[i],
                          load<lanes>(terms.offset_dots + j));
    }
    add_to<lanes>(out.offset_sums + j, sums);
  }
  strand_combine(strands, products, out.images);
}

}  // namespace topsvd::TOPSVD_ISA

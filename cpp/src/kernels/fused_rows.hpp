// The fused product V A^T A for a few rows of A. Each of its two multiplications fetches half of
// the next rows, so that memory is read at an even pace.
//
// The vectors and their images are interleaved in runs of a few entries, so that they are read in
// order. Rows are cut into pieces of whole runs, and a ragged last piece overlaps the one before.
#pragma once

#include "kernels/centring.hpp"
#include "kernels/runs.hpp"
#include "support/compensated_sum.hpp"

namespace topsvd::TOPSVD_ISA {

inline constexpr int piece_vectors = 3;
template <class T>
inline constexpr Index piece_size = Index{piece_vectors} * native_lanes<T>;

/// How many registers hold one run from each of the vectors. A tile has that many sums for each
/// row. With four, a run fills a register. AVX2 has too few registers for that, so it repeats a
/// shorter run as it loads it. SSE2 has as few, but spilling costs it less than repeating.
inline constexpr int fused_registers = vector_bytes == 32 ? 2 : 4;
inline constexpr int tile_registers = fused_height * fused_registers;
/// With AVX2, taking two groups of vectors at once is quicker. No other set is known to gain.
inline constexpr int fused_groups_at_once = vector_bytes == 32 ? 2 : 1;

template <int Width, class T>
inline constexpr int fused_run = native_lanes<T> * fused_registers / Width;

template <class Body>
TOPSVD_INLINE void with_fused_width(Index width, Body body) {
  with_constant<fused_groups_at_once>(ceil_div(width, vector_group), [&](auto groups) {
    body(Constant<decltype(groups)::value * vector_group>{});
  });
}

/// Calls body(an entry's place among the stored runs, its vector, its column), but not where the
/// last piece repeats a column.
template <class T, class Body>
TOPSVD_INLINE void for_each_place(Index vectors, Index cols, Body body) {
  with_fused_width(vectors, [&](auto constant) {
    constexpr int width = decltype(constant)::value;
    constexpr int run = fused_run<width, T>;
    const Index whole = cols / piece_size<T> * piece_size<T>;
    for (Index first = 0; first < whole; first += run) {
      TOPSVD_UNROLL for (Index j = 0; j < width; ++j) {
        if (j >= vectors) break;
        for (Index u = 0; u < run; ++u) body(first * width + j * run + u, j, first + u);
      }
    }
    for (Index c = whole; c < cols; ++c) {
      const Index at = c + whole + piece_size<T> - cols;
      for (Index j = 0; j < vectors; ++j) body(at / run * run * width + j * run + at % run, j, c);
    }
  });
}

template <class T>
void pack_runs(View<const T> vectors, T* __restrict runs) {
  for_each_place<T>(vectors.rows, vectors.cols,
                    [=](Index at, Index j, Index c) { runs[at] = vectors(j, c); });
}

template <class T>
void flush_runs(T* __restrict runs, Block totals) {
  for_each_place<T>(totals.rows, totals.cols, [=](Index at, Index j, Index c) {
    if constexpr (std::is_same_v<T, double>) {
      compensated_add_term(runs[at], totals(j, c));
    } else {
      totals(j, c) += runs[at];
      runs[at] = 0;
    }
  });
}

/// How many bytes ahead the fetches are when `fused_dots` ends. If they began any sooner, long rows
/// would leave L2 again before their use.
template <class T>
TOPSVD_INLINE Index fetch_lead(View<const T> rows) {
  return least(many_registers ? 2048 : 1024, rows.cols * bytes_of<T> / 2);
}

/// Points at each row's piece from column `first`, and fetches half a piece `bytes_on` from there.
template <class T>
TOPSVD_INLINE void begin_piece(View<const T> a, Index first, Index bytes_on, const T** rows) {
  TOPSVD_UNROLL for (int i = 0; i < fused_height; ++i) {
    rows[i] = opaque(i == 0 ? a.data + first : rows[i - 1] + a.stride);
    TOPSVD_UNROLL for (Index at = 0; at < piece_vectors * vector_bytes / 2; at += cache_line) {
      fetch(reinterpret_cast<std::uintptr_t>(rows[i]) + bytes_on + at);
    }
  }
}

/// Points at the edited copy of each row's piece, which stands for the columns from `c` on.
template <class T>
TOPSVD_INLINE void point_at_edited(const FusedRows<T>& fused, Index c, const T** rows) {
  TOPSVD_UNROLL for (Index i = 0; i < fused_height; ++i) {
    rows[i] = fused.edited + c * fused_height + i * piece_size<T>;
  }
}

/// Writes the shifted and filled copy of the piece that starts at column `first`. The fetches that
/// are under way hide most of its time.
template <bool Fills, class T>
TOPSVD_INLINE void edit_piece(const FusedRows<T>& fused, Index c, Index first, const T** rows) {
  constexpr int lanes = native_lanes<T>;
  TOPSVD_UNROLL for (Index at = 0; at < piece_size<T>; at += lanes) {
    const Vec<T> shift = load<lanes>(fused.shift + first + at);
    const Vec<T> fill = Fills ? load<lanes>(fused.fill + first + at) : shift;
    TOPSVD_UNROLL for (Index i = 0; i < fused_height; ++i) {
      const Vec<T> value = load<lanes>(rows[i] + at) - shift;
      const auto is_number = value == value;  // NOLINT(*-redundant-*)
      store<lanes>(fused.edited + c * fused_height + i * piece_size<T> + at,
                   Fills ? (is_number ? value : fill) : value);
    }
  }
}

/// products = rows vectors^T. They are written in whole registers.
template <int Width, bool Edits, class T>
[[gnu::noinline]] void fused_dots(const FusedRows<T> fused, const T* vectors, T* products) {
  constexpr int lanes = native_lanes<T>;
  constexpr int run = fused_run<Width, T>;
  constexpr Index chunk = 72 / Width * piece_size<T>;  // Rounding grows with the length of a sum.
  const View<const T> a = fused.rows;
  const Index row_bytes = a.cols * bytes_of<T>;
  const Index between_rows = fused.next_row * bytes_of<T> - row_bytes;
  const Index fetched = row_bytes / 2 + fetch_lead(a);
  Vec<T> totals[tile_registers];
  TOPSVD_UNROLL for (Vec<T>& total : totals) total = Vec<T>{};
  for (Index c = 0; c < a.cols;) {
    Vec<T> sums[tile_registers];
    TOPSVD_UNROLL for (Vec<T>& sum : sums) sum = Vec<T>{};
    for (const Index end = least(c + chunk, a.cols); c < end; c += piece_size<T>) {
      const Index first = least(c, a.cols - piece_size<T>);
      const Index wanted = fetched + first * (bytes_of<T> / 2);
      const T* rows[fused_height];
      begin_piece(a, first, wanted + (wanted < row_bytes ? 0 : between_rows) - first * bytes_of<T>,
                  rows);
      if constexpr (Edits) {
        fused.fill != nullptr ? edit_piece<true>(fused, c, first, rows)
                              : edit_piece<false>(fused, c, first, rows);
        point_at_edited(fused, c, rows);
        // Loading the runs again is quicker than cutting them out of registers.
        asm volatile("" ::: "memory");
      }
      TOPSVD_UNROLL for (Index at = 0; at < piece_size<T>; at += run) {
        Vec<T> factors[fused_registers];
        TOPSVD_UNROLL for (Index r = 0; r < fused_registers; ++r) {
          factors[r] = load<lanes>(vectors + (c + at) * Width + r * lanes);
        }
        TOPSVD_UNROLL for (int i = 0; i < fused_height; ++i) {
          const Vec<T> entries = repeat_run<run>(rows[i] + at);
          TOPSVD_UNROLL for (int r = 0; r < fused_registers; ++r) {
            multiply_add(sums[i * fused_registers + r], entries, factors[r]);
          }
        }
      }
    }
    Vec<T>* in_memory = opaque(totals);  // The sums need all the registers.
    TOPSVD_UNROLL for (int r = 0; r < tile_registers; ++r) in_memory[r] += sums[r];
  }
  TOPSVD_UNROLL for (int r = 0; r < tile_registers; r += run) {
    store<lanes>(products + Index{r / run} * lanes,
                 sum_runs<run>(totals + r, tile_registers - r, std::make_index_sequence<lanes>()));
  }
}

/// images += coefficients^T rows. The coefficients stay in registers, which spares most loads.
template <int Width, bool Edits, class T>
[[gnu::noinline]] void fused_combine(const FusedRows<T> fused, const T* coefficients, T* images) {
  constexpr int lanes = native_lanes<T>;
  constexpr int run = fused_run<Width, T>;
  const View<const T> a = fused.rows;
  const Index next = fused.next_row * bytes_of<T> + fetch_lead(a);
  Vec<T> factors[tile_registers];
  TOPSVD_UNROLL for (Index r = 0; r < tile_registers; ++r) {
    factors[r] =
        fill_runs<run>(coefficients + r * (lanes / run), std::make_index_sequence<lanes>());
  }
  for (Index c = 0; c < a.cols; c += piece_size<T>) {
    const Index first = least(c, a.cols - piece_size<T>);
    const T* rows[fused_height];
    begin_piece(a, first, next - first * (bytes_of<T> / 2), rows);
    if constexpr (Edits) point_at_edited(fused, c, rows);
    TOPSVD_UNROLL for (Index at = 0; at < piece_size<T>; at += run) {
      Vec<T> sums[fused_registers];
      TOPSVD_UNROLL for (int i = 0; i < fused_height; ++i) {
        const Vec<T> entries = repeat_run<run>(rows[i] + at);
        TOPSVD_UNROLL for (int r = 0; r < fused_registers; ++r) {
          if (i == 0) {
            sums[r] = entries * factors[r];
          } else {
            multiply_add(sums[r], entries, factors[i * fused_registers + r]);
          }
        }
      }
      TOPSVD_UNROLL for (Index r = 0; r < fused_registers; ++r) {
        add_to<lanes>(images + (c + at) * Width + r * lanes, sums[r]);
      }
    }
  }
}

template <bool Edits, class T>
void product_of(const FusedRows<T>& fused, Index count, const T* vectors,
                const CentringTerms& terms, const FusedSums<T>& out) {
  with_fused_width(count, [&](auto constant) {
    constexpr int width = decltype(constant)::value;
    T products[round_up(Index{fused_height} * width, native_lanes<T>)];
    fused_dots<width, Edits>(fused, vectors, products);
    constexpr int lanes = native_lanes<double> < width ? native_lanes<double> : width;
    TOPSVD_UNROLL for (Index j = 0; j < width; j += lanes) {
      Vec<double, lanes> sums = {};
      TOPSVD_UNROLL for (Index i = 0; i < fused_height; ++i) {
        sums += centre_products<lanes>(products + i * width + j, terms.offsets[i], terms.gains[i],
                                       load<lanes>(terms.offset_dots + j));
      }
      add_to<lanes>(out.offset_sums + j, sums);
    }
    fused_combine<width, Edits>(fused, products, out.images);
  });
}

template <class T>
void fused_product(const FusedRows<T>& fused, Index count, const T* vectors,
                   const CentringTerms& terms, const FusedSums<T>& out) {
  const auto product = fused.shift != nullptr ? product_of<true, T> : product_of<false, T>;
  product(fused, count, vectors, terms, out);
}

}  // namespace topsvd::TOPSVD_ISA

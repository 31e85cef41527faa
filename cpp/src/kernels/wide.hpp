// Products of a dense tile with a wide block. Like the thin ones they read the tile where it lies,
// but a sweep over it serves many vectors, so that memory is read at an even pace.
#pragma once

#include "kernels/dense.hpp"
#include "kernels/runs.hpp"

namespace topsvd::TOPSVD_ISA {

/// A register holds this many vectors of a quad, and a run of entries from each.
template <class T>
inline constexpr int vectors_per_register = native_lanes<T> < quad ? native_lanes<T> : quad;
template <class T>
inline constexpr int run_length = native_lanes<T> / vectors_per_register<T>;

inline constexpr int wide_dots_rows = 6;
inline constexpr int wide_dots_registers = many_registers ? 4 : 2;

/// How far ahead in each line a kernel fetches into L1, in bytes.
inline constexpr Index look_ahead = Index{many_registers ? 6 : 12} * cache_line;

template <class T>
TOPSVD_INLINE void fetch_near(const T* from, Index entries_on) {
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(from) + entries_on * bytes_of<T>;
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 3);  // NOLINT(*-int-to-ptr)
}

/// From column `col` to what is read a little later: past the end, that is in the next `band`.
template <class T>
TOPSVD_INLINE Index entries_ahead(View<const T> a, Index col, Index band) {
  const Index ahead = least(look_ahead / bytes_of<T>, a.cols);
  return col + ahead < a.cols ? ahead : ahead - a.cols + band * a.stride;
}

template <class T>
void pack_quads(View<const T> vectors, View<T> quads) {
  constexpr int run = run_length<T>;
  const Index whole = vectors.cols / run * run;
  for (Index j = 0; j < round_up(vectors.rows, quad); ++j) {
    T* out = quads.row(j / quad) + j % quad * run;
    Index c = 0;
    for (; j < vectors.rows && c < whole; c += run) {
      store<run>(out + quad * c, load<run>(vectors.row(j) + c));
    }
    for (; c < round_up(vectors.cols, run); ++c) {
      out[c / run * run * quad + c % run] =
          j < vectors.rows && c < vectors.cols ? vectors(j, c) : 0;
    }
  }
}

/// out += a vectors^T for at most `wide_dots_rows` rows, columns `cols` and `Registers` of vectors.
template <int Registers, class T>
[[gnu::noinline]] void wide_dots_tile(View<const T> a, Range cols, View<const T> quads, View<T> out,
                                      Prefetcher* upcoming) {
  constexpr int lanes = native_lanes<T>;
  constexpr int run = run_length<T>;
  constexpr int per_quad = quad / vectors_per_register<T>;
  constexpr Index line = cache_line / bytes_of<T>;
  const T* rows[wide_dots_rows];
  TOPSVD_UNROLL for (int i = 0; i < wide_dots_rows; ++i) rows[i] = a.row(least(i, a.rows - 1));
  Vec<T> sums[wide_dots_rows][Registers] = {};
  const auto accumulate = [&](Index c, auto run_in_row) __attribute__((always_inline)) {
    Vec<T> factors[Registers];
    TOPSVD_UNROLL for (int r = 0; r < Registers; ++r) {
      factors[r] = load<lanes>(quads.row(r / per_quad) + quad * c + Index{r % per_quad} * lanes);
    }
    TOPSVD_UNROLL for (int i = 0; i < wide_dots_rows; ++i) {
      const Vec<T> entries = repeat_run<run>(run_in_row(i));
      TOPSVD_UNROLL for (int r = 0; r < Registers; ++r)
          multiply_add(sums[i][r], entries, factors[r]);
    }
  };
  const auto in_place = [&](Index c) __attribute__((always_inline)) {
    accumulate(c, [&](int i) { return rows[i] + c; });
  };
  Index c = cols.begin;
  for (; c + line <= cols.end; c += line) {
    if (upcoming != nullptr) {
      upcoming->step();
    } else {
      const Index ahead = c + entries_ahead(a, c, wide_dots_rows);
      TOPSVD_UNROLL for (const T* row : rows) fetch_near(row, ahead);
    }
#pragma GCC unroll 4
    for (Index u = 0; u < line; u += run) in_place(c + u);
  }
  for (; c + run <= cols.end; c += run) in_place(c);
  if (run > 1 && c < cols.end) {
    T last[wide_dots_rows][run];
    for (int i = 0; i < wide_dots_rows; ++i) {
      for (Index u = 0; u < run; ++u) last[i][u] = c + u < cols.end ? rows[i][c + u] : 0;
    }
    accumulate(c, [&](int i) { return last[i]; });
  }
  TOPSVD_UNROLL for (int i = 0; i < wide_dots_rows; ++i) {
    TOPSVD_UNROLL for (int r = 0; r < Registers; r += run) {
      if (i >= a.rows) break;
      add_to<lanes>(out.row(i) + Index{r} * vectors_per_register<T>,
                    sum_runs<run>(sums[i] + r, Registers - r, std::make_index_sequence<lanes>()));
    }
  }
}

template <class T>
void wide_dots(View<const T> a, View<const T> quads, View<T> out, Upcoming upcoming) {
  constexpr int per_quad = quad / vectors_per_register<T>;
  constexpr int most_quads = wide_dots_registers / per_quad;
  constexpr Index piece = Index{128} * run_length<T>;  // Rounding grows with the length of a sum.
  Prefetcher ahead(upcoming, ceil_div(a.rows, wide_dots_rows) * ceil_div(quads.rows, most_quads) *
                                 (a.cols * bytes_of<T> / cache_line));
  for (Index top = 0; top < a.rows; top += wide_dots_rows) {
    const Range rows = Range{0, a.rows}.piece(top, wide_dots_rows);
    for (Index c = 0; c < a.cols; c += piece) {
      for (Index q = 0; q < quads.rows;) {
        // A last tile of one register would wait on its own sums.
        const Index rest = quads.rows - q;
        const Index count = rest == 5 && most_quads == 4 ? 3 : least(rest, most_quads);
        with_constant<most_quads>(count, [&](auto width) {
          wide_dots_tile<decltype(width)::value * per_quad>(
              a.row_range(rows), Range{0, a.cols}.piece(c, piece), quads.row_range({q, q + count}),
              out.row_range(rows).col_range({q * quad, out.cols}),
              upcoming.rows > 0 ? &ahead : nullptr);
        });
        q += count;
      }
    }
  }
}

/// out += coefficients^T a, for `Count` vectors and `Width` registers of each row. One register may
/// be ragged.
template <int Count, int Width, class T>
TOPSVD_INLINE void wide_combine_tile(View<const T> a, View<const T> coefficients, View<T> out,
                                     Index ahead) {
  constexpr int lanes = native_lanes<T>;
  Vec<T> sums[Count][Width] = {};
  const T* row = a.data;
  const T* factors = coefficients.data;
#pragma GCC unroll 2
  for (Index i = 0; i < a.rows; ++i, row += a.stride, factors += coefficients.stride) {
    Vec<T> entries[Width];
    TOPSVD_UNROLL for (Index w = 0; w < Width; ++w) {
      entries[w] =
          Width == 1 ? load_first(row, least(lanes, a.cols)) : load<lanes>(row + w * lanes);
      if (w * vector_bytes % cache_line == 0) fetch_near(row, w * lanes + ahead);
    }
    TOPSVD_UNROLL for (int j = 0; j < Count; ++j) {
      TOPSVD_UNROLL for (int w = 0; w < Width; ++w)
          multiply_add(sums[j][w], factors[j], entries[w]);
    }
  }
  T* to = out.data;
  TOPSVD_UNROLL for (int j = 0; j < Count; ++j) {
    if (j >= out.rows) break;
    to = opaque(j == 0 ? to : to + out.stride);
    TOPSVD_UNROLL for (Index w = 0; w < Width; ++w) add_to<lanes>(to + w * lanes, sums[j][w]);
  }
}

/// Adds as many whole tiles as fit from column `first` on, and returns the column after them.
template <int Count, int Width, class T>
[[gnu::noinline]] Index wide_combine_band(const View<const T> a, Index first,
                                          const View<const T> coefficients, const View<T> out,
                                          Prefetcher* upcoming) {
  constexpr Index span = Index{Width} * native_lanes<T>;
  for (; first + (Width == 1 ? 1 : span) <= a.cols; first += span) {
    const Index ahead = entries_ahead(a, first, a.rows);
    const auto tile = [&](auto count, Index j) __attribute__((always_inline)) {
      if (upcoming != nullptr) upcoming->step();
      wide_combine_tile<decltype(count)::value, Width>(
          a.col_range({first, a.cols}), coefficients.col_range({j, out.rows}),
          out.row_range({j, out.rows}).col_range({first, a.cols}), ahead);
    };
    constexpr int rest = Count == 2 * quad && Width > 1 ? quad : 0;
    Index j = 0;
    for (; j + rest < out.rows; j += Count) tile(Constant<Count>{}, j);
    if constexpr (rest > 0) {
      if (j < out.rows) tile(Constant<rest>{}, j);
    }
  }
  return first;
}

template <class T>
void wide_combine(View<const T> a, View<const T> coefficients, View<T> out, Upcoming upcoming) {
  constexpr int count = many_registers ? 2 * quad : quad;
  auto whole_tiles = wide_combine_band<count, 3, T>;
  if constexpr (many_registers) {
    if (ceil_div(out.rows, quad) == 3) whole_tiles = wide_combine_band<3 * quad, 2, T>;
  }
  // Memory serves only so many streams well, but each band reads and writes all of `out`.
  Index band = out.rows <= 8 ? 12 : upcoming.rows > 0 ? 48 : 16;
  // Each quad reads the band again, and rows that are whole pages apart share L1's eight ways.
  if (count == quad && a.stride * bytes_of<T> % page_bytes == 0) band = 6;
  Prefetcher ahead(upcoming, ceil_div(a.rows, band) * ceil_div(out.rows, count) *
                                 ceil_div(a.cols, Index{3} * native_lanes<T>));
  Prefetcher* const paced = upcoming.rows > 0 ? &ahead : nullptr;
  for (Index top = 0; top < a.rows; top += band) {
    const Range rows = Range{0, a.rows}.piece(top, band);
    const Index done = whole_tiles(a.row_range(rows), 0, coefficients.row_range(rows), out, paced);
    wide_combine_band<2 * quad, 1, T>(a.row_range(rows), done, coefficients.row_range(rows), out,
                                      paced);
  }
}

}  // namespace topsvd::TOPSVD_ISA

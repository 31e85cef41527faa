// Sparse products. A table interleaves the block's vectors, so each non-zero is one vector FMA.
#pragma once

#include "kernels/simd.hpp"
#include "support/compensated_sum.hpp"

namespace topsvd::TOPSVD_ISA {

inline constexpr int sparse_unroll = 8;

/// A gather fetches the indices of batches to come and a scatter their values, so that memory is
/// busy during both.
template <class Entry>
TOPSVD_INLINE void fetch_ahead(const Entry* at) {
  fetch(reinterpret_cast<std::uintptr_t>(at) + 4096 * sizeof(Entry));
}

/// The pieces of different lines lie apart in memory, so the next entries to fetch are those of a
/// later line of the batch.
template <class T>
TOPSVD_INLINE SparseLine<T> line_to_fetch(const SparseBatch<T>& batch, Index line) {
  return batch.lines[least(line + 2, batch.count - 1)];
}

/// One row of a table, in registers.
template <class T, int Width>
struct TableRow {
  static constexpr int lanes = Width < native_lanes<T> ? Width : native_lanes<T>;
  static constexpr int count = Width / lanes;
  Vec<T, lanes> parts[count] = {};

  TOPSVD_INLINE static TableRow at(const T* from) {
    TableRow row;
    TOPSVD_UNROLL for (Index v = 0; v < count; ++v) row.parts[v] = load<lanes>(from + v * lanes);
    return row;
  }
  TOPSVD_INLINE void add(T factor, const TableRow& other) {
    TOPSVD_UNROLL for (int v = 0; v < count; ++v) parts[v] += factor * other.parts[v];
  }
  TOPSVD_INLINE void write(T* to) const {
    TOPSVD_UNROLL for (Index v = 0; v < count; ++v) store<lanes>(to + v * lanes, parts[v]);
  }
};

/// Calls body(value, its place in the unrolled loop, its row of the table) for each entry.
template <class I, int Width, class T, class Entry, class Stream, class Body>
TOPSVD_INLINE void for_each_entry(const SparseBatch<T>& batch, SparseLine<T> line,
                                  SparseLine<T> later, View<Entry> table, const Stream* stream,
                                  Body body) {
  const auto* indices = static_cast<const I*>(line.indices);
  constexpr Index row_bytes = Width * bytes_of<T>;
  const auto origin = reinterpret_cast<std::uintptr_t>(table.data) - batch.first_index * row_bytes;
  const auto address = [&](Index e) { return origin + indices[e] * row_bytes; };
  const auto row = [&](Index e) {
    return reinterpret_cast<Entry*>(address(e));  // NOLINT(*-int-to-ptr)
  };
  // A table beyond L2 keeps the core waiting, unless many of its rows are on their way at once.
  const bool fetches_rows = batch.runs_on && table.rows * row_bytes > Index{512} << 10;
  const auto fetch_row = [&](Index e) __attribute__((always_inline)) {
    for (Index at = 0; at < row_bytes; at += cache_line) fetch(address(e + sparse_lookahead) + at);
  };
  Index e = 0;
  for (; e + sparse_unroll <= line.count; e += sparse_unroll) {
    if (batch.runs_on) {
      fetch_ahead(stream + e);
    } else {
      fetch(reinterpret_cast<std::uintptr_t>(later.indices) + e * bytes_of<I>);
      fetch(reinterpret_cast<std::uintptr_t>(later.values) + e * bytes_of<T>);
    }
    if (fetches_rows) {
      TOPSVD_UNROLL for (int u = 0; u < sparse_unroll; ++u) fetch_row(e + u);
    }
    TOPSVD_UNROLL for (int u = 0; u < sparse_unroll; ++u) body(line.values[e + u], u, row(e + u));
  }
  for (; e < line.count; ++e) {
    if (fetches_rows) fetch_row(e);
    body(line.values[e], 0, row(e));
  }
}

/// Independent sums hide the FMA's latency.
template <class Row>
inline constexpr int gather_chains = Row::count > 2 ? 1 : 4;

template <class I, int Width, class T>
TOPSVD_INLINE TableRow<T, Width> gather_line(const SparseBatch<T>& batch, SparseLine<T> line,
                                             SparseLine<T> later, View<const T> table) {
  using Row = TableRow<T, Width>;
  constexpr int chains = gather_chains<Row>;
  Row sums[chains];
  const auto add_entry = [&](T value, int place, const T* row) __attribute__((always_inline)) {
    sums[place % chains].add(value, Row::at(row));
  };
  for_each_entry<I, Width>(batch, line, later, table, static_cast<const I*>(line.indices),
                           add_entry);
  TOPSVD_UNROLL for (int c = 1; c < chains; ++c) sums[0].add(1, sums[c]);
  return sums[0];
}

template <class I, int Width, class T>
void gather_lines(SparseBatch<T> batch, View<const T> table, T* out) {
  using Row = TableRow<T, Width>;
  constexpr Index piece = Index{128} * gather_chains<Row>;  // Rounding grows with a sum's length.
  for (Index i = 0; i < batch.count; ++i) {
    const SparseLine<T> line = batch.lines[i];
    if (line.count <= piece) {
      gather_line<I, Width>(batch, line, line_to_fetch(batch, i), table).write(out + i * Width);
      continue;
    }
    CompensatedSum<Vec<T, Row::lanes>> totals[Row::count];
    for (Index e = 0; e < line.count; e += piece) {
      const SparseLine<T> part{static_cast<const I*>(line.indices) + e, line.values + e,
                               least(piece, line.count - e)};
      const Row sum = gather_line<I, Width>(batch, part, line_to_fetch(batch, i), table);
      TOPSVD_UNROLL for (int v = 0; v < Row::count; ++v) totals[v].add(sum.parts[v]);
    }
    TOPSVD_UNROLL for (Index v = 0; v < Row::count; ++v) {
      store<Row::lanes>(out + i * Width + v * Row::lanes, totals[v].total);
    }
  }
}

template <class I, int Width, class T>
void scatter_lines(SparseBatch<T> batch, const T* coefficients, View<T> table) {
  using Row = TableRow<T, Width>;
  for (Index i = 0; i < batch.count; ++i) {
    const SparseLine<T> line = batch.lines[i];
    const Row coefficient = Row::at(coefficients + i * Width);
    const auto add_entry = [&](T value, int /*place*/, T* row) __attribute__((always_inline)) {
      Row sum = Row::at(row);
      sum.add(value, coefficient);
      sum.write(row);
    };
    for_each_entry<I, Width>(batch, line, line_to_fetch(batch, i), table, line.stored, add_entry);
  }
}

/// Calls body(an index of the batch's type, Constant<width>).
template <class Body>
TOPSVD_INLINE void with_layout(bool wide_indices, Index width, Body body) {
  const auto with_width = [&](auto index) {
    if (width == 1) body(index, Constant<1>{});
    if (width == 4) body(index, Constant<4>{});
    if (width == 8) body(index, Constant<8>{});
    if (width == 16) body(index, Constant<16>{});
  };
  wide_indices ? with_width(std::int64_t{}) : with_width(std::int32_t{});
}

template <class T>
void gather(const SparseBatch<T>& batch, View<const T> table, View<T> out) {
  with_layout(batch.wide_indices, table.cols, [&](auto index, auto width) {
    gather_lines<decltype(index), decltype(width)::value>(batch, table, out.data);
  });
}

template <class T>
void scatter(const SparseBatch<T>& batch, View<const T> coefficients, View<T> table) {
  with_layout(batch.wide_indices, table.cols, [&](auto index, auto width) {
    scatter_lines<decltype(index), decltype(width)::value>(batch, coefficients.data, table);
  });
}

template <class T>
void multiply_slab(SlabColumns<T> columns, const T* slab, View<T> sums) {
  using Row = TableRow<T, slab_width<T>>;
  constexpr int chains = Row::count > 2 ? 2 : 4;
  for (Index c = 0; c < sums.rows; ++c) {
    const SlabEntry<T>* entry = columns.entries + columns.starts[c];
    const SlabEntry<T>* end = columns.entries + columns.starts[c + 1];
    if (entry == end) continue;
    Row own[chains];
    for (; entry < end; entry += columns.step) {
      TOPSVD_UNROLL for (int u = 0; u < columns.step; ++u) {
        own[u % chains].add(entry[u].value, Row::at(opaque(slab + entry[u].row_start)));
      }
    }
    TOPSVD_UNROLL for (int u = 1; u < chains; ++u) own[0].add(1, own[u]);
    own[0].add(1, Row::at(sums.row(c)));
    own[0].write(sums.row(c));
  }
}

}  // namespace topsvd::TOPSVD_ISA

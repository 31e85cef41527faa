// Sparse products. A table interleaves the block's vectors, so each non-zero is one vector FMA.
#pragma once

#include "kernels/simd.hpp"

namespace topsvd::TOPSVD_ISA {

inline constexpr int sparse_unroll = 8;

/// A gather fetches the indices of batches to come and a scatter their values, so that memory is
/// busy during both.
template <class Entry>
TOPSVD_INLINE void fetch_ahead(const Entry* at) {
  fetch(reinterpret_cast<std::uintptr_t>(at) + 4096 * sizeof(Entry));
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

template <class I, int Width, class T>
void gather_lines(SparseBatch<T> batch, const T* table, T* out) {
  using Row = TableRow<T, Width>;
  constexpr int chains = Row::count > 2 ? 1 : 4;  // Independent sums hide the FMA's latency.
  for (Index i = 0; i < batch.count; ++i) {
    const SparseLine<T> line = batch.lines[i];
    const auto* indices = static_cast<const I*>(line.indices);
    const auto row = [&](Index e) {
      return Row::at(table + (indices[e] - batch.first_index) * Width);
    };
    Row sums[chains];
    Index e = 0;
    for (; e + sparse_unroll <= line.count; e += sparse_unroll) {
      fetch_ahead(indices + e);
      TOPSVD_UNROLL for (int u = 0; u < sparse_unroll; ++u) {
        sums[u % chains].add(line.values[e + u], row(e + u));
      }
    }
    for (; e < line.count; ++e) sums[0].add(line.values[e], row(e));
    TOPSVD_UNROLL for (int c = 1; c < chains; ++c) sums[0].add(1, sums[c]);
    sums[0].write(out + i * Width);
  }
}

template <class I, int Width, class T>
void scatter_lines(SparseBatch<T> batch, const T* coefficients, T* table) {
  using Row = TableRow<T, Width>;
  for (Index i = 0; i < batch.count; ++i) {
    const SparseLine<T> line = batch.lines[i];
    const auto* indices = static_cast<const I*>(line.indices);
    const Row coefficient = Row::at(coefficients + i * Width);
    const auto add_entry = [&](Index e) __attribute__((always_inline)) {
      T* target = table + (indices[e] - batch.first_index) * Width;
      Row sum = Row::at(target);
      sum.add(line.values[e], coefficient);
      sum.write(target);
    };
    Index e = 0;
    for (; e + sparse_unroll <= line.count; e += sparse_unroll) {
      fetch_ahead(line.values + e);
      TOPSVD_UNROLL for (int u = 0; u < sparse_unroll; ++u) add_entry(e + u);
    }
    for (; e < line.count; ++e) add_entry(e);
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
    gather_lines<decltype(index), decltype(width)::value>(batch, table.data, out.data);
  });
}

template <class T>
void scatter(const SparseBatch<T>& batch, View<const T> coefficients, View<T> table) {
  with_layout(batch.wide_indices, table.cols, [&](auto index, auto width) {
    scatter_lines<decltype(index), decltype(width)::value>(batch, coefficients.data, table.data);
  });
}

}  // namespace topsvd::TOPSVD_ISA

// A few hundred sparse rows, regrouped by column for the Gram matrix.
#pragma once

#include "sources/sparse/compressed.hpp"

namespace topsvd {

/// A matrix whose lines are its rows, or else sorted.
struct OrderedColumns {
  const CompressedMatrix& matrix;
  bool sorted;
  std::vector<Index> order;  ///< The columns, as the Gram matrix is to have them.
};

template <class T>
class Band {
 public:
  static constexpr Index most_rows = 512;  // A slab of this many rows is not much larger than L1.

  void load(const OrderedColumns& input, const Standardization& standardization, Range rows) {
    ValueReader<T> reader(input.matrix, input.sorted, standardization);
    starts_.resize(input.order.size() + 1);
    input.matrix.lines_are_rows ? regroup(input, reader, rows) : cut(input, reader, rows);
    if (standardization.root_weights.empty()) return;
    for (SlabEntry<T>& entry : entries_) {
      const Index row = rows.begin + entry.row_start / slab_width<T>;
      entry.value = static_cast<T>(entry.value * standardization.root_weights[row]);
    }
  }

  SlabColumns<T> from(Index col) const { return {entries_.data(), &starts_[col]}; }

  /// Calls body(an entry's place in the slab of these columns, its value).
  template <class Body>
  void for_each_in_slab(Range cols, Body body) const {
    for (Index c = cols.begin; c < cols.end; ++c) {
      for (Index e = starts_[c]; e < starts_[c + 1]; ++e) {
        body(entries_[e].row_start + (c - cols.begin), entries_[e].value);
      }
    }
  }

 private:
  static SlabEntry<T> entry(Index row, T value) {
    return {static_cast<std::uint32_t>(row * slab_width<T>), value};
  }

  /// A counting sort.
  void regroup(const OrderedColumns& input, ValueReader<T>& reader, Range rows) {
    std::vector<Index> next(input.order.size());
    const Range stored = input.matrix.entries_in(rows);
    for (Index e = stored.begin; e < stored.end; ++e) ++next[input.matrix.indices[e]];
    for (Index c = 0; c < length(next); ++c) {
      const Index count = std::exchange(next[input.order[c]], starts_[c]);
      starts_[c + 1] = starts_[c] + round_up(count, SlabColumns<T>::step);
    }
    entries_.clear();
    // Writing the padding also brings into cache the memory that is then written in random order.
    entries_.resize(starts_.back());
    for (Index row = rows.begin; row < rows.end; ++row) {
      reader.for_each_position(row, [&, own = row - rows.begin](Index col, T value) {
        entries_[next[col]++] = entry(own, value);
      });
    }
  }

  void cut(const OrderedColumns& input, ValueReader<T>& reader, Range rows) {
    const CompressedMatrix& matrix = input.matrix;
    T buffer[most_rows];
    entries_.clear();
    for (Index c = 0; c < length(input.order); ++c) {
      const Range part = matrix.among(matrix.line(input.order[c]), rows);
      const T* values = reader.read(input.order[c], part, buffer);
      starts_[c + 1] = starts_[c] + round_up(part.size(), SlabColumns<T>::step);
      entries_.resize(starts_[c + 1]);
      for (Index e = 0; e < part.size(); ++e) {
        entries_[starts_[c] + e] = entry(matrix.indices[part.begin + e] - rows.begin, values[e]);
      }
    }
  }

  std::vector<SlabEntry<T>> entries_;
  std::vector<Index> starts_;
};

}  // namespace topsvd

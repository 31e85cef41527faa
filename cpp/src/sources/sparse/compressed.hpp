// A compressed sparse matrix as lines: the rows of CSR, or the columns of CSC.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "sources/source.hpp"

namespace topsvd {

struct IndexArray {
  const void* data = nullptr;
  Index size = 0;
  bool wide = false;  ///< 64 bits rather than 32.

  Index operator[](Index i) const {
    return wide ? static_cast<const std::int64_t*>(data)[i]
                : static_cast<const std::int32_t*>(data)[i];
  }
  const void* at(Index i) const { return static_cast<const std::byte*>(data) + i * (wide ? 8 : 4); }
};

struct CompressedMatrix {
  Index rows = 0;
  Index cols = 0;
  bool lines_are_rows = true;
  IndexArray starts;
  IndexArray indices;
  RawMatrix values;  ///< They are held as a matrix of one row.

  Index lines() const { return lines_are_rows ? rows : cols; }
  Index line_length() const { return lines_are_rows ? cols : rows; }
  Range line(Index i) const { return {starts[i], starts[i + 1]}; }
  Range entries_in(Range some) const { return {starts[some.begin], starts[some.end]}; }
  Index entries() const { return starts[lines()]; }
  Position position(Index line, Index index) const {
    return lines_are_rows ? Position{line, index} : Position{index, line};
  }
  /// The value of several entries at one position, given their sum. For booleans, true plus true is
  /// true.
  double stored_sum(double sum) const {
    return values.element == Element::boolean ? std::min(sum, 1.0) : sum;
  }
  /// The entries of `part`, whose indices must ascend, that come before index `end`.
  Range before(Range part, Index end) const;
  /// The same for those whose indices are `wanted`.
  Range among(Range part, Range wanted) const {
    return before({before(part, wanted.begin).end, part.end}, wanted.end);
  }
  /// Share `part` of the lines, out of `parts` with about as many entries each.
  Range share_of_lines(int part, int parts) const;
  /// In proportion to each column's entries, as a few thousand rows show them.
  Vector sampled_column_counts() const;
};

struct Structure {
  bool sorted = true;  ///< Each line's indices strictly ascend, so none is repeated.
  Index longest_line = 0;
};

/// Throws std::invalid_argument unless every index is in bounds.
Structure check_structure(Team& team, const CompressedMatrix& matrix);

/// Reads lines' values as T, with a standardization's changes to them.
template <class T>
class ValueReader {
 public:
  ValueReader(const CompressedMatrix& matrix, bool sorted, const Standardization& standardization)
      : matrix_(matrix), sorted_(sorted), standardization_(standardization) {
    const RawMatrix& values = matrix.values;
    plain_ = values.element == element_of<T> && !values.swapped && values.col_step == bytes_of<T> &&
             reinterpret_cast<std::uintptr_t>(values.data) % sizeof(T) == 0;
    in_place_ = plain_ && !standardization.changes_entries();
    only_fills_ = standardization.prescale.empty() && !standardization.has_zero_weights &&
                  std::ranges::all_of(standardization.shift, [](double x) { return x == 0; });
  }

  /// The values at `part` of a line: in place, or in `buffer`, which must hold them.
  const T* read(Index line, Range part, T* buffer) {
    if (in_place_) return as_stored(part);
    convert(part, buffer);
    const bool repeats_may_overshoot = !sorted_ && matrix_.values.element == Element::boolean;
    if (!standardization_.changes_entries() && !repeats_may_overshoot) return buffer;
    if (sorted_ && only_fills_) return filled(line, part, buffer);
    // The shift applies once to each position.
    const auto is_first = merge_repeats(part, has_repeats(part), buffer);
    for (Index e = 0; e < part.size(); ++e) {
      if (!is_first(e)) continue;
      const Position at = matrix_.position(line, matrix_.indices[part.begin + e]);
      buffer[e] =
          static_cast<T>(standardization_.staged(matrix_.stored_sum(buffer[e]), at.row, at.col));
    }
    return buffer;
  }

  /// Calls body(index, value) once for each position in a line, with repeats added together.
  template <class Body>
  void for_each_position(Index line, Body body) {
    const Range part = matrix_.line(line);
    own_.resize(std::max(length(own_), part.size()));
    const T* values = read(line, part, own_.data());
    const bool repeats = has_repeats(part);
    if (repeats && in_place_) values = std::copy_n(values, part.size(), own_.data()) - part.size();
    const auto is_first = merge_repeats(part, repeats, own_.data());
    const auto visit = [&](const auto* indices) {
      for (Index e = 0; e < part.size(); ++e) {
        if (is_first(e)) body(indices[e], values[e]);
      }
    };
    const void* indices = matrix_.indices.at(part.begin);
    matrix_.indices.wide ? visit(static_cast<const std::int64_t*>(indices))
                         : visit(static_cast<const std::int32_t*>(indices));
  }

  bool in_place() const { return in_place_; }
  /// Null unless the values are stored as T.
  const T* as_stored(Range part) const {
    return plain_ ? reinterpret_cast<const T*>(matrix_.values.data) + part.begin : nullptr;
  }

 private:
  void convert(Range part, T* to) const {
    if (plain_) {
      std::copy_n(as_stored(part), part.size(), to);
    } else {
      kernels<T>().stage(matrix_.values.part({0, 1}, part), {}, {to, 1, part.size(), 0});
    }
  }

  /// Gaps are few, so a loop with no branch marks them, and only then are they searched for.
  const T* filled(Index line, Range part, T* values) {
    const auto code = static_cast<T>(standardization_.missing_code);
    const Index count = part.size();
    marks_.resize(std::max(length(marks_), count + 1));
    char* marks = marks_.data();
    for (Index e = 0; e < count; ++e) {
      marks[e] = static_cast<char>(int{std::isnan(values[e])} | int{values[e] == code});
    }
    const std::string_view marked(marks, count);
    for (auto e = marked.find(1); e != marked.npos; e = marked.find(1, e + 1)) {
      const Position at =
          matrix_.position(line, matrix_.indices[part.begin + static_cast<Index>(e)]);
      values[e] = static_cast<T>(entry_or(standardization_.fill, at.col, NAN));
    }
    return values;
  }

  /// Leaves each position's first entry in `first_entry_`. Entries that earlier lines left there
  /// lie outside `part`, and so are ignored.
  bool has_repeats(Range part) {
    if (sorted_) return false;
    first_entry_.resize(matrix_.line_length(), -1);
    Index* const first_entry = first_entry_.data();
    const IndexArray indices = matrix_.indices;
    bool found = false;
    for (Index e = part.end - 1; e >= part.begin; --e) {
      const Index later = std::exchange(first_entry[indices[e]], e);
      found |= (later > e) & (later < part.end);
    }
    return found;
  }

  /// Moves each repeat's value to the first entry at its position; returns a test for those.
  auto merge_repeats(Range part, bool repeats, T* values) const {
    const auto first_of = [this, part](Index e) {
      return first_entry_[matrix_.indices[part.begin + e]] - part.begin;
    };
    for (Index e = 0; repeats && e < part.size(); ++e) {
      if (first_of(e) != e) values[first_of(e)] += std::exchange(values[e], 0);
    }
    return [=](Index e) { return !repeats || first_of(e) == e; };
  }

  const CompressedMatrix& matrix_;
  bool sorted_;
  const Standardization& standardization_;
  bool plain_;  ///< The values are stored as T.
  bool in_place_;
  bool only_fills_;
  std::vector<T> own_;
  std::vector<char> marks_;
  std::vector<Index> first_entry_;
};

/// Cuts lines into batches for the kernels.
template <class T>
class BatchReader {
 public:
  static constexpr Index most_lines = 64;

  BatchReader(const CompressedMatrix& matrix, const Structure& structure,
              const Standardization& standardization)
      : matrix_(matrix),
        values_(matrix, structure.sorted, standardization),
        buffer_(values_.in_place() ? Array<T>()
                                   : Array<T>(1, entries_per_batch + structure.longest_line)) {}

  /// Calls body(batch, its lines). part_of(line) gives the entries wanted from each line.
  template <class Part, class Body>
  void for_each_batch(Team& team, Range lines, Index first_index, Part part_of, Body body) {
    // A batch that must be converted is kept short, so that it lies within what the kernels have
    // already fetched.
    const Index most_entries = values_.in_place() ? entries_per_batch : entries_per_batch / 4;
    for (Index first = lines.begin; first < lines.end;) {
      team.checkpoint();
      Index count = 0;
      Index used = 0;
      for (; first + count < lines.end && count < most_lines && used < most_entries; ++count) {
        const Range part = part_of(first + count);
        T* room = values_.in_place() ? nullptr : buffer_.data + used;
        lines_[count] = {matrix_.indices.at(part.begin), values_.read(first + count, part, room),
                         part.size()};
        if (const T* stored = values_.as_stored(part)) lines_[count].stored = stored;
        used += part.size();
      }
      const Range stored = matrix_.entries_in({first, first + count});
      const bool runs_on =
          used == stored.size() && stored.end + sparse_lookahead <= matrix_.entries();
      body(SparseBatch<T>{lines_.data(), count, matrix_.indices.wide, first_index, runs_on},
           Range{first, first + count});
      first += count;
    }
  }

  template <class Body>
  void for_each_batch(Team& team, Range lines, Body body) {
    for_each_batch(team, lines, 0, [&](Index line) { return matrix_.line(line); }, body);
  }

 private:
  // This many are still in L2 for their second use.
  static constexpr Index entries_per_batch = 8192;

  const CompressedMatrix& matrix_;
  ValueReader<T> values_;
  Array<T> buffer_;
  std::array<SparseLine<T>, most_lines> lines_{};
};

}  // namespace topsvd

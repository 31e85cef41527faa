#include "sources/sparse/compressed.hpp"

#include <stdexcept>
#include <string>

namespace topsvd {
namespace {

[[noreturn]] void refuse_corrupt(const std::string& fault) {
  throw std::invalid_argument("the sparse matrix is corrupt: " + fault +
                              "; rebuild it from its entries");
}

/// The first i in `range` for which `reached` holds, as it does for all after.
template <class Test>
Index first_where(Range range, Test reached) {
  while (range.size() > 0) {
    const Index middle = range.begin + range.size() / 2;
    range = reached(middle) ? Range{range.begin, middle} : Range{middle + 1, range.end};
  }
  return range.begin;
}

template <class I>
bool check_line(const I* indices, Range line, Index limit) {
  if (line.size() == 0) return true;
  int disorder = 0;
  for (Index e = line.begin + 1; e < line.end; ++e) disorder |= indices[e] <= indices[e - 1];
  I low = indices[line.begin];
  I high = indices[line.end - 1];
  for (Index e = line.begin; disorder != 0 && e < line.end; ++e) {
    low = std::min(low, indices[e]);
    high = std::max(high, indices[e]);
  }
  if (low < 0 || high >= limit) {
    refuse_corrupt("index " + std::to_string(low < 0 ? low : high) + " is outside [0, " +
                   std::to_string(limit) + ")");
  }
  return disorder == 0;
}

}  // namespace

/// Each step of a search in a long line misses the cache, so the search starts where the index
/// would be if the entries were evenly spaced.
Range CompressedMatrix::before(Range part, Index end) const {
  if (part.size() == 0 || indices[part.begin] >= end) return {part.begin, part.begin};
  if (end >= line_length()) return part;
  const Index first = indices[part.begin];
  const double share = real(end - first) / real(line_length() - first);
  Index low = part.begin + least(part.size() - 1, static_cast<Index>(share * real(part.size())));
  Index high = low + 1;
  for (Index step = 16; indices[low] >= end; step *= 4) {
    high = std::exchange(low, std::max(part.begin, low - step));
  }
  for (Index step = 16; high < part.end && indices[high] < end; step *= 4) {
    low = std::exchange(high, least(part.end, high + step));
  }
  return {part.begin, first_where({low + 1, high}, [&](Index e) { return indices[e] >= end; })};
}

Range CompressedMatrix::share_of_lines(int part, int parts) const {
  constexpr Index entries_per_line = 8;  // An empty line costs as much as this many entries.
  const Range work = share(entries() + entries_per_line * lines(), part, parts);
  const auto line_at = [&](Index done) {
    return first_where({0, lines()},
                       [&](Index i) { return starts[i] + entries_per_line * i >= done; });
  };
  return {line_at(work.begin), line_at(work.end)};
}

Vector CompressedMatrix::sampled_column_counts() const {
  Vector counts(cols);
  if (!lines_are_rows) {
    for (Index c = 0; c < cols; ++c) counts[c] = real(line(c).size());
    return counts;
  }
  for (Index row = 0; row < rows; row += ceil_div(rows, 2048)) {
    const Range own = line(row);
    for (Index e = own.begin; e < own.end; ++e) ++counts[indices[e]];
  }
  return counts;
}

Structure check_structure(Team& team, const CompressedMatrix& matrix) {
  if (matrix.starts.size != matrix.lines() + 1 || matrix.starts[0] != 0) {
    refuse_corrupt("its index pointer must start at 0 and have " +
                   std::to_string(matrix.lines() + 1) + " entries");
  }
  Structure structure;
  for (Index i = 0; i < matrix.lines(); ++i) {
    const Range line = matrix.line(i);
    if (line.end < line.begin)
      refuse_corrupt("its index pointer decreases at " + std::to_string(i));
    structure.longest_line = std::max(structure.longest_line, line.size());
  }
  if (matrix.entries() > least(matrix.indices.size, matrix.values.cols)) {
    refuse_corrupt("its index pointer runs past the end of its indices or values");
  }
  const int workers = team.workers_for(static_cast<double>(matrix.entries()) / 2);
  std::atomic<bool> sorted = true;
  team.run(workers, [&](int worker) {
    const Range lines = matrix.share_of_lines(worker, workers);
    const void* indices = matrix.indices.data;
    bool own = true;
    for (Index i = lines.begin; i < lines.end; ++i) {
      own &= matrix.indices.wide ? check_line(static_cast<const std::int64_t*>(indices),
                                              matrix.line(i), matrix.line_length())
                                 : check_line(static_cast<const std::int32_t*>(indices),
                                              matrix.line(i), matrix.line_length());
    }
    if (!own) sorted = false;
  });
  structure.sorted = sorted;
  return structure;
}

}  // namespace topsvd

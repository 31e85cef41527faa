#include "sources/sparse/strips.hpp"

namespace topsvd {

void Strips::cut(Team& team, const CompressedMatrix& matrix, int count) {
  constexpr double cycles_per_cut = 100;
  if (count == count_) return;
  cuts_ = Array<Index>(count + 1, matrix.lines());
  count_ = count;
  line_length_ = matrix.line_length();
  const int workers = team.workers_for(cycles_per_cut * count * real(matrix.lines()));
  team.run(workers, [&](int worker) {
    const Range lines = share(matrix.lines(), worker, workers, 8);
    for (Index i = lines.begin; i < lines.end; ++i) cuts_(0, i) = matrix.starts[i];
    for (int strip = 0; strip < count; ++strip) {
      team.checkpoint();
      cut_after(matrix, strip, lines);
    }
  });
}

/// Each search would wait for memory, so the likely places of a later one are fetched meanwhile.
void Strips::cut_after(const CompressedMatrix& matrix, int strip, Range lines) const {
  constexpr Index lead = 12;
  const Range own = indices(strip);
  const double part = real(own.size()) / real(line_length_ - own.begin);
  const auto rest_of = [&](Index i) { return Range{cuts_(strip, i), matrix.starts[i + 1]}; };
  for (Index i = lines.begin; i < lines.end; ++i) {
    const Range later = rest_of(least(i + lead, lines.end - 1));
    const Index likely = later.begin + static_cast<Index>(part * real(later.size()));
    for (const Index entry : {later.begin, likely - 16, likely, likely + 16}) {
      __builtin_prefetch(matrix.indices.at(std::clamp(entry, later.begin, later.end)));
    }
    cuts_(strip + 1, i) = matrix.before(rest_of(i), own.end).end;
  }
}

}  // namespace topsvd

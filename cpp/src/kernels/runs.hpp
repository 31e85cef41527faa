// Products in which a register holds a run, which is a few neighbouring entries, from each of
// several vectors. A row's run is repeated to meet them all, so a tile of sums can take more rows
// than if each vector had a register.
#pragma once

#include <utility>

#include "kernels/simd.hpp"

namespace topsvd::TOPSVD_ISA {

/// A run of entries, once for each vector of a register.
template <int Run, class T>
TOPSVD_INLINE Vec<T> repeat_run(const T* from) {
  if constexpr (Run == native_lanes<T>) {
    return load<Run>(from);
  } else if constexpr (Run == 1) {
    return broadcast<Vec<T>>(*from);
  } else if constexpr (Run * sizeof(T) == sizeof(double)) {
    return Vec<T>(broadcast<Vec<double>>(Vec<double, 1>(load<Run>(from))[0]));
  } else {
    return repeat_16_bytes(from);
  }
}

/// One number for each vector of a register, all along its run.
template <int Run, class T, std::size_t... Lane>
TOPSVD_INLINE Vec<T> fill_runs(const T* from, std::index_sequence<Lane...> /*lanes*/) {
  constexpr int count = native_lanes<T> / Run;
  if constexpr (count == 1) {
    return broadcast<Vec<T>>(*from);
  } else {
    const Vec<T> repeated = repeat_run<count>(from);
    return __builtin_shufflevector(repeated, repeated, (Lane / count * count + Lane / Run)...);
  }
}

/// The sum of each run in `Count` registers, in order. Those from `end` on count as zero.
template <int Count, class Entries, std::size_t... Lane>
TOPSVD_INLINE Entries sum_runs(const Entries* first, int end, std::index_sequence<Lane...> lanes) {
  if constexpr (Count == 1) {
    return end > 0 ? *first : Entries{};
  } else {
    const Entries a = sum_runs<Count / 2>(first, end, lanes);
    const Entries b = end > Count / 2
                          ? sum_runs<Count / 2>(first + Count / 2, end - Count / 2, lanes)
                          : Entries{};
    return __builtin_shufflevector(a, b, (2 * Lane)...) +
           __builtin_shufflevector(a, b, (2 * Lane + 1)...);
  }
}

}  // namespace topsvd::TOPSVD_ISA

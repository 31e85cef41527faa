// The tiles in which each kind of kernel takes a dense matrix.
#pragma once

#include <algorithm>

#include "sources/storage.hpp"

namespace topsvd {

/// A tile has `depth` of B's rows. One that is too large for the cache goes by in slices of `width`
/// of B's columns, once for each use.
struct Tiling {
  Index depth;
  Index width;
};

inline Tiling thin_tiling(const Storage& storage, Index number_bytes, Index vectors) {
  const Index inner = storage.inner();
  if (storage.along()) {
    // The tile stays in cache between its two uses.
    const Index row_bytes = inner * number_bytes;
    const Index group = active_kernels().tile_rows;
    // Each tile reads the whole block, so a wide block needs more rows to repay that.
    const Index fewest = row_bytes > Index{256} << 10 ? 2 : std::clamp<Index>(vectors / 2, 2, 8);
    return {group * std::clamp<Index>((Index{128} << 10) / row_bytes / group, fewest, 32), inner};
  }
  if (!storage.strided()) return {4096 / number_bytes, inner};
  // A strip is read twice, and one of a page from each line may still be in L3 the second time.
  // Otherwise long runs are best, since memory serves short ones slowly.
  const Index longest = 16384 / number_bytes;
  const bool stays = inner * 4096 <= Index{12} << 20;
  const Index run = vectors <= 8 ? longest : longest / 2;
  const Index depth = least(storage.outer(), stays ? longest / 4 : run);
  return {depth, 12 * least(stays ? 2 : 8, longest / depth)};
}

/// What a wide kernel keeps in L2, of the tile and again of the vectors.
inline constexpr Index cached_bytes = Index{320} << 10;

inline Index cached_lines(const Storage& storage, Index number_bytes) {
  return cached_bytes / (storage.inner() * number_bytes) / 12 * 12;
}

/// Whether a tile that stays in cache between its two uses is tall enough to repay the vectors.
inline bool wide_tile_stays(const Storage& storage, Index number_bytes, Index vectors) {
  return storage.along() && 2 * cached_lines(storage, number_bytes) >= vectors;
}

inline Tiling wide_tiling(const Storage& storage, Index number_bytes, Index vectors,
                          bool in_place) {
  constexpr Index grain = 48;  // Whole register tiles, both down and across.
  const Index inner = storage.inner();
  if (in_place && wide_tile_stays(storage, number_bytes, vectors)) {
    return {least(cached_lines(storage, number_bytes), 2 * grain), inner};
  }
  // Memory serves long runs best, but the vectors' share of a run must stay in cache. And a strip
  // of short runs may still be in L3 when it is read again.
  const bool short_runs = !in_place || (!storage.along() && inner * 3072 <= Index{8} << 20);
  const Index run_bytes =
      std::clamp<Index>(cached_bytes / vectors, 1024, short_runs ? 3072 : 16384);
  const Index run = run_bytes / number_bytes / grain * grain;
  const Index lines = in_place ? 4 * grain : grain;
  if (!storage.along()) return {run, lines};
  return {lines, round_up(ceil_div(inner, ceil_div(inner, run)), grain)};
}

inline Tiling tiling_for(const Storage& storage, Index number_bytes, Index vectors, bool in_place) {
  const Index inner = storage.inner();
  const BlockKernel kernel = storage.kernel_for(vectors, in_place);
  const Tiling tiling = kernel == BlockKernel::thin ? thin_tiling(storage, number_bytes, vectors)
                        : kernel == BlockKernel::wide
                            ? wide_tiling(storage, number_bytes, vectors, in_place)
                            : Tiling{192, ceil_div(inner, ceil_div(inner * number_bytes, 3072))};
  return {least(tiling.depth, storage.outer()), tiling.width};
}

}  // namespace topsvd

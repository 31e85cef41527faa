// The tiles in which each kind of kernel takes a dense matrix.
#pragma once

#include <algorithm>

#include "sources/kernel_choice.hpp"
#include "sources/storage.hpp"

namespace topsvd {

/// A tile has `depth` of B's rows. One that is too large for the cache goes by in slices of `width`
/// of B's columns, once for each use.
struct Tiling {
  Index depth;
  Index width;
};

inline Tiling thin_tiling(const Storage& storage, Index number_bytes, Index vectors) {
  const Tiles& tiles = active_profile().tiles;
  const Index inner = storage.inner();
  if (storage.along()) {
    constexpr Index most_rows = 96;
    const Index row_bytes = inner * number_bytes;
    // Each tile reads the whole block, so a wide block needs more rows to repay that.
    const Index fewest_rows =
        row_bytes > 2 * tiles.thin_bytes ? 6 : 3 * std::clamp<Index>(vectors / 2, 2, 8);
    const Index rows = std::clamp(tiles.thin_bytes / row_bytes, fewest_rows, most_rows);
    return {std::max<Index>(rows / tiles.thin_row_group, 1) * tiles.thin_row_group, inner};
  }
  if (!storage.strided()) return {page_bytes / number_bytes, inner};
  // A strip is read twice, and one of a page from each line may still be in L3 the second time.
  // Otherwise long runs are best, since memory serves short ones slowly.
  const Index longest = tiles.longest_run_bytes / number_bytes;
  const bool stays = inner * page_bytes <= tiles.strip_in_l3_bytes;
  const Index run = vectors <= 8 ? longest : longest / 2;
  const Index depth = least(storage.outer(), stays ? page_bytes / number_bytes : run);
  return {depth, 12 * least(stays ? 2 : 8, longest / depth)};
}

inline Tiling packed_tiling(const Storage& storage, Index number_bytes) {
  const Tiles& tiles = active_profile().tiles;
  if (!storage.along()) return {tiles.packed_run_bytes / number_bytes, tiles.packed_lines_across};
  const Index slices = ceil_div(storage.inner() * number_bytes, tiles.packed_run_bytes);
  return {tiles.packed_lines_along, ceil_div(storage.inner(), slices)};
}

inline Tiling tiling_for(const Storage& storage, ProductKernel kernel, Index number_bytes,
                         Index vectors) {
  const Tiling tiling = kernel == ProductKernel::thin ? thin_tiling(storage, number_bytes, vectors)
                                                      : packed_tiling(storage, number_bytes);
  return {least(tiling.depth, storage.outer()), tiling.width};
}

}  // namespace topsvd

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

inline Tiling tiling_for(const Storage& storage, Index number_bytes, Index vectors) {
  const Index inner = storage.inner();
  const Tiling tiling = Storage::kernel_for(vectors) == BlockKernel::thin
                            ? thin_tiling(storage, number_bytes, vectors)
                        : !storage.along()
                            ? Tiling{3072 / number_bytes, 96}
                            : Tiling{192, ceil_div(inner, ceil_div(inner * number_bytes, 3072))};
  return {least(tiling.depth, storage.outer()), tiling.width};
}

}  // namespace topsvd

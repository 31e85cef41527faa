// The kernels that a plan can name. The plan chooses and prices them, and a source runs them.
#pragma once

#include "kernels/kernels.hpp"

namespace topsvd {

/// How a dense matrix is multiplied by a block of vectors.
enum class ProductKernel : std::uint8_t {
  thin,          ///< Tile by tile, four vectors at a time.
  packed,        ///< Tile by tile, by `gemm`.
  fused_rows,    ///< Both halves of B^T B on a few rows at once, with no buffer.
  packed_calls,  ///< Both halves on genotypes, which are decoded in registers.
};

/// A solver's blocks vary in width, so a plan names the kernel for each width.
struct KernelChoice {
  Index most_thin = active_profile().crossovers.most_thin_vectors;
  Index most_fused = 0;
  bool multiplies_calls = false;

  /// For a product with B alone.
  ProductKernel for_half(Index vectors) const {
    return vectors <= most_thin ? ProductKernel::thin : ProductKernel::packed;
  }
  /// For a product with B^T B.
  ProductKernel for_normal(Index vectors) const {
    if (multiplies_calls) return ProductKernel::packed_calls;
    return vectors >= vector_group && vectors <= most_fused ? ProductKernel::fused_rows
                                                            : for_half(vectors);
  }
};

/// How a Gram matrix is summed.
enum class GramPanel : std::uint8_t {
  floats,     ///< In floating point: by our own kernel, or on the portable route by `syrk`.
  quantized,  ///< From entries rounded to 16 bits, unless they are whole numbers.
  bytes,      ///< From stored bytes. A block that has no plain bytes is `quantized` instead.
  sparse,     ///< From stored entries alone, with no offset, factor or probe.
};

constexpr bool is_in_integers(GramPanel panel) {
  return panel == GramPanel::quantized || panel == GramPanel::bytes;
}

}  // namespace topsvd

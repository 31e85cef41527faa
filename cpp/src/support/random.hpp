// Seeded random starts.
#pragma once

#include <cstdint>
#include <random>

#include "support/view.hpp"

namespace topsvd {

class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  /// Uniform on [-1, 1), from raw bits: the standard distributions differ between libraries.
  void fill(Block block) {
    for (Index i = 0; i < block.rows; ++i) {
      for (Index j = 0; j < block.cols; ++j) {
        block(i, j) = static_cast<double>(static_cast<std::int64_t>(engine_())) * 0x1p-63;
      }
    }
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace topsvd

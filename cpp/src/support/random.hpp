// Seeded random starts.
#pragma once

#include <bit>
#include <cstdint>
#include <random>

#include "support/team.hpp"

namespace topsvd {

class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  /// Makes all later numbers depend on `value` too.
  void mix(double value) { engine_.seed(engine_() ^ std::bit_cast<std::uint64_t>(value)); }

  /// Uniform on [-1, 1), from raw bits: the standard distributions differ between libraries.
  void fill(Block block) {
    for (Index i = 0; i < block.rows; ++i) {
      for (Index j = 0; j < block.cols; ++j) {
        block(i, j) = static_cast<double>(static_cast<std::int64_t>(engine_())) * 0x1p-63;
      }
    }
  }

  /// The same, shared out. Each piece has a stream of its own, so the workers' number does not
  /// matter.
  void fill(Team& team, Block block) {
    constexpr Index piece = 8192;
    if (block.cols <= piece) return fill(block);
    const std::uint64_t seed = engine_();
    const Index pieces = ceil_div(block.cols, piece);
    const int workers = team.workers_for(real(8 * block.rows * block.cols));
    team.run(workers, [&](int worker) {
      for (Index i = worker; i < block.rows * pieces; i += workers) {
        const Range cols = Range{0, block.cols}.piece(i % pieces * piece, piece);
        Random(seed + i).fill({&block(i / pieces, cols.begin), 1, cols.size(), 0});
      }
    });
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace topsvd

// The stated chance of a missed value, against how often one is really missed.
#include "accuracy/miss_chance.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "accuracy/triplet_rule.hpp"
#include "eigen/lanczos_basis.hpp"

namespace topsvd {
namespace {

/// Values `top` and 1 lie above many others, which start `gap` lower. The guess is the second.
struct StaleGuess {
  double gap;
  double top = 1 + gap / 3;
};

struct SearchEnd {
  bool stopped;  ///< With the guess's value as the largest.
  Index restarts;
};

/// Stops once the stated chance that a value of 1 + gap / 3 was missed is at most `chance`.
SearchEnd search_from(StaleGuess spectrum, std::uint64_t seed, double chance) {
  constexpr Index size = 2000;
  const double candidate = 1 + spectrum.gap / 3;
  const double tolerance = spectrum.gap / 10;
  Vector diagonal{spectrum.top, 1};
  for (Index i = 2; i < size; ++i) {
    diagonal.push_back((1 - spectrum.gap) * std::sqrt(real(i) / size));
  }
  const auto apply = [&](ConstBlock vectors, Block images) {
    for (Index i = 0; i < vectors.rows; ++i) {
      for (Index j = 0; j < size; ++j) images(i, j) = diagonal[j] * vectors(i, j);
    }
  };
  Team team(1);
  Random random(seed);
  const SymmetricOperator matrix{.size = size, .apply = apply};
  const TripletRule rule({.size = size});
  const EigenProblem problem{team, random, matrix, rule, 1, {nullptr, 0, size, size}};
  const Matrix guess = Matrix::zeros(1, size);
  guess(0, 1) = 1;
  const StartBlock block = draw_start_block(team, random, 4, size, guess);
  const Matrix start = scaled(inner_products(team, block.vectors, block.blended),
                              std::sqrt(size / block.random_share));
  LanczosBasis basis(problem, block.vectors);
  std::vector<LanczosCycle> earlier;
  while (true) {
    basis.step(1);
    const RitzPairs pairs = basis.ritz_pairs(1, basis.done());
    if (pairs.values[0] > 1 + tolerance) return {false, length(earlier)};
    LanczosCycle cycle = basis.cycle(pairs);
    if (pairs.residuals[0] <= tolerance &&
        chance_of_missing({candidate, tolerance, {}}, start, earlier, cycle) <= chance) {
      return {true, length(earlier)};
    }
    if (basis.steps_before_restart() == 0) earlier.push_back(std::move(cycle));
  }
}

Index misses_in(Index trials, double gap, double chance) {
  Index misses = 0;
  for (Index seed = 0; seed < trials; ++seed) {
    misses += search_from({gap}, seed, chance).stopped ? 1 : 0;
  }
  return misses;
}

TEST(MissChance, BoundsHowOftenAValueIsMissed) {
  EXPECT_GE(misses_in(50, 0.05, 1), 45);
  EXPECT_LE(misses_in(50, 0.05, 0.1), 5);
}

TEST(MissChance, HoldsAcrossRestarts) {
  const SearchEnd with_none_hidden = search_from({.gap = 3e-4, .top = 0}, 0, 0.1);
  EXPECT_TRUE(with_none_hidden.stopped);
  EXPECT_GE(with_none_hidden.restarts, 1);
  EXPECT_GE(misses_in(10, 3e-4, 1), 5);
  EXPECT_LE(misses_in(10, 3e-4, 0.1), 1);
}

}  // namespace
}  // namespace topsvd

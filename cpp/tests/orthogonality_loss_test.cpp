// Lanczos's residuals must hold though its basis is not kept quite orthogonal.
#include "eigen/orthogonality_loss.hpp"

#include <gtest/gtest.h>

#include <cfloat>
#include <cmath>

#include "accuracy/triplet_rule.hpp"
#include "eigen/problem.hpp"

namespace topsvd {
namespace {

constexpr Index spoilt_size = 3000;
constexpr Index spoilt_pairs = 12;
constexpr double spoilt_tol = 1e-6;

double falling_value(Index i) { return std::pow(real(i + 1), -0.1); }

struct Solved {
  RitzPairs pairs;
  Index products = 0;
};

/// Product number `spoilt` has an error along the first block, which a step that skips leaves in.
Solved solve_with_one_error(Index spoilt, double error) {
  Solved result;
  Matrix first;
  const auto apply = [&](ConstBlock vectors, Block images) {
    if (++result.products == 1) first = Matrix::copy_of(vectors);
    const double stray = result.products == spoilt ? error : 0;
    for (Index i = 0; i < vectors.rows; ++i) {
      for (Index j = 0; j < spoilt_size; ++j) {
        images(i, j) = falling_value(j) * vectors(i, j) + stray * first(i, j);
      }
    }
  };
  Team team(1);
  Random random(0);
  const SymmetricOperator matrix{.size = spoilt_size,
                                 .apply = apply,
                                 .products_left = [&] { return 1000 - result.products; },
                                 .product_time = 1e9};
  const TripletRule rule({.size = spoilt_size,
                          .tol = spoilt_tol,
                          .rounding = [](double, double, double) { return 4 * DBL_EPSILON; }});
  result.pairs =
      lanczos({team, random, matrix, rule, spoilt_pairs, {nullptr, 0, spoilt_size, spoilt_size}});
  return result;
}

void expect_true_residuals(const RitzPairs& pairs) {
  EXPECT_EQ(pairs.stop, Stop::by_rule);
  for (Index i = 0; i < spoilt_pairs; ++i) {
    double squares = 0;
    for (Index j = 0; j < spoilt_size; ++j) {
      squares += std::pow((falling_value(j) - pairs.values[i]) * pairs.vectors(i, j), 2);
    }
    EXPECT_LE(std::sqrt(squares), pairs.residuals[i] + 100 * DBL_EPSILON) << i;
    EXPECT_LE(pairs.residuals[i], spoilt_tol * falling_value(i)) << i;
  }
}

TEST(OrthogonalityLoss, IsCountedInTheResiduals) {
  const Solved clean = solve_with_one_error(0, 0);
  const Solved spoilt = solve_with_one_error(8, spoilt_tol / 1e4);
  expect_true_residuals(clean.pairs);
  expect_true_residuals(spoilt.pairs);
  EXPECT_LE(spoilt.products, clean.products + 2);
}

TEST(OrthogonalityLoss, BeyondTheToleranceMakesLanczosStartAgain) {
  const Solved spoilt = solve_with_one_error(8, 10 * spoilt_tol);
  expect_true_residuals(spoilt.pairs);
  EXPECT_GE(spoilt.products, solve_with_one_error(0, 0).products + 6);
}

TEST(OrthogonalityLoss, ThatARestartCutsOffGoesOnGrowing) {
  const auto may_skip_after_keeping = [](Index count) {
    const Expansion clean{Matrix::zeros(1, 3), Matrix::zeros(1, 1)};
    clean.within(0, 0) = 1;
    OrthogonalityLoss loss;
    loss.allow(1, 0, 1);
    loss.note_full_step(clean, 1);
    EXPECT_TRUE(loss.try_to_skip(clean));
    // The first kept vector has an error along the second.
    const Matrix square = Matrix::zeros(2, 2);
    const Matrix kept = Matrix::zeros(2, 2);
    square(1, 0) = 1e-3;
    kept(0, 1) = kept(1, 0) = 1;
    Team team(1);
    loss.note_restart(team, square, kept.top(count));
    loss.note_full_step(clean, 1);
    return loss.may_skip();
  };
  EXPECT_TRUE(may_skip_after_keeping(2));
  EXPECT_FALSE(may_skip_after_keeping(1));
}

}  // namespace
}  // namespace topsvd

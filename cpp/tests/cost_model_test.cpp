// What `auto` chooses.
#include "solvers/cost_model.hpp"

#include <gtest/gtest.h>

namespace topsvd {
namespace {

Storage dense(Index rows, Index cols, Element element = Element::float64) {
  const auto entries = static_cast<double>(rows * cols);
  return {rows,    cols,    rows < cols,
          element, entries, entries * static_cast<double>(bytes_per(element))};
}

Storage sparse(Index rows, Index cols, double entries) {
  return {rows, cols, rows < cols, Element::float64, entries, 12 * entries, true};
}

Storage with(bool Storage::* flag, Storage storage) {
  storage.*flag = true;
  return storage;
}

TEST(CostModel, ChoosesTheMethod) {
  struct Case {
    const char* why;
    Storage storage;
    Index k;
    Method method;
    Index products = 5000;
    Preview preview = {};
  };
  const Case cases[] = {
      {"large and square", dense(30'000, 6000), 20, Method::krylov},
      {"large and wide", dense(3000, 60'000, Element::float32), 10, Method::krylov},
      {"narrow", dense(1'000'000, 60), 5, Method::gram},
      {"k is large against the short side", dense(80'000, 700), 200, Method::gram},
      {"k is small against it", dense(80'000, 1500), 2, Method::krylov},
      {"but few passes are allowed", dense(80'000, 1500), 2, Method::gram, 2},
      {"or passes are dear", with(&Storage::streamed, dense(80'000, 1500)), 2, Method::gram},
      {"a close call, on a steep spectrum", dense(40'000, 1200), 60, Method::krylov, 5000, {0.5}},
      {"and on a flat one", dense(40'000, 1200), 60, Method::gram, 5000, {2}},
      {"steep, in float",
       dense(60'000, 800, Element::float32),
       90,
       Method::krylov,
       5000,
       {0.5, 1e-4}},
      {"too steep for float",
       dense(60'000, 800, Element::float32),
       90,
       Method::gram,
       5000,
       {0.5, 1e-7}},
      {"tiny", dense(30, 10), 2, Method::full},
      {"nearly all of a square", dense(900, 800), 790, Method::full},
      {"very sparse", sparse(200'000, 90'000, 4e6), 50, Method::krylov},
      {"sparse but narrow", sparse(1'000'000, 40, 1e7), 20, Method::gram},
      {"no entries to be had", with(&Storage::matrix_free, dense(1000, 20)), 15, Method::krylov},
      {"no room for a Gram matrix", with(&Storage::streamed, dense(50'000, 40'000)), 9,
       Method::krylov},
  };
  for (const Case& given : cases) {
    EXPECT_EQ(choose_method(given.storage, given.k, given.products, given.preview), given.method)
        << given.why;
  }
}

TEST(CostModel, DearPassesGetWideBlocks) {
  EXPECT_LE(block_width(dense(50'000, 40'000), 30), 8);
  EXPECT_GT(block_width(with(&Storage::streamed, dense(50'000, 40'000)), 30), 30);
}

TEST(CostModel, TurnsToTheLongSideUnlessItsVectorsAreTooDear) {
  EXPECT_FALSE(iterates_on_long_side(dense(7000, 6000), 5));
  EXPECT_TRUE(iterates_on_long_side(with(&Storage::strided, dense(7000, 6000)), 5));
  EXPECT_FALSE(iterates_on_long_side(with(&Storage::strided, dense(13'000, 4000)), 20));
  EXPECT_FALSE(iterates_on_long_side(with(&Storage::strided, dense(900'000, 600)), 5));
}

TEST(CostModel, SmallAndNearlyFullRankProblemsPreferDouble) {
  EXPECT_TRUE(prefers_double(dense(500, 30, Element::float32), 2));
  EXPECT_TRUE(prefers_double(dense(500'000, 30, Element::float32), 25));
  EXPECT_FALSE(prefers_double(dense(500'000, 30, Element::float32), 2));
}

}  // namespace
}  // namespace topsvd

// What a sample of rows says about the steps that Lanczos will need.
#include "plan/spectrum_estimate.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "sources/dense/source.hpp"
#include "support/random.hpp"

namespace topsvd {
namespace {

/// For noise whose columns shrink as a power of their number.
double steps_expected(double decay, Index k) {
  const Matrix entries(400, 1500);
  Random(0).fill(entries);
  for (Index i = 0; i < entries.rows; ++i) {
    for (Index c = 0; c < entries.cols; ++c) entries(i, c) *= std::pow(real(c + 1), -decay);
  }
  const DenseSource source({reinterpret_cast<const std::byte*>(entries.data), entries.rows,
                            entries.cols, 8 * entries.stride, 8, Element::float64});
  Team team(1);
  Request request;
  request.k = k;
  return estimate_spectrum(source, team, request, {.rows = rows_for_estimate(k)}).steps;
}

TEST(SpectrumEstimates, ExpectManyStepsOnNoiseAndFewOnASteepFall) {
  for (const Index k : {1, 3, 10}) {
    EXPECT_GT(steps_expected(0, k), 3);
    EXPECT_LT(steps_expected(1.5, k), 0.7);
  }
}

}  // namespace
}  // namespace topsvd

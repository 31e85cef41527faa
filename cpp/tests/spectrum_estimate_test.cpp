// What a sample of rows says about the steps that Lanczos will need.
#include "plan/spectrum_estimate.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "sources/dense/source.hpp"
#include "support/random.hpp"

namespace topsvd {
namespace {

/// For noise whose columns shrink as a power of their number.
SpectrumEstimate estimate_for(double decay, Index k, Index rows = 400, Index cols = 1500) {
  const Matrix entries(rows, cols);
  Random(0).fill(entries);
  for (Index i = 0; i < entries.rows; ++i) {
    for (Index c = 0; c < entries.cols; ++c) entries(i, c) *= std::pow(real(c + 1), -decay);
  }
  const DenseSource source({reinterpret_cast<const std::byte*>(entries.data), entries.rows,
                            entries.cols, 8 * entries.stride, 8, Element::float64});
  Team team(1);
  Request request;
  request.k = k;
  return estimate_spectrum(source, team, request, {.rows = rows_for_estimate(k)});
}

TEST(SpectrumEstimates, ExpectManyStepsOnNoiseAndFewOnASteepFall) {
  for (const Index k : {1, 3, 10}) {
    EXPECT_GT(estimate_for(0, k).steps, 3);
    EXPECT_LT(estimate_for(1.5, k).steps, 0.7);
  }
}

TEST(SpectrumEstimates, DoNotOverstateTheFallOfColumnsThatAreThinnedOut) {
  const Index k = 20;
  const double ratio = estimate_for(1, k, 100, 10 * columns_for_estimate).eigenvalue_ratio;
  EXPECT_NEAR(std::log10(ratio), std::log10(1.0 / k / k), 0.7);
}

}  // namespace
}  // namespace topsvd

// The dense eigensolver, on spectra that are hard for bisection and inverse iteration.
#include "linalg/factorizations.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>

#include "linalg/orthogonalize.hpp"

namespace topsvd {
namespace {

void expect_leading_pairs(const std::function<double(double)>& value, ConstBlock directions) {
  Team team(1);
  const Index size = directions.rows;
  const Index count = ceil_div(size, 8);
  const Matrix scaled = Matrix::copy_of(directions);
  for (Index i = 0; i < size; ++i) scale_row(scaled, i, value(static_cast<double>(i)));
  const Matrix matrix = combinations(team, Matrix::copy_of(transposed(directions)), scaled);

  const Spectrum found = top_eigenpairs(matrix, count);
  const Matrix images = combinations(team, found.vectors, matrix);
  const Matrix overlaps = inner_products(team, found.vectors, found.vectors);
  const double rounding = 1e-14 * value(0);
  for (Index i = 0; i < count; ++i) {
    ASSERT_NEAR(found.values[i], value(static_cast<double>(i)), rounding);
    for (Index j = 0; j < size; ++j) {
      ASSERT_NEAR(images(i, j), found.values[i] * found.vectors(i, j), rounding);
    }
    for (Index j = 0; j < count; ++j) ASSERT_NEAR(overlaps(i, j), i == j ? 1 : 0, 1e-12);
  }
}

TEST(TopEigenpairs, OfHardSpectra) {
  const std::function<double(double)> spectra[] = {
      [](double) { return 0; },
      [](double) { return 1; },
      [](double i) { return i < 3 ? 2 : 0; },
      [](double i) { return 1 - 1e-15 * i; },
      [](double i) { return std::pow(0.1, i); },
      [](double i) { return std::pow(0.5, std::floor(i / 7)); },
      [](double i) { return 1e-200 / (1 + i); },
      [](double i) { return 1e200 / (1 + i); }};
  Team team(1);
  Random random(0);
  for (const Index size : {3, 8, 17, 50, 160, 161}) {
    const Matrix rotation(size, size);
    random.fill(rotation);
    orthonormalize(team, random, rotation);
    for (const auto& spectrum : spectra) {
      SCOPED_TRACE(&spectrum - spectra);
      expect_leading_pairs(spectrum, identity(size));
      expect_leading_pairs(spectrum, rotation);
    }
  }
}

}  // namespace
}  // namespace topsvd

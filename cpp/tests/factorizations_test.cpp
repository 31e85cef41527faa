// The dense factorisations, on spectra that are hard for them.
#include <gtest/gtest.h>

#include <cmath>
#include <functional>

#include "linalg/orthogonalize.hpp"
#include "linalg/symmetric.hpp"
#include "linalg/triangular.hpp"

namespace topsvd {
namespace {

void expect_leading_pairs(const std::function<double(double)>& value, ConstBlock directions,
                          Index count) {
  Team team(3);
  const Index size = directions.rows;
  const Matrix scaled = Matrix::copy_of(directions);
  for (Index i = 0; i < size; ++i) scale_row(scaled, i, value(static_cast<double>(i)));
  const Matrix matrix = combinations(team, Matrix::copy_of(transposed(directions)), scaled);

  const Spectrum found = top_eigenpairs(team, matrix, count);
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

TEST(ThreadedEigenpairs, OfHardSpectra) {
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
  for (const Index size : {3, 8, 17, 50, 64, 65, 160, 161}) {
    const Matrix rotation(size, size);
    random.fill(rotation);
    orthonormalize(team, random, rotation);
    for (const auto& spectrum : spectra) {
      SCOPED_TRACE(&spectrum - spectra);
      // A few, or a small matrix's, are sought by inverse iteration before divide and conquer.
      for (const Index count : {ceil_div(size, 8), size}) {
        expect_leading_pairs(spectrum, identity(size), count);
        expect_leading_pairs(spectrum, rotation, count);
      }
    }
  }
}

TEST(ThreadedQrUpdate, KeepsTheGramMatrixOfAllTheRows) {
  Team team(3);
  Random random(0);
  for (const Index size : {1, 5, 16, 33, 67, 230, 301}) {
    const Matrix rows(3 * size + 1, size);
    random.fill(rows);
    const Matrix first = Matrix::zeros(size, size);
    const Matrix second = Matrix::zeros(size, size);
    qr_update(team, first, Matrix::copy_of(rows.top(least(rows.rows - 1, 21))));
    qr_update(team, second, Matrix::copy_of(rows.row_range({least(rows.rows - 1, 21), rows.rows})));
    qr_update(team, first, second, true);
    const Matrix found = combinations(team, transpose_of(first), first);
    const Matrix expected = combinations(team, transpose_of(rows), rows);
    for (Index i = 0; i < size; ++i) {
      for (Index j = 0; j < size; ++j) {
        ASSERT_NEAR(found(i, j), expected(i, j), 1e-14 * real(rows.rows));
        ASSERT_TRUE(j >= i || first(i, j) == 0);
      }
    }
  }
}

}  // namespace
}  // namespace topsvd

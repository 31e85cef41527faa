// Whole sweeps, through each tiling and kernel, against sums that are known exactly.
#include <gtest/gtest.h>

#include <cfloat>
#include <numeric>

#include "linalg/blocks.hpp"
#include "sources/blocks.hpp"
#include "support/random.hpp"

namespace topsvd::sweeps_test {
namespace {

Matrix normal_product(const StoredMatrix& matrix, const Standardization& standardization,
                      ConstBlock vectors) {
  Team team(2);
  return Sweep{Sweep::Kind::apply_normal,
               {std::visit([](auto m) { return m.rows; }, matrix), vectors.cols},
               standardization,
               Matrix::copy_of(vectors)}
      .of_block(team, matrix, 0)
      .sum;
}

template <class T>
RawMatrix stored(const std::vector<T>& entries, Index rows, Index cols, bool by_rows) {
  const Element element = std::is_integral_v<T>      ? Element::int16
                          : std::is_same_v<T, float> ? Element::float32
                                                     : Element::float64;
  return {reinterpret_cast<const std::byte*>(entries.data()),
          rows,
          cols,
          (by_rows ? cols : 1) * bytes_of<T>,
          (by_rows ? 1 : rows) * bytes_of<T>,
          element};
}

Matrix signs_and_zeros(Index rows, Index cols) {
  Matrix result(rows, cols);
  Random(rows).fill(result);
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < cols; ++j) result(i, j) = std::clamp(std::round(result(i, j)), -1.0, 1.0);
  }
  return result;
}

enum class Edit : std::uint8_t { none, shift, shift_and_fill };

/// Stores A so that `edit` restores it, and expects each of the first rows of `expected`.
template <class T>
void check_exact(ConstBlock a, ConstBlock vectors, ConstBlock expected, bool by_rows, Edit edit) {
  Standardization standardization{.precision = std::is_same_v<T, double> ? Precision::float64
                                                                         : Precision::float32};
  for (Index j = 0; j < a.cols && edit != Edit::none; ++j) {
    standardization.shift.push_back(real(j % 7));
    if (edit == Edit::shift_and_fill) standardization.fill.push_back(real(j % 3 - 1));
  }
  std::vector<T> entries(a.rows * a.cols);
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j < a.cols; ++j) {
      const bool missing = a(i, j) == entry_or(standardization.fill, j, NAN);
      entries[by_rows ? i * a.cols + j : j * a.rows + i] =
          static_cast<T>(missing ? NAN : a(i, j) + standardization.shift_of(j));
    }
  }
  for (const Index count : {4, 5, 8, 11, 18, 64, 65}) {
    if (count > 11 && (edit != Edit::none || count > vectors.rows)) break;
    for (const Index most_fused : {0, widest_fused_block}) {
      standardization.kernels.most_fused = most_fused;
      const Matrix found = normal_product(stored(entries, a.rows, a.cols, by_rows), standardization,
                                          vectors.row_range({0, count}));
      for (Index i = 0; i < count; ++i) {
        ASSERT_TRUE(std::equal(&found(i, 0), &found(i, 0) + a.cols, &expected(i, 0)))
            << count << " vectors, of which up to " << most_fused << " are fused";
      }
    }
  }
}

class WholeNumbers : public testing::TestWithParam<std::pair<Index, Index>> {};

TEST_P(WholeNumbers, GiveExactProducts) {
  const auto [rows, cols] = GetParam();
  const Matrix a = signs_and_zeros(rows, cols);
  const Matrix vectors = signs_and_zeros(rows * cols > 500'000 ? 11 : 65, cols);
  const Matrix expected = Matrix::zeros(vectors.rows, cols);
  for (Index v = 0; v < vectors.rows; ++v) {
    for (Index i = 0; i < rows; ++i) {
      const double dot = std::inner_product(&a(i, 0), &a(i, 0) + cols, &vectors(v, 0), 0.0);
      for (Index j = 0; j < cols; ++j) expected(v, j) += dot * a(i, j);
    }
  }
  for (const bool by_rows : {true, false}) {
    check_exact<std::int16_t>(a, vectors, expected, by_rows, Edit::none);
    for (const Edit edit : {Edit::none, Edit::shift, Edit::shift_and_fill}) {
      check_exact<float>(a, vectors, expected, by_rows, edit);
      check_exact<double>(a, vectors, expected, by_rows, edit);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Shapes, WholeNumbers,
                         testing::Values(std::pair(211, 1101), std::pair(53, 9013),
                                         std::pair(3013, 259), std::pair(901, 70),
                                         std::pair(5, 1101)));

/// Equal terms round the same way each time, so a plain sum's error would grow with their number.
TEST(RepeatedRows, DoNotDrift) {
  constexpr Index cols = 4;
  constexpr Index rows = 1 << 21;
  const double repeated[cols][cols] = {
      {0.1, 0.7, 1.9, 0.1}, {1.9, 0, 0.7, 0.7}, {0, 0.1, 0.1, 1.9}, {0.7, 1.9, 0, 0.1}};
  for (const bool by_rows : {true, false}) {
    const Index line = by_rows ? cols : rows;
    std::vector<double> entries(rows * cols);
    std::vector<std::int32_t> starts(rows * cols / line + 1);
    std::vector<std::int32_t> indices(rows * cols);
    for (Index e = 0; e < rows * cols; ++e) {
      entries[e] = by_rows ? repeated[e / cols % cols][e % cols] : repeated[e % cols][e / rows];
      indices[e] = static_cast<std::int32_t>(e % line);
      starts[e / line + 1] = static_cast<std::int32_t>(e + 1);
    }
    const CompressedMatrix sparse{rows,
                                  cols,
                                  by_rows,
                                  {starts.data(), length(starts)},
                                  {indices.data(), length(indices)},
                                  stored(entries, 1, rows * cols, true)};
    for (const StoredMatrix& matrix :
         {StoredMatrix(stored(entries, rows, cols, by_rows)), StoredMatrix(sparse)}) {
      for (const Index count : {4, 16}) {
        const Matrix vectors(count, cols);
        Random(count).fill(vectors);
        const Matrix found = normal_product(matrix, {}, vectors);
        long double largest = 0;
        long double worst = 0;
        for (Index e = 0; e < count * cols; ++e) {
          long double exact = 0;
          for (const auto& row : repeated) {
            exact += std::inner_product(row, row + cols, &vectors(e / cols, 0), 0.0L) *
                     row[e % cols] * (rows / cols);
          }
          largest = std::max(largest, std::abs(exact));
          worst = std::max(worst, std::abs(found(e / cols, e % cols) - exact));
        }
        EXPECT_LE(worst, 16 * DBL_EPSILON * largest)
            << count << " vectors, by rows: " << by_rows << ", storage " << matrix.index();
      }
    }
  }
}

}  // namespace
}  // namespace topsvd::sweeps_test

// The public header, with the defining equations as the judge.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <future>
#include <numbers>
#include <numeric>
#include <string>
#include <topsvd/topsvd.hpp>

namespace topsvd::api_test {
namespace {

constexpr Index rows = 1501;
constexpr Index cols = 403;

double cosine(Index wave, Index at, Index size) {
  const auto real = [](Index i) { return static_cast<double>(i); };
  return std::sqrt(2 / real(size)) *
         std::cos(std::numbers::pi * real(wave) * (real(at) + 0.5) / real(size));
}

/// Row-major, with singular values 1, 1/2, ... 1/12 once its mean of 1 is taken out.
const std::vector<double>& planted() {
  static const std::vector<double> matrix = [] {
    std::vector<double> entries(rows * cols, 1);
    for (int wave = 1; wave <= 12; ++wave) {
      for (Index e = 0; e < rows * cols; ++e) {
        entries[e] += cosine(wave, e / cols, rows) * cosine(wave, e % cols, cols) / wave;
      }
    }
    return entries;
  }();
  return matrix;
}

DenseView<double> planted_view() { return {planted().data(), rows, cols}; }

void expect_triplets(const Result& result, double tolerance) {
  ASSERT_TRUE(result.converged);
  const Index k = std::ssize(result.s);
  for (Index j = 0; j < k; ++j) {
    EXPECT_NEAR(result.s[j], 1 / static_cast<double>(j + 1), tolerance);
    double squares = 0;
    for (Index i = 0; i < rows; ++i) {
      double gap = -result.s[j] * result.u[i * k + j];
      for (Index c = 0; c < cols; ++c)
        gap += (planted()[i * cols + c] - 1) * result.vt[j * cols + c];
      squares += gap * gap;
    }
    EXPECT_LE(std::sqrt(squares), tolerance);
  }
}

class ThreadedMethod : public testing::TestWithParam<Method> {
 protected:
  static Options options() { return {.k = 3, .method = GetParam(), .center = true, .threads = 3}; }
};

std::string method_name(const testing::TestParamInfo<Method>& given) {
  constexpr std::array names{"automatic", "power", "randomized", "krylov", "gram", "full"};
  return names.at(given.index);
}

INSTANTIATE_TEST_SUITE_P(Each, ThreadedMethod,
                         testing::Values(Method::automatic, Method::power, Method::randomized,
                                         Method::krylov, Method::gram, Method::full),
                         method_name);

TEST_P(ThreadedMethod, RowMajorDoubles) { expect_triplets(svd(planted_view(), options()), 1e-6); }

TEST_P(ThreadedMethod, ColumnMajorFloats) {
  std::vector<float> entries(rows * cols);
  for (Index e = 0; e < rows * cols; ++e) {
    entries[e % cols * rows + e / cols] = static_cast<float>(planted()[e]);
  }
  expect_triplets(svd(DenseView<float>{entries.data(), rows, cols, 1, rows}, options()), 1e-4);
}

TEST_P(ThreadedMethod, CompressedRows) {
  std::vector<std::int32_t> starts;
  std::vector<std::int32_t> columns;
  for (std::int32_t e = 0; e <= rows * cols; e += cols) starts.push_back(e);
  for (std::int32_t e = 0; e < rows * cols; ++e) columns.push_back(static_cast<int>(e % cols));
  const CsrView<double, std::int32_t> matrix{rows, cols, starts, columns, planted()};
  expect_triplets(svd(matrix, options()), 1e-6);
}

TEST_P(ThreadedMethod, CompressedColumns) {
  std::vector<std::int64_t> starts;
  std::vector<std::int64_t> indices;
  std::vector<double> values;
  for (Index e = 0; e <= rows * cols; e += rows) starts.push_back(e);
  for (Index e = 0; e < rows * cols; ++e) {
    indices.push_back(e % rows);
    values.push_back(planted()[e % rows * cols + e / rows]);
  }
  const CscView<double, std::int64_t> matrix{rows, cols, starts, indices, values};
  expect_triplets(svd(matrix, options()), 1e-6);
}

/// The second difference on a path, less 3: its eigenvalues are -1 - 2 cos(pi j / (size + 1)).
OperatorView shifted_path(Index size) {
  const auto multiply = [size](std::span<const double> x, std::span<double> y) {
    for (Index i = 0; i < std::ssize(x); ++i) {
      y[i] = -x[i] - (i % size > 0 ? x[i - 1] : 0) - (i % size + 1 < size ? x[i + 1] : 0);
    }
  };
  return {size, size, multiply, multiply};
}

TEST(Api, ACallersOwnOperator) {
  const double end = 2 * std::cos(std::numbers::pi / 201);
  EXPECT_NEAR(svd(shifted_path(200), {.k = 2}).s[0], 1 + end, 1e-9);
  for (const auto& [which, value] : {std::pair(Which::largest, end - 1),
                                     {Which::smallest, -1 - end},
                                     {Which::magnitude, -1 - end}}) {
    const EighResult result = eigh(shifted_path(200), {.k = 2, .which = which});
    EXPECT_TRUE(result.converged);
    EXPECT_NEAR(result.values[0], value, 1e-9);
  }
  EXPECT_THROW(svd(OperatorView{3, 3}, {.k = 1}), std::invalid_argument);
}

TEST(Api, EighRefusesWhatIsNotSymmetric) {
  const double entries[] = {2, 1, 1, 2, 0};
  EXPECT_NEAR(eigh(DenseView<double>{entries, 2, 2}, {.k = 1}).values[0], 3, 1e-14);
  EXPECT_THROW(eigh(DenseView<double>{entries + 1, 2, 2}, {.k = 1}), std::invalid_argument);
}

TEST(ThreadedCalls, GiveTheBitsOfSerialOnes) {
  const auto solve = [] { return svd(planted_view(), {.k = 5, .threads = 2}).vt; };
  const auto serial = solve();
  std::future<std::vector<double>> calls[3];
  for (auto& call : calls) call = std::async(std::launch::async, solve);
  for (auto& call : calls) EXPECT_EQ(call.get(), serial);
}

TEST(Api, EnergyChoosesK) {
  EXPECT_EQ(svd(planted_view(), {.energy = 0.85, .center = true}).s.size(), 3U);
}

TEST(Api, FillsGapsAndTakesCentresAndScales) {
  const double entries[] = {1, 10, NAN, 16, 3, -9};
  const double centre[] = {2, 10};
  const double scale[] = {0.5, 2};  // These leave the rows (-2, 0), (0, 3) and (2, 0).
  const Result result = svd(DenseView<double>{entries, 3, 2}, {.k = 2,
                                                               .center_values = centre,
                                                               .scale_values = scale,
                                                               .missing = Missing::mean,
                                                               .missing_value = -9});
  EXPECT_NEAR(result.s[0], 3, 1e-14);
  EXPECT_NEAR(result.s[1], std::sqrt(8.0), 1e-14);
  EXPECT_EQ(result.mean, (std::vector{2.0, 10.0}));
}

TEST(Api, SaysWhyItStopped) {
  const Result result = svd(planted_view(), {.k = 3, .method = Method::power, .max_passes = 4});
  EXPECT_FALSE(result.converged);
  EXPECT_EQ(result.reason, Reason::pass_limit);
}

TEST(Api, RefusesBadInput) {
  const double entries[] = {1, 2, NAN, 4};
  EXPECT_THROW(svd(DenseView<double>{entries, 2, 2}, {.k = 1}), std::invalid_argument);
  EXPECT_THROW(svd(DenseView<double>{entries, 1, 2}, {.k = 2}), std::invalid_argument);
  EXPECT_THROW(svd(DenseView<double>{nullptr, 2, 2}, {.k = 1}), std::invalid_argument);
  const std::int64_t starts[] = {0, 2};
  const std::int64_t columns[] = {0, 2};
  EXPECT_THROW(svd(CsrView<double, std::int64_t>{1, 2, starts, columns, entries}, {.k = 1}),
               std::invalid_argument);
  EXPECT_THROW(
      svd(DenseView<double>{entries, 3'000'000, 3'000'000, 0, 0}, {.k = 1, .method = Method::gram}),
      std::bad_alloc);
}

// Its tables are large enough to be fetched ahead, which must stop at the end of the indices.
TEST(Api, ALargeSparseDiagonal) {
  constexpr int size = 40'000;
  std::vector<std::int32_t> starts(size + 1);
  std::iota(starts.begin(), starts.end(), 0);
  const std::vector<std::int32_t> columns(starts.begin(), starts.end() - 1);
  std::vector<double> values(size);
  for (int i = 0; i < size; ++i) values[i] = 1.0 / (size - i);
  const Result result =
      svd(CsrView<double, std::int32_t>{size, size, starts, columns, values}, {.k = 2});
  ASSERT_TRUE(result.converged);
  EXPECT_NEAR(result.s[1], 0.5, 1e-9);
  EXPECT_NEAR(result.vt[size - 1], 1, 1e-9);
}

}  // namespace
}  // namespace topsvd::api_test

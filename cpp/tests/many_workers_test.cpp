// Sweeps by 64 workers, with too little memory for each to have sums of its own.
#include <gtest/gtest.h>

#include "linalg/blocks.hpp"
#include "sources/dense/source.hpp"
#include "sources/gram_sweep.hpp"
#include "sources/sparse/product.hpp"
#include "sources/sparse/source.hpp"
#include "support/random.hpp"

namespace topsvd::many_workers_test {
namespace {

constexpr int workers = 64;

/// A team that takes every job as part of a long call.
class ThreadedCrowd : public testing::Test {
 protected:
  ThreadedCrowd() { crowd.expect(1e9); }

  /// Returns what `sweep` gives with the crowd, once it has shown that all of them take part.
  template <class Sweep>
  Matrix by_all(Sweep sweep) {
    {
      Rehearsal rehearsal;
      sweep(crowd);
      EXPECT_GE(rehearsal.most_workers, workers - workers / 16);
    }
    return sweep(crowd);
  }

  static void expect_near(ConstBlock found, ConstBlock expected, double tolerance) {
    const Matrix difference = scaled(expected, -1);
    add(found, difference);
    EXPECT_LE(std::sqrt(sum_of_squares(difference)),
              tolerance * std::sqrt(sum_of_squares(expected)));
  }

  Team crowd{workers};
  Team alone{1};
  Random random{1};
};

TEST(ThreadedGram, OnSharedCoresGivesTheSameBitsEachTime) {
  const Matrix entries(6000, 200);
  Random(0).fill(entries);
  const DenseSource source({reinterpret_cast<const std::byte*>(entries.data), entries.rows,
                            entries.cols, 8 * entries.stride, 8, Element::float64});
  Team team(2);
  const Matrix plain = source.gram(team, {}, {}, nullptr);
  team.share_cores();
  const Matrix first = source.gram(team, {}, {}, nullptr);
  const Matrix second = source.gram(team, {}, {}, nullptr);
  Index reordered = 0;
  for (Index i = 0; i < entries.cols; ++i) {
    for (Index j = 0; j < entries.cols; ++j) {
      ASSERT_EQ(first(i, j), second(i, j));
      ASSERT_NEAR(first(i, j), plain(i, j), 1e-11);
      reordered += first(i, j) != plain(i, j) ? 1 : 0;
    }
  }
  EXPECT_GT(reordered, 0);  // Or the rows were not cut into further portions.
}

TEST_F(ThreadedCrowd, SharesThePanelsOfAGramMatrix) {
  const Matrix entries(1100, 390);
  random.fill(entries);
  std::vector<std::uint8_t> bytes(entries.rows * entries.cols);
  for (Index e = 0; e < length(bytes); ++e) bytes[e] = static_cast<std::uint8_t>(e * e % 251);
  const Storage storage{entries.rows, entries.cols};
  const PanelLoader<double> load = [&](Range rows, Block panel) {
    copy(entries.row_range(rows), panel);
  };
  enum Kind : std::uint8_t { floats, quantized, stored };
  for (const Kind kind : {floats, quantized, stored}) {
    for (const double matrices : {1, 3}) {
      const Standardization standardization{.panel = kind == quantized ? GramPanel::quantized
                                                                       : GramPanel::floats};
      const ImplicitTerms terms(standardization, false);
      const auto sweep = [&](Team& team) {
        Moments moments(entries.cols);
        const GramJob job{team,
                          storage,
                          standardization,
                          terms,
                          {},
                          &moments,
                          {},
                          matrices * 8 * real(entries.cols * entries.cols),
                          [](Range) { return Upcoming{}; }};
        const Matrix sums =
            kind == stored
                ? sum_gram(job, {bytes.data(), storage.rows, storage.cols, storage.cols}, false)
                : sum_gram(job, FloatRows<double>{load, matrices > 1 ? entries : ConstBlock()});
        return stack(sums.top(entries.cols), moments.table().top(2));
      };
      expect_near(by_all(sweep), sweep(alone), kind == quantized ? 3e-4 : 1e-14);
    }
  }
}

/// In rows whose indices are unsorted, repeated, and crowded near zero.
struct UntidyRows {
  UntidyRows(Random& random, Index lines, Index line_length, Index per_line)
      : values(1, lines * per_line) {
    random.fill(values);
    for (Index e = 0; e <= values.cols; e += per_line) starts.push_back(static_cast<int>(e));
    for (Index e = 0; e < values.cols; ++e) {
      indices.push_back(static_cast<int>(std::pow(values(0, e), 4) * real(line_length - 1)));
    }
    matrix = {lines,
              line_length,
              true,
              {starts.data(), length(starts)},
              {indices.data(), length(indices)},
              {reinterpret_cast<const std::byte*>(values.data), 1, values.cols, 0, 8}};
  }

  Matrix values;
  std::vector<std::int32_t> starts;
  std::vector<std::int32_t> indices;
  CompressedMatrix matrix;
};

TEST_F(ThreadedCrowd, SharesTheSlabsOfASparseGramMatrix) {
  const UntidyRows rows(random, 9000, 700, 10);
  const SparseSource source(alone, rows.matrix);
  const Matrix vectors(4, rows.matrix.cols);
  const Matrix expected(vectors.rows, vectors.cols);
  random.fill(vectors);
  source.apply_normal(alone, {}, vectors, expected);
  const Matrix gram = by_all(
      [&](Team& team) { return source.gram(team, {.panel = GramPanel::sparse}, {}, nullptr); });
  expect_near(combinations(alone, vectors, gram), expected, 1e-14);
}

TEST_F(ThreadedCrowd, ExchangesTheEntriesOfASparseProduct) {
  constexpr Index lines = 9000;
  constexpr Index line_length = 7000;
  const UntidyRows rows(random, lines, line_length, 40);
  const CompressedMatrix& matrix = rows.matrix;
  const Structure structure = check_structure(alone, matrix);
  for (const bool transposed : {false, true}) {
    const Storage storage{.rows = lines,
                          .cols = line_length,
                          .entries = real(matrix.entries()),
                          .sparse = true,
                          .transposed = transposed};
    const Standardization standardization{
        .offset = Vector(line_length, 1e-3),
        .precision = transposed ? Precision::float32 : Precision::float64};
    const Matrix vectors(18, storage.inner());
    random.fill(vectors);
    const auto sweep = [&](Team& team) {
      Matrix images(vectors.rows, vectors.cols);
      Strips strips;
      sparse_normal({team, matrix, structure, storage, standardization, 1e6, strips}, vectors,
                    images);
      return images;
    };
    expect_near(by_all(sweep), sweep(alone), transposed ? 1e-5 : 1e-14);
  }
}

TEST_F(ThreadedCrowd, MultipliesADenseMatrix) {
  const Matrix entries(4000, 700);
  const Matrix vectors(8, entries.cols);
  random.fill(entries);
  random.fill(vectors);
  const DenseSource source({reinterpret_cast<const std::byte*>(entries.data), entries.rows,
                            entries.cols, 8 * entries.stride, 8});
  const auto sweep = [&](Team& team) {
    Matrix images(vectors.rows, vectors.cols);
    source.apply_normal(team, {}, vectors, images);
    return stack(images, source.moments(team, {}).table().top(2));
  };
  expect_near(by_all(sweep), sweep(alone), 1e-14);
}

}  // namespace
}  // namespace topsvd::many_workers_test

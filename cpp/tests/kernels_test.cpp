// Every kernel of every instruction set, against plain loops at ragged sizes. The entries are small
// integers, so the answers are exact. No buffer is padded, so a sanitizer sees any stray access.
#include "kernels/kernels.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "support/matrix.hpp"

namespace topsvd {
namespace {

template <class T>
struct Tight {
  Tight(Index rows, Index cols) : entries(rows * cols), view{entries.data(), rows, cols, cols} {
    std::minstd_rand random(rows * 1000 + cols);
    for (T& entry : entries) entry = static_cast<T>(static_cast<int>(random() % 15) - 7);
  }
  std::vector<T> entries;
  View<T> view;
};

/// start + left right, row by row.
template <class T>
std::vector<T> plus_product(std::vector<T> start, Strided<T> left, Strided<T> right) {
  for (Index i = 0; i < left.rows; ++i) {
    for (Index j = 0; j < right.cols; ++j) {
      for (Index c = 0; c < left.cols; ++c) start[i * right.cols + j] += left(i, c) * right(c, j);
    }
  }
  return start;
}

template <class T>
class Kernel : public testing::Test {
 protected:
  /// Calls check(kernels, a matrix).
  template <class Check>
  static void for_each_case(Check check) {
    for (int rank = 0; const KernelSet* set = supported_kernels(rank); ++rank) {
      for (const Index rows : {1, 3, 4, 12, 17, 70}) {
        for (const Index cols : {1, 2, 5, 8, 15, 16, 33, 100, 1031}) {
          SCOPED_TRACE(testing::Message() << set->name << ", " << rows << " x " << cols);
          check(std::get<Kernels<T>>(std::tuple(set->in_float, set->in_double)),
                Tight<T>(rows, cols).view);
        }
      }
    }
  }
};

using Numbers = testing::Types<float, double>;
TYPED_TEST_SUITE(Kernel, Numbers, testing::internal::DefaultNameGenerator);

TYPED_TEST(Kernel, ThinProducts) {
  using T = TypeParam;
  this->for_each_case([](const Kernels<T>& kernel, View<T> a) {
    for (const Index count : {1, 2, 3, 4, 7, 8, 13}) {
      const Tight<T> block(count, a.cols);
      const Tight<T> products(count, a.rows);
      auto expected = plus_product(products.entries, strided(block.view), transposed(a));
      kernel.dots(a, block.view, products.view, {});
      ASSERT_EQ(products.entries, expected);

      const Tight<T> coefficients(count, a.rows);
      expected = plus_product(block.entries, strided(coefficients.view), strided(a));
      kernel.combine(a, coefficients.view, block.view, {});
      ASSERT_EQ(block.entries, expected);
    }
  });
}

TYPED_TEST(Kernel, WideProductsAndTransposes) {
  using T = TypeParam;
  this->for_each_case([](const Kernels<T>& kernel, View<T> a) {
    const Tight<T> flipped(a.cols, a.rows);
    kernel.transpose(a, flipped.view);
    for (const Index count : {1, 13, 50}) {
      const Tight<T> block(count, a.cols);
      for (const Strided<T> right : {transposed(a), strided(flipped.view)}) {
        const Tight<T> out(count, a.rows);
        const auto expected = plus_product(out.entries, strided(block.view), transposed(a));
        kernel.gemm(1, strided(block.view), right, out.view, {});
        ASSERT_EQ(out.entries, expected);
      }
    }
  });
}

TYPED_TEST(Kernel, GramInParts) {
  using T = TypeParam;
  this->for_each_case([](const Kernels<T>& kernel, View<T> a) {
    a.cols = least(a.cols, 301);
    const auto panel = Array<T>::zeros(a.rows, a.cols);
    copy(a, panel);
    const Array<T> scratch(panel.rows, gram_scratch_width<T> + panel.stride);
    const auto expected = plus_product(std::vector<T>(a.cols * a.cols), transposed(a), strided(a));
    for (const auto add_gram : {kernel.gram, kernel.small_integer_gram}) {
      const Matrix gram = Matrix::zeros(a.cols, a.cols);
      for (int part = 0; part < 3; ++part) add_gram(panel, scratch.data, gram, part, 3, {});
      for (Index i = 0; i < a.cols; ++i) {
        for (Index j = i; j < a.cols; ++j) ASSERT_EQ(gram(i, j), expected[i * a.cols + j]);
      }
    }
  });
}

TYPED_TEST(Kernel, Moments) {
  using T = TypeParam;
  this->for_each_case([](const Kernels<T>& kernel, View<T> a) {
    const Tight<double> shift(1, a.cols);
    Tight<double> weights(1, a.rows);
    for (double& weight : weights.entries) weight = std::abs(weight);
    std::array expected = {Vector(a.cols), Vector(a.cols), Vector(a.cols, HUGE_VAL),
                           Vector(a.cols, -HUGE_VAL), Vector(a.cols)};
    auto by_columns = expected;
    auto by_rows = expected;
    for (Index i = 0; i < a.rows; ++i) {
      for (Index c = 0; c < a.cols; ++c) {
        if (a(i, c) == 7) {
          a(i, c) = NAN;
          expected[4][c] += weights.entries[i];
        }
        const double value = a(i, c) - shift.entries[c];
        if (std::isnan(value) || weights.entries[i] == 0) continue;
        expected[0][c] += weights.entries[i] * value;
        expected[1][c] += weights.entries[i] * value * value;
        expected[2][c] = std::min(expected[2][c], value);
        expected[3][c] = std::max(expected[3][c], value);
      }
    }
    const auto sums = [](auto& to) {
      return MomentSums{to[0].data(), to[1].data(), to[2].data(), to[3].data(), to[4].data()};
    };
    kernel.column_moments(a, shift.view.data, weights.view.data, sums(by_columns), {});
    kernel.row_moments(Array<T>::copy_of(transposed(a)), shift.view.data, weights.view.data,
                       sums(by_rows), {});
    ASSERT_EQ(by_columns, expected);
    ASSERT_EQ(by_rows, expected);
  });
}

TYPED_TEST(Kernel, Staging) {
  using T = TypeParam;
  this->for_each_case([](const Kernels<T>& kernel, View<T> a) {
    const Tight<std::int16_t> stored(a.rows, a.cols);
    const Tight<T> map(2, a.cols);
    const auto* bytes = reinterpret_cast<const std::byte*>(stored.view.data);
    kernel.stage({bytes, a.rows, a.cols, 2 * a.cols, 2, Element::int16},
                 {map.view.row(0), map.view.row(1)}, a);
    for (Index i = 0; i < a.rows; ++i) {
      for (Index c = 0; c < a.cols; ++c) {
        ASSERT_EQ(a(i, c), stored.view(i, c) * map.view(0, c) - map.view(1, c));
      }
    }
  });
}

TYPED_TEST(Kernel, StagingGenotypesFromAnyPlaceInAByte) {
  using T = TypeParam;
  this->for_each_case([](const Kernels<T>& kernel, View<T> a) {
    constexpr T dosages[] = {2, -1, 1, 0};
    const std::vector<T> fill(a.rows, -1);
    for (Index skipped = 0; skipped < 4; ++skipped) {
      const Tight<std::int8_t> codes(a.rows, ceil_div(skipped + a.cols, 4));
      const auto* bytes = reinterpret_cast<const std::byte*>(codes.view.data);
      kernel.stage(
          {bytes, a.rows, a.cols, 4 * codes.view.cols, 1, Element::genotype, false, skipped},
          {.per_row = true, .fill = fill.data()}, a);
      for (Index i = 0; i < a.rows; ++i) {
        for (Index c = skipped; c < skipped + a.cols; ++c) {
          ASSERT_EQ(a(i, c - skipped), dosages[codes.view(i, c / 4) >> (c % 4 * 2) & 3]);
        }
      }
    }
  });
}

TYPED_TEST(Kernel, SparseProducts) {
  using T = TypeParam;
  this->for_each_case([](const Kernels<T>& kernel, View<T> a) {
    std::vector<std::vector<std::int32_t>> indices(a.rows);
    std::vector<std::vector<T>> values(a.rows);
    std::vector<SparseLine<T>> lines;
    for (Index i = 0; i < a.rows; ++i) {
      for (std::int32_t c = 0; c < a.cols; ++c) {
        if (a(i, c) == 0) continue;
        indices[i].push_back(c + 5);
        values[i].push_back(a(i, c));
      }
      lines.push_back({indices[i].data(), values[i].data(), length(values[i])});
    }
    const SparseBatch<T> batch{lines.data(), a.rows, false, 5};
    for (const Index width : {1, 4, 8, 16}) {
      const Tight<T> table(a.cols, width);
      const Tight<T> products(a.rows, width);
      auto expected = plus_product(table.entries, transposed(a), strided(products.view));
      kernel.scatter(batch, products.view, table.view);
      ASSERT_EQ(table.entries, expected);

      const Tight<T> fresh(a.cols, width);
      expected = plus_product(std::vector<T>(a.rows * width), strided(a), strided(fresh.view));
      kernel.gather(batch, fresh.view, products.view);
      ASSERT_EQ(products.entries, expected);
    }
  });
}

}  // namespace
}  // namespace topsvd

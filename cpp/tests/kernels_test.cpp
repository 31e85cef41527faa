// Every kernel of every instruction set, against plain loops at ragged sizes. The entries are small
// integers, so the answers are exact. No buffer is padded, so a sanitizer sees any stray access.
#include "kernels/kernels.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "sources/moments.hpp"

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

TEST(DotKernel, DotOfAnyLength) {
  const Tight<double> a(2, 100);
  for (int rank = 0; const KernelSet* set = supported_kernels(rank); ++rank) {
    double expected = 0;
    for (Index size = 0; size < a.view.cols; ++size) {
      ASSERT_EQ(set->dot(a.view.row(0), a.view.row(1), size), expected) << set->name;
      expected += a.view(0, size) * a.view(1, size);
    }
  }
}

/// Four vectors, as the pipelined product stores them. The overlap of its last piece is zero.
template <class T>
std::vector<T> interleaved(View<T> vectors) {
  constexpr Index piece = pipeline_piece<T>;
  std::vector<T> result(pipeline_width * round_up(vectors.cols, piece));
  for (Index c = 0; c < vectors.cols; ++c) {
    const Index place = c + c / piece * piece - start_of_piece<T>(c / piece, vectors.cols);
    for (Index j = 0; j < pipeline_width; ++j) result[interleaved_at<T>(j, place)] = vectors(j, c);
  }
  return result;
}

TYPED_TEST(Kernel, PipelinedProduct) {
  using T = TypeParam;
  for (int rank = 0; const KernelSet* set = supported_kernels(rank); ++rank) {
    for (const Index cols : {48, 49, 96, 143, 1031, 4800}) {
      SCOPED_TRACE(testing::Message() << set->name << ", " << cols);
      const Tight<T> a(Index{2} * pipeline_rows, cols);
      const View<T> even{a.view.data, pipeline_rows, cols, 2 * cols};
      const View<T> odd{a.view.row(1), pipeline_rows, cols, 2 * cols};
      const Tight<T> vectors(pipeline_width, cols);
      const Tight<T> coefficients(pipeline_rows, pipeline_width);
      std::vector<T> products = coefficients.entries;
      std::vector<T> images = interleaved(vectors.view);
      std::get<Kernels<T>>(std::tuple(set->in_float, set->in_double))
          .pipeline({even, interleaved(vectors.view).data(), products.data()},
                    {odd, images.data(), coefficients.view.data});
      ASSERT_EQ(products,
                plus_product(coefficients.entries, strided(even), transposed(vectors.view)));

      auto expected = plus_product(vectors.entries, transposed(coefficients.view), strided(odd));
      const auto places = interleaved(View<T>{expected.data(), pipeline_width, cols, cols});
      for (Index at = 0; at < length(places); ++at) {
        ASSERT_TRUE(images[at] == places[at] || (places[at] == 0 && cols % pipeline_piece<T> > 0));
      }
    }
  }
}

TYPED_TEST(Kernel, PivotInEitherLayout) {
  using T = TypeParam;
  this->for_each_case([](const Kernels<T>& kernel, View<T> a) {
    for (const bool interleaved : {false, true}) {
      const auto turned = Array<T>::copy_of(a);
      const Strided<T> before = interleaved ? transposed(a) : strided(a);
      const Strided<T> after = interleaved ? transposed(turned) : strided(turned);
      const Tight<double> terms(2, before.cols);
      const Tight<double> dots(1, before.rows);
      Vector sums(before.rows, NAN);
      kernel.pivot(after, {terms.view.row(0), terms.view.row(1), dots.view.data}, sums.data());
      for (Index j = 0; j < before.rows; ++j) {
        for (Index i = 0; i < before.cols; ++i) {
          const double gain = terms.view(1, i);
          ASSERT_EQ(after(j, i), (before(j, i) - terms.view(0, i) * dots.entries[j]) * gain * gain);
          sums[j] -= after(j, i) * terms.view(0, i);
        }
        ASSERT_EQ(sums[j], 0);
      }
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

template <class T>
void expect_gram_of(View<T> a, ConstBlock gram) {
  const auto expected = plus_product(std::vector<T>(a.cols * a.cols), transposed(a), strided(a));
  for (Index i = 0; i < a.cols; ++i) {
    for (Index j = 0; j <= i; ++j) ASSERT_EQ(gram(i, j), expected[i * a.cols + j]);
  }
}

TYPED_TEST(Kernel, GramInParts) {
  using T = TypeParam;
  this->for_each_case([](const Kernels<T>& kernel, View<T> a) {
    a.cols = least(a.cols, 401);
    const auto panel = Array<T>::zeros(a.rows, a.cols);
    copy(a, panel);
    const Array<T> scratch(panel.rows, gram_scratch_width<T>);
    for (const int parts : {1, 3, 64}) {
      const Matrix gram = Matrix::zeros(a.cols, a.cols);
      for (int part = 0; part < parts; ++part)
        kernel.gram(panel, scratch.data, gram, {part, parts}, {});
      expect_gram_of(a, gram);
    }
  });
}

struct Strips {
  Strips(const KernelSet& set, Index rows, Index cols)
      : storage(Array<Word>::zeros(ceil_div(cols, set.integer.strip), rows * set.integer.strip)),
        words{storage, rows, cols} {}
  Array<Word> storage;
  WordStrips words;
};

Matrix gram_of_words(const KernelSet& set, WordStrips words, const double* units) {
  Matrix gram = Matrix::zeros(words.cols, words.cols);
  for (int part = 0; part < 3; ++part) set.integer.gram(words, units, gram, {part, 3}, {});
  return gram;
}

TEST(IntegerKernel, BytesGiveExactSumsAndMoments) {
  for (int rank = 0; const KernelSet* set = supported_kernels(rank); ++rank) {
    const int per_word = set->integer.integers_per_word();
    if (per_word == 0) continue;
    for (const auto& [rows, cols] : {std::pair<Index, Index>{1, 1}, {2, 9}, {7, 590}, {511, 37}}) {
      SCOPED_TRACE(testing::Message() << set->name << ", " << rows << " x " << cols);
      const bool is_signed = rows % 2 == 0;
      std::minstd_rand random(rows);
      std::vector<std::uint8_t> bytes(rows * cols);
      const Tight<double> a(rows, cols);
      for (Index e = 0; e < rows * cols; ++e) {
        bytes[e] = e % cols == 0 ? 0 : random() % 256;  // The first column is at an extreme.
        a.view.data[e] = is_signed ? static_cast<std::int8_t>(bytes[e]) : bytes[e] - 128;
      }
      Tight<double> gaps(1, cols);
      const Moments expected(cols);
      const Moments moments(cols);
      for (double& gap : gaps.entries) gap = -gap;
      set->in_double.column_moments(a.view, gaps.view.data, nullptr, expected.from(0, {}), {});
      for (double& gap : gaps.entries) gap = -gap;
      const Strips strips(*set, ceil_div(rows, per_word), cols);
      const Index cut = least(cols, set->integer.strip);
      for (const Range own : {Range{0, cut}, Range{cut, cols}}) {
        set->integer.pack_bytes({{bytes.data(), rows, cols, cols}, is_signed, gaps.view.data}, own,
                                strips.words, moments.from(0, {}));
      }
      expect_gram_of(a.view, gram_of_words(*set, strips.words, Vector(cols + 16, 1).data()));
      for (Index field = 0; field < Moments::fields; ++field) {
        for (Index c = 0; c < cols; ++c)
          ASSERT_EQ(moments.table()(field, c), expected.table()(field, c));
      }
    }
  }
}

/// Calls check(the Gram matrix of the quantized panel, each column's largest error).
template <class T, class Check>
void with_quantized(View<T> a, std::uint64_t seed, Check check) {
  const auto panel = Array<T>::zeros(a.rows, a.cols);
  copy(a, panel);
  for (int rank = 0; const KernelSet* set = supported_kernels(rank); ++rank) {
    if (set->integer.integers_per_word() != 2) continue;
    SCOPED_TRACE(set->name);
    const Strips strips(*set, ceil_div(a.rows, 2), a.cols);
    const Matrix columns = Matrix::zeros(3, a.cols + 16);
    std::get<Kernels<T>>(std::tuple(set->in_float, set->in_double))
        .quantize(panel, {0, a.cols}, seed, strips.words,
                  {columns.row(0), columns.row(1), columns.row(2)});
    check(gram_of_words(*set, strips.words, columns.row(0)), columns.row(1));
  }
}

TYPED_TEST(Kernel, WholeNumbersAreNotRounded) {
  for (const auto& [rows, cols] : {std::pair<Index, Index>{1, 1}, {17, 530}, {256, 33}}) {
    const Tight<TypeParam> a(rows, cols);
    with_quantized(a.view, 0, [&](ConstBlock gram, const double* errors) {
      expect_gram_of(a.view, gram);
      EXPECT_EQ(*std::max_element(errors, errors + gram.cols), 0);
    });
  }
}

TYPED_TEST(Kernel, QuantizedSumsNeitherOverflowNorLean) {
  using T = TypeParam;
  constexpr Index rows = tallest_quantized_panel;
  constexpr int panels = 100;
  const Tight<T> a(rows, 4);  // Equal entries, their negatives, one spike, and large integers.
  for (Index i = 0; i < rows; ++i) {
    const T entries[] = {T(0.3), T(-0.3), i == 5 ? T(1e6) : T(0.7), T(40'000)};
    std::ranges::copy(entries, a.view.row(i));
  }
  const Tight<double> wide(rows, 4);
  copy(a.view, wide.view);
  const Vector exact = plus_product(Vector(16), transposed(wide.view), strided(wide.view));
  Vector mean_errors(16);
  int runs = 0;
  for (int seed = 0; seed < panels; ++seed) {
    with_quantized(a.view, seed, [&](ConstBlock gram, const double* errors) {
      ++runs;
      for (Index i = 0; i < 4; ++i) {
        for (Index j = i; j < 4; ++j) {
          const double deviation =
              (errors[i] * std::sqrt(exact[5 * j]) + errors[j] * std::sqrt(exact[5 * i])) / 2;
          const double error = (gram(i, j) - exact[4 * i + j]) / deviation;
          ASSERT_LT(std::abs(error), 5);
          mean_errors[4 * i + j] += error / panels;
        }
      }
    });
  }
  for (const double error : mean_errors) EXPECT_LE(std::abs(error), 0.5 * runs / panels);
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

TYPED_TEST(Kernel, SparseColumnsTimesASlab) {
  using T = TypeParam;
  this->for_each_case([](const Kernels<T>& kernel, View<T> a) {
    std::vector<SlabEntry<T>> entries;
    std::vector<Index> starts{0};
    for (Index c = 0; c < a.cols; ++c) {
      for (Index i = 0; i < a.rows; ++i) {
        if (a(i, c) != 0)
          entries.push_back({static_cast<std::uint32_t>(i * slab_width<T>), a(i, c)});
      }
      starts.push_back(round_up(length(entries), SlabColumns<T>::step));
      entries.resize(starts.back());
    }
    const Tight<T> slab(a.rows, slab_width<T>);
    const Tight<T> sums(a.cols, slab_width<T>);
    const auto expected = plus_product(sums.entries, transposed(a), strided(slab.view));
    kernel.multiply_slab({entries.data(), starts.data()}, slab.view.data, sums.view);
    ASSERT_EQ(sums.entries, expected);
  });
}

}  // namespace
}  // namespace topsvd

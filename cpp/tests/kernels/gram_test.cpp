// Gram matrices in floating point and in integers.
#include <array>
#include <bit>

#include "cases.hpp"
#include "sources/moments.hpp"

namespace topsvd {
namespace {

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
    const Array<T> scratch(tallest_gram_scratch, gram_scratch_width<T>);
    for (const int parts : {1, 3, 64}) {
      const Matrix gram = Matrix::zeros(a.cols, a.cols);
      for (int part = 0; part < parts; ++part)
        kernel.gram(panel, scratch.data, gram, {part, parts}, {});
      expect_gram_of(a, gram);
    }
  });
}

void expect_same(const Moments& moments, const Moments& expected, Index cols) {
  for (Index field = 0; field < Moments::fields; ++field) {
    for (Index c = 0; c < cols; ++c)
      ASSERT_EQ(moments.table()(field, c), expected.table()(field, c));
  }
}

struct PackedWords {
  PackedWords(const KernelSet& set, Index rows, Index cols)
      : storage(Array<Word>::zeros(ceil_div(cols, set.integer.strip), rows * set.integer.strip)),
        words{storage, rows, cols} {}
  Array<Word> storage;
  WordStrips words;
};

Matrix gram_of_words(decltype(IntegerKernels::gram) kernel, WordStrips words, const double* units,
                     int parts = 3) {
  Matrix gram = Matrix::zeros(words.cols, words.cols);
  for (int part = 0; part < parts; ++part) kernel(words, units, gram, {part, parts}, {});
  return gram;
}

TEST(IntegerKernel, BytesGiveExactSumsAndMoments) {
  for (int rank = 0; const KernelSet* set = supported_kernels(rank); ++rank) {
    const int per_word = set->integer.bytes_per_word();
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
      const PackedWords strips(*set, ceil_div(rows, per_word), cols);
      const Index cut = least(cols, set->integer.strip);
      for (const Range own : {Range{0, cut}, Range{cut, cols}}) {
        set->integer.pack_bytes({{bytes.data(), rows, cols, cols}, is_signed, gaps.view.data}, own,
                                strips.words, moments.from(0, {}));
      }
      expect_gram_of(
          a.view, gram_of_words(set->integer.byte_gram, strips.words, Vector(cols + 16, 1).data()));
      expect_same(moments, expected, cols);
    }
  }
}

/// Calls check(the Gram matrix of the quantized panel, each column's largest error).
template <class T, class Check>
void with_quantized(View<T> a, std::uint64_t seed, Check check) {
  for (int rank = 0; const KernelSet* set = supported_kernels(rank); ++rank) {
    SCOPED_TRACE(set->name);
    const PackedWords strips(*set, ceil_div(a.rows, 2), a.cols);
    const Matrix columns = Matrix::zeros(3, a.cols + 16);
    std::get<Kernels<T>>(std::tuple(set->in_float, set->in_double))
        .quantize(a, nullptr, {0, a.cols}, seed, strips.words,
                  {columns.row(0), columns.row(1), columns.row(2)});
    check(gram_of_words(set->integer.gram, strips.words, columns.row(0)), columns.row(1));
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

TYPED_TEST(Kernel, QuantizingTakesOffTheShiftAndSumsMoments) {
  using T = TypeParam;
  for (int rank = 0; const KernelSet* set = supported_kernels(rank); ++rank) {
    const auto kernel = std::get<Kernels<T>>(std::tuple(set->in_float, set->in_double));
    for (const auto& [rows, cols] : {std::pair<Index, Index>{1, 1}, {17, 531}, {256, 33}}) {
      SCOPED_TRACE(testing::Message() << set->name << ", " << rows << " x " << cols);
      const Tight<T> centred(rows, cols);
      const Tight<T> stored(rows, cols);
      Vector shift(cols);
      for (Index c = 0; c < cols; ++c) {
        shift[c] = 1000.5 + real(c);
        for (Index i = 0; i < rows; ++i) stored.view(i, c) = centred.view(i, c) + T(shift[c]);
      }
      const Moments expected(cols);
      kernel.column_moments(centred.view, nullptr, nullptr, expected.from(0, {}), {});
      const Moments moments(cols);
      const PackedWords strips(*set, ceil_div(rows, 2), cols);
      const Matrix columns = Matrix::zeros(3, cols + 16);
      kernel.quantize(stored.view, shift.data(), {0, cols}, 0, strips.words,
                      {columns.row(0), columns.row(1), columns.row(2), moments.from(0, {})});
      expect_gram_of(centred.view, gram_of_words(set->integer.gram, strips.words, columns.row(0)));
      expect_same(moments, expected, cols);
    }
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

}  // namespace
}  // namespace topsvd

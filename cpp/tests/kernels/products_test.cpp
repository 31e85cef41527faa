// Dense products with blocks of vectors.
#include "cases.hpp"

namespace topsvd {
namespace {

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

template <class T>
void check_fused_product(const FusedKernels<T>& kernel, Index count, Index cols) {
  const Tight<T> a(2 * fused_height - 1, cols);
  const View<T> rows{a.view.data, fused_height, cols, 2 * cols};
  const Tight<T> vectors(count, cols);
  const double offsets[fused_height] = {1, 2, 0, -1, 1, 3};
  const double gains[fused_height] = {1, 0, 2, 1, 1, -1};
  const double offset_dots[widest_fused_group] = {3, -2, 0, 1, 2, 5, -1, 4};
  std::vector<T> runs(count * round_up(cols, kernel.piece));
  kernel.pack(vectors.view, runs.data());
  std::vector<T> images = runs;
  Vector offset_sums(count, 1);
  kernel.product({rows, cols}, count, runs.data(), {offsets, gains, offset_dots},
                 {images.data(), offset_sums.data()});

  auto products =
      plus_product(std::vector<T>(fused_height * count), strided(rows), transposed(vectors.view));
  const View<T> turned{products.data(), fused_height, count, count};
  for (Index j = 0; j < count; ++j) {
    double sum = 1;
    for (Index i = 0; i < fused_height; ++i) {
      turned(i, j) =
          static_cast<T>((turned(i, j) - offsets[i] * offset_dots[j]) * gains[i] * gains[i]);
      sum += turned(i, j) * offsets[i];
    }
    ASSERT_EQ(offset_sums[j], sum);
  }
  const auto expected = plus_product(vectors.entries, transposed(turned), strided(rows));
  Vector totals(expected.size());
  for (int flushes = 1; flushes <= 2; ++flushes) {  // The second finds nothing left.
    kernel.flush(images.data(), {totals.data(), count, cols, cols});
    ASSERT_EQ(totals, Vector(expected.begin(), expected.end()));
  }
}

TYPED_TEST(Kernel, FusedProduct) {
  for (int rank = 0; const KernelSet* set = supported_kernels(rank); ++rank) {
    const auto kernel = std::get<Kernels<TypeParam>>(std::tuple(set->in_float, set->in_double));
    for (Index count = vector_group; count <= set->fused_group; count += vector_group) {
      for (const Index cols : {48, 49, 96, 143, 1031, 4800}) {
        SCOPED_TRACE(testing::Message() << set->name << ", " << count << ", " << cols);
        check_fused_product(kernel.fused, count, cols);
      }
    }
  }
}

TEST(GenotypeKernel, CountsAndMultipliesPackedCalls) {
  constexpr Index variants = 6;
  constexpr Index calls = 35 * call_grain;
  std::vector<std::uint8_t> bytes(variants * (calls / 4 + 4));
  std::ranges::generate(bytes, std::minstd_rand(1));
  const View<const std::uint8_t> packed{bytes.data(), variants, calls / 4 + 4, calls / 4 + 4};
  const auto code = [&](Index i, Index c) { return packed(i, c / 4) >> (c % 4 * 2) & 3; };
  const Tight<float> values(variants, 4);
  const Tight<float> a(variants, calls);
  for (Index i = 0; i < variants; ++i) {
    for (Index c = 0; c < calls; ++c) a.view(i, c) = values.view(i, code(i, c));
  }
  for (int rank = 0; const KernelSet* set = supported_kernels(rank); ++rank) {
    for (const Index count : {1, 31, 32, 1001}) {
      Index counts[4];
      set->genotypes.count(packed.data, count, counts);
      for (Index c = 0; c < count; ++c) --counts[code(0, c)];
      ASSERT_EQ(std::ranges::count(counts, 0), 4) << set->name << ", " << count;
    }
    if (set->genotypes.dots == nullptr) continue;
    const Tight<float> block(vector_group, calls);
    const Tight<float> products(vector_group, variants);
    auto expected = plus_product(products.entries, strided(block.view), transposed(a.view));
    set->genotypes.dots({packed, calls, values.view.data}, block.view, products.view);
    ASSERT_EQ(products.entries, expected) << set->name;
    expected = plus_product(block.entries, strided(products.view), strided(a.view));
    set->genotypes.combine({packed, calls, values.view.data}, products.view, block.view);
    ASSERT_EQ(block.entries, expected) << set->name;
  }
}

TYPED_TEST(Kernel, CentringInEitherLayout) {
  using T = TypeParam;
  this->for_each_case([](const Kernels<T>& kernel, View<T> a) {
    for (const bool interleaved : {false, true}) {
      const auto turned = Array<T>::copy_of(a);
      const Strided<T> before = interleaved ? transposed(a) : strided(a);
      const Strided<T> after = interleaved ? transposed(turned) : strided(turned);
      const Tight<double> terms(2, before.cols);
      const Tight<double> dots(1, before.rows);
      Vector sums(before.rows, NAN);
      kernel.apply_centring(after, {terms.view.row(0), terms.view.row(1), dots.view.data},
                            sums.data());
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

TYPED_TEST(Kernel, PackedProductsAndTransposes) {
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

}  // namespace
}  // namespace topsvd

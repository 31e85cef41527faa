// Sparse products.
#include "cases.hpp"

namespace topsvd {
namespace {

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

// Column statistics, and the conversion of stored entries.
#include "cases.hpp"

namespace topsvd {
namespace {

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

TYPED_TEST(Kernel, StagingWithEveryKindOfMap) {
  using T = TypeParam;
  this->for_each_case([](const Kernels<T>& kernel, View<T> a) {
    const Tight<T> terms(3, std::max(a.rows, a.cols));
    const auto check = [&](auto number, Element element, Index step, const Affine<T>& map) {
      const Tight<decltype(number)> stored(a.rows, step * a.cols);
      const Index bytes = step * bytes_of<decltype(number)>;
      kernel.stage({reinterpret_cast<const std::byte*>(stored.view.data), a.rows, a.cols,
                    bytes * a.cols, bytes, element},
                   map, a);
      for (Index i = 0; i < a.rows; ++i) {
        for (Index c = 0; c < a.cols; ++c) {
          const auto term = [&](const T* given, T absent) {
            return given == nullptr ? absent : given[map.per_row ? i : c];
          };
          const T entry = stored.view(i, step * c);
          const T expected = entry == map.missing_code
                                 ? term(map.fill, NAN)
                                 : entry * term(map.multiplier, 1) - term(map.shift, 0);
          if (std::isnan(expected) ? !std::isnan(a(i, c)) : a(i, c) != expected) {
            FAIL() << "at " << i << ", " << c;
          }
        }
      }
    };
    for (unsigned kind = 0; kind < 32; ++kind) {
      const auto has = [&](unsigned bit) { return (kind >> bit & 1U) != 0; };
      const auto given = [&](unsigned bit) { return has(bit) ? terms.view.row(bit) : nullptr; };
      const Affine<T> map{given(0), given(1), has(3), given(2), has(4) ? -1 : NAN};
      SCOPED_TRACE(kind);
      const Index step = 1 + (a.rows + kind) % 3;
      a.rows = least(a.rows, 5);
      check(std::int16_t{}, Element::int16, step, map);
      check(T{}, element_of<T>, step, map);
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

}  // namespace
}  // namespace topsvd

// Every kernel of every instruction set, against plain loops at ragged sizes. The entries are small
// integers, so the answers are exact. No buffer is padded, so a sanitizer sees any stray access.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "kernels/kernels.hpp"
#include "support/matrix.hpp"

namespace topsvd {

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
        for (const Index cols : {1, 2, 5, 8, 15, 16, 33, 100, 1024, 1031}) {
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

}  // namespace topsvd

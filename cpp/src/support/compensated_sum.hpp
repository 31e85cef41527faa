// Kahan's summation.
#pragma once

#include "support/view.hpp"

namespace topsvd {

/// Equal terms round the same way each time, so a plain sum's error can grow with their number.
/// This one's does not.
template <class Number = double>
struct CompensatedSum {
  Number total = {};
  Number excess = {};

  TOPSVD_INLINE void add(Number term) {
    const Number corrected = term - excess;
    const Number next = total + corrected;
    excess = (next - total) - corrected;
    total = next;
  }
};

/// Adds terms to sums, and leaves in each term what rounding lost, for the next one to carry.
template <class T>
void absorb(View<T> terms, View<T> sums) {
  for (Index i = 0; i < terms.rows; ++i) {
    T* __restrict term = terms.row(i);
    T* __restrict sum = sums.row(i);
    for (Index j = 0; j < terms.cols; ++j) {
      const T next = sum[j] + term[j];
      term[j] -= next - sum[j];
      sum[j] = next;
    }
  }
}

}  // namespace topsvd

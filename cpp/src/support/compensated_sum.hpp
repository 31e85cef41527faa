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

/// Adds a term to a sum, and leaves in the term what rounding lost, for the next one to carry.
template <class Term, class Sum>
TOPSVD_INLINE void compensated_add_term(Term& term, Sum& sum) {
  const Sum next = sum + term;
  term -= static_cast<Term>(next - sum);
  sum = next;
}

template <class T>
void compensated_add(View<T> terms, View<T> sums) {
  for (Index i = 0; i < terms.rows; ++i) {
    T* __restrict term = terms.row(i);
    T* __restrict sum = sums.row(i);
    for (Index j = 0; j < terms.cols; ++j) compensated_add_term(term[j], sum[j]);
  }
}

}  // namespace topsvd

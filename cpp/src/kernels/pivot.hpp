// What happens to a fused product between its two multiplications.
#pragma once

#include "kernels/simd.hpp"

namespace topsvd::TOPSVD_ISA {

template <class T>
void pivot(View<T> products, PivotTerms terms, double* offset_sums) {
  Index j = 0;
  const auto in_vectors_of = [&](auto width) __attribute__((always_inline)) {
    constexpr int lanes = decltype(width)::value;
    for (; j + lanes <= products.cols; j += lanes) {
      const Vec<double, lanes> dots = load<lanes>(terms.offset_dots + j);
      Vec<double, lanes> sums = {};
      for (Index i = 0; i < products.rows; ++i) {
        T* own = &products(i, j);
        const auto centred = load_as_double<lanes>(own) - terms.offsets[i] * dots;
        store<lanes>(
            own, __builtin_convertvector(centred * terms.gains[i] * terms.gains[i], Vec<T, lanes>));
        sums += load_as_double<lanes>(own) * terms.offsets[i];
      }
      store<lanes>(offset_sums + j, sums);
    }
  };
  in_vectors_of(Constant<native_lanes<double>>{});
  if constexpr (native_lanes<double> > 4) in_vectors_of(Constant<4>{});
  in_vectors_of(Constant<1>{});
}

}  // namespace topsvd::TOPSVD_ISA

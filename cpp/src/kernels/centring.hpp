// The centring and scaling that a fused product does between its two multiplications.
#pragma once

#include "kernels/simd.hpp"

namespace topsvd::TOPSVD_ISA {

/// Replaces some products p by (p - offset dot) gain^2, and returns their terms of the offset sums.
/// Each of the other arguments is a number or a vector.
template <int Lanes, class T, class OfRows, class OfVectors>
TOPSVD_INLINE Vec<double, Lanes> centre_products(T* products, OfRows offsets, OfRows gains,
                                                 OfVectors dots) {
  const auto centred = load_as_double<Lanes>(products) - offsets * dots;
  store<Lanes>(products, __builtin_convertvector(centred * gains * gains, Vec<T, Lanes>));
  return load_as_double<Lanes>(products) * offsets;
}

template <class T>
void apply_centring(Strided<T> products, CentringTerms terms, double* offset_sums) {
  if (products.col_stride != 1) {  // The vectors are interleaved.
    for_each_vector({0, products.rows}, [&](auto width, Index j) {
      constexpr int lanes = decltype(width)::value;
      const Vec<double, lanes> dots = load<lanes>(terms.offset_dots + j);
      Vec<double, lanes> sums = {};
      for (Index i = 0; i < products.cols; ++i) {
        sums += centre_products<lanes>(&products(j, i), terms.offsets[i], terms.gains[i], dots);
      }
      store<lanes>(offset_sums + j, sums);
    });
    return;
  }
  for (Index j = 0; j < products.rows; ++j) {
    double sum = 0;
    for_each_vector({0, products.cols}, [&](auto width, Index i) {
      constexpr int lanes = decltype(width)::value;
      sum += reduce_lanes<1, double, lanes>(
          centre_products<lanes>(&products(j, i), load<lanes>(terms.offsets + i),
                                 load<lanes>(terms.gains + i), terms.offset_dots[j]))[0];
    });
    offset_sums[j] = sum;
  }
}

}  // namespace topsvd::TOPSVD_ISA

// Dense factorisations of short-side matrices, by LAPACK.
#pragma once

#include "support/matrix.hpp"

namespace topsvd {

/// Values in descending order, and one unit vector in each row.
struct Spectrum {
  Vector values;
  Matrix vectors;
};

/// Returns the largest magnitude. LAPACK can loop forever on a NaN, so this throws at one.
double require_finite(ConstBlock matrix, bool lower_only);

/// The indices of `values`, from that of the largest down.
std::vector<Index> descending_order(const Vector& values);
/// The `count` largest of some pairs, in order.
Spectrum largest_first(const Vector& values, ConstBlock vectors, Index count);

/// All singular values of a square matrix, with its right singular vectors. With `threaded`,
/// BLAS may use its own pool.
Spectrum right_singular_pairs(ConstBlock square, bool threaded);

}  // namespace topsvd

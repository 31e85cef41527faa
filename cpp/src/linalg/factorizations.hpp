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

/// The upper triangular R for which R^T R = M^T M, where M is all the rows absorbed so far.
class TriangularFactor {
 public:
  explicit TriangularFactor(Index size) : columns_(Matrix::zeros(size, size)) {}

  explicit TriangularFactor(ConstBlock triangle);

  void absorb(ConstBlock rows);
  void absorb(TriangularFactor other);
  void write(Block triangle) const;
  Matrix triangle() const;

 private:
  void absorb_columns(Block columns, Index triangular_rows);

  Matrix columns_;  // Transposed, as LAPACK keeps it.
};

/// Merges factors pairwise as they come, since rounding grows with the length of a chain.
class TriangularSum {
 public:
  void add(TriangularFactor factor);
  /// At least one must have been added.
  TriangularFactor total() &&;

 private:
  std::vector<TriangularFactor> factors_;
  Index count_ = 0;
};

}  // namespace topsvd

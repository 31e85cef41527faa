// Dense factorisations of short-side matrices, by LAPACK.
#pragma once

#include "support/matrix.hpp"

namespace topsvd {

/// Values in descending order, and one unit vector in each row.
struct Spectrum {
  Vector values;
  Matrix vectors;
};

/// The `count` largest eigenpairs of a symmetric matrix, of which the lower triangle is read.
Spectrum top_eigenpairs(ConstBlock symmetric, Index count);
Vector top_eigenvalues(ConstBlock symmetric, Index count);

/// All singular values of a square matrix, with its right singular vectors. With `threaded`,
/// BLAS may use its own pool.
Spectrum right_singular_pairs(ConstBlock square, bool threaded);

/// The upper triangular R for which R^T R = M^T M, where M is all the rows absorbed so far.
class TriangularFactor {
 public:
  explicit TriangularFactor(Index size) : columns_(Matrix::zeros(size, size)) {}

  explicit TriangularFactor(ConstBlock triangle)
      : columns_(Matrix::copy_of(transposed(triangle))) {}

  void absorb(ConstBlock rows);
  void absorb(TriangularFactor other);
  Matrix triangle() const { return Matrix::copy_of(transposed(columns_)); }

 private:
  void absorb_columns(Block columns, Index triangular_rows);

  Matrix columns_;  // Transposed, as LAPACK keeps it.
};

}  // namespace topsvd

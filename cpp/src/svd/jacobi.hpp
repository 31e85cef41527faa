// The SVD of a tiny matrix by one-sided Jacobi rotations (Hestenes, 1958). At this size, the
// driver's planning would cost many times the arithmetic.
#pragma once

#include "kernels/element.hpp"
#include "request.hpp"
#include "svd/decomposition.hpp"

namespace topsvd {

/// It keeps its memory from one matrix to the next. The request may centre X, but no more.
class JacobiSvd {
 public:
  JacobiSvd(Index rows, Index cols, const Request& request);

  /// Null for a matrix that needs the driver: with an entry that is not finite or of extreme size,
  /// or with a singular value among the first k that is zero.
  const Decomposition* solve(const RawMatrix& matrix);

 private:
  bool load(const RawMatrix& matrix);
  bool rotate_until_orthogonal() const;

  const Request& request_;
  bool transposed_;
  Index length_;
  Matrix entries_;
  /// A row for each vector of the short side: its image, and then the vector itself.
  Matrix work_;
  Vector values_;
  std::vector<Index> order_;
  Decomposition result_;
};

}  // namespace topsvd

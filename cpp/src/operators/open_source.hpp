// Opens a matrix in memory, with its short side as the inner one.
#pragma once

#include "operators/dense_source.hpp"
#include "operators/sparse_source.hpp"

namespace topsvd {

inline std::unique_ptr<Source> open_source(const RawMatrix& matrix) {
  return std::make_unique<DenseSource>(matrix, matrix.rows < matrix.cols);
}

inline std::unique_ptr<Source> open_source(Team& team, const CompressedMatrix& matrix) {
  return std::make_unique<SparseSource>(team, matrix, matrix.rows < matrix.cols);
}

}  // namespace topsvd

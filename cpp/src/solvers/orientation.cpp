#include "solvers/orientation.hpp"

#include "operators/dense_source.hpp"
#include "operators/sparse_source.hpp"

namespace topsvd {

std::unique_ptr<Source> open_source(const RawMatrix& matrix, const Options& /*options*/) {
  return std::make_unique<DenseSource>(matrix, matrix.rows < matrix.cols);
}

std::unique_ptr<Source> open_source(Team& team, const CompressedMatrix& matrix,
                                    const Options& /*options*/) {
  return std::make_unique<SparseSource>(team, matrix, matrix.rows < matrix.cols);
}

}  // namespace topsvd

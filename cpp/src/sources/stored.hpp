// A matrix in memory, dense or sparse.
#pragma once

#include <variant>

#include "sources/dense/source.hpp"
#include "sources/sparse/source.hpp"

namespace topsvd {

using StoredMatrix = std::variant<RawMatrix, CompressedMatrix>;

/// With B = A. Checks a sparse matrix's indices.
inline std::unique_ptr<Source> open_source(Team& team, const StoredMatrix& matrix) {
  if (const auto* dense = std::get_if<RawMatrix>(&matrix)) {
    return std::make_unique<DenseSource>(*dense);
  }
  return std::make_unique<SparseSource>(team, std::get<CompressedMatrix>(matrix));
}

}  // namespace topsvd

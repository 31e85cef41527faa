// Products of a compressed sparse matrix with a block of vectors.
#pragma once

#include "operators/sparse_lines.hpp"

namespace topsvd {

struct SparseJob {
  Team& team;
  const CompressedMatrix& matrix;
  const Structure& structure;
  const Traits& traits;
  const Frame& frame;
  double accumulator_budget;
};

void sparse_normal(const SparseJob& job, ConstBlock vectors, Block images);
void sparse_forward(const SparseJob& job, ConstBlock vectors, const Output& out);

}  // namespace topsvd

// Products of a compressed sparse matrix with a block of vectors.
#pragma once

#include "sources/sparse/strips.hpp"

namespace topsvd {

struct SparseJob {
  Team& team;
  const CompressedMatrix& matrix;
  const Structure& structure;
  const Storage& storage;
  const Standardization& standardization;
  double accumulator_budget;
  Strips& strips;
};

void sparse_normal(const SparseJob& job, ConstBlock vectors, Block images);
void sparse_apply(const SparseJob& job, ConstBlock vectors, const Output& out);

}  // namespace topsvd

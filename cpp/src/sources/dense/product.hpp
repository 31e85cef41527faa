// Products of a dense matrix with a block of vectors.
#pragma once

#include "sources/dense/tiles.hpp"

namespace topsvd {

struct DenseJob {
  Team& team;
  DenseLayout layout;
  const Storage& storage;
  const Standardization& standardization;
  double accumulator_budget;
};

void dense_apply(const DenseJob& job, ConstBlock vectors, const Output& out);
void dense_normal(const DenseJob& job, ConstBlock vectors, Block images);

}  // namespace topsvd

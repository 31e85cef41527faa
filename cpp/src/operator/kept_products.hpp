// B times each vector that a solver has multiplied, which is half of its product with B^T B. Where
// the answer is a combination of those vectors, its long side then takes no pass.
#pragma once

#include "sources/source.hpp"

namespace topsvd {

class KeptProducts {
 public:
  /// For at most `capacity` vectors, whose products have `size` entries.
  KeptProducts(Index capacity, Index size, Precision precision);

  /// Where the products of the next `count` vectors go. Nowhere, once they are too many.
  Output room_for(Index count);
  void append(ConstBlock products);
  /// Empty unless each row of `coefficients` has one for every vector, and all were kept.
  Matrix combinations(Team& team, ConstBlock coefficients) const;

 private:
  Index capacity() const { return doubles_.rows + floats_.rows; }

  Matrix doubles_;  ///< One of these is empty.
  Array<float> floats_;
  Index count_ = 0;
};

}  // namespace topsvd

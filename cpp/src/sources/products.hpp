// A matrix that is known only by its products.
#pragma once

#include "sources/source.hpp"

namespace topsvd {

class ProductSource final : public Source {
 public:
  /// Writes X, or with `transposed` X^T, times each row of `vectors` to that row of `products`.
  using Multiply = std::function<void(bool transposed, ConstBlock vectors, Block products)>;

  ProductSource(Index rows, Index cols, Element element, bool one_at_a_time, Multiply multiply);

  std::unique_ptr<Source> oriented(bool transposed) const override {
    return copy_oriented(*this, transposed);
  }
  void apply(Team& team, const Standardization& standardization, ConstBlock vectors,
             const Output& out) const override;
  double apply_normal(Team& team, const Standardization& standardization, ConstBlock vectors,
                      Block images) const override;

 private:
  /// With A^T if `transposed`, and otherwise with A.
  Matrix product(Team& team, const Standardization& standardization, bool transposed,
                 ConstBlock vectors) const;

  Multiply multiply_;
};

}  // namespace topsvd

// What is left of a matrix in memory once covariates are regressed out. That is a correction of low
// rank, so the matrix is never copied, and a sparse one stays sparse.
#pragma once

#include "sources/stored.hpp"

namespace topsvd {

/// A = (X - shift - left^T right) diag(gains), where a missing entry of X - shift counts as `fill`.
struct Regression {
  Standardization entries;  ///< It holds only the shift, the fill and the missing code.
  Matrix left;              ///< Each row has an entry for each of X's rows.
  Matrix right;             ///< Each row has an entry for each of X's columns.
  Vector gains;
  Vector lengths;  ///< Of A's columns. Only `moments` needs them.
  /// The norm of left^T right diag(gains), as a multiple of A's.
  double subtracted_ratio = 0;
};

/// The subtraction cancels, so it is always done in double. A request must not centre, scale,
/// weigh or fill this source: the Regression has done that.
class ResidualSource final : public PanelSource {
 public:
  ResidualSource(Team& team, const StoredMatrix& matrix, Regression regression);

  std::unique_ptr<Source> oriented(bool transposed) const override {
    return copy_oriented(*this, transposed);
  }
  void apply(Team& team, const Standardization& standardization, ConstBlock vectors,
             const Output& out) const override;
  double apply_normal(Team& team, const Standardization& standardization, ConstBlock vectors,
                      Block images) const override;

  std::optional<Position> first_refused(const Standardization& /*standardization*/) const override {
    return std::nullopt;
  }
  Moments moments(Team& team, const Standardization& standardization) const override;

 private:
  PanelLoader<float> float_loader(const Standardization& standardization) const override;
  PanelLoader<double> double_loader(const Standardization& standardization) const override;

  /// Each vector times A diag(factors), or with `transposed` times the transpose of that.
  Matrix product(Team& team, const Vector& factors, bool transposed, ConstBlock vectors) const;
  Vector column_factors(const Standardization& standardization) const;

  /// X, and its transpose.
  std::array<std::shared_ptr<const PanelSource>, 2> sides_;
  std::shared_ptr<const Regression> regression_;
};

}  // namespace topsvd

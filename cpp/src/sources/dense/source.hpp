// A dense matrix in memory, of any element type and strides.
#pragma once

#include "sources/dense/product.hpp"
#include "sources/panel_source.hpp"

namespace topsvd {

class DenseSource final : public PanelSource {
 public:
  explicit DenseSource(const RawMatrix& matrix);

  std::unique_ptr<Source> oriented(bool transposed) const override {
    return copy_oriented(*this, transposed);
  }
  void apply(Team& team, const Standardization& standardization, ConstBlock vectors,
             const Output& out) const override;
  double apply_normal(Team& team, const Standardization& standardization, ConstBlock vectors,
                      Block images) const override;

  Vector provisional_mean(Team& team, const Standardization& standardization) const override;
  Matrix sample(Team& team, Index rows, Index cols, double missing_code) const override;
  std::optional<Position> first_refused(const Standardization& standardization) const override;
  Moments moments(Team& team, const Standardization& standardization) const override;

 private:
  PanelLoader<float> float_loader(const Standardization& standardization) const override;
  PanelLoader<double> double_loader(const Standardization& standardization) const override;
  RawMatrix stored_rows() const override {
    return storage_.transposed ? matrix_.transpose() : matrix_;
  }
  Upcoming memory_of(Range outer) const override {
    return layout().memory_of(outer, layout().all_inner());
  }

  DenseLayout layout() const { return {matrix_, storage_.transposed}; }
  DenseJob job_for(Team& team, const Standardization& standardization) const;

  RawMatrix matrix_;
};

/// From up to `count` evenly spaced rows of positive weight, and never more than 64.
Vector mean_of_some_rows(Team& team, const RawMatrix& matrix,
                         const Standardization& standardization, Index count);

}  // namespace topsvd

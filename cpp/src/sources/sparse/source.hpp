// A CSR or CSC matrix, read in place.
#pragma once

#include <mutex>

#include "sources/panel_source.hpp"
#include "sources/sparse/product.hpp"

namespace topsvd {

class SparseSource final : public PanelSource {
 public:
  SparseSource(Team& team, const CompressedMatrix& matrix);

  std::unique_ptr<Source> oriented(bool transposed) const override {
    return copy_oriented(*this, transposed);
  }
  void apply(Team& team, const Standardization& standardization, ConstBlock vectors,
             const Output& out) const override;
  double apply_normal(Team& team, const Standardization& standardization, ConstBlock vectors,
                      Block images) const override;

  double fuller_share() const override;
  std::optional<Position> first_refused(const Standardization& standardization) const override;
  Moments moments(Team& team, const Standardization& standardization) const override;

 private:
  /// Each line's entries by index. Only panels across unsorted lines need it.
  struct Order {
    std::once_flag made;
    std::vector<Index> entries;
  };

  SparseJob job_for(Team& team, const Standardization& standardization) const;
  Matrix sum_panels(const GramJob& job) const override;
  PanelLoader<float> float_loader(const Standardization& standardization) const override {
    return [&, this](Range outer, View<float> panel) { load(standardization, outer, panel); };
  }
  PanelLoader<double> double_loader(const Standardization& standardization) const override {
    return [&, this](Range outer, Block panel) { load(standardization, outer, panel); };
  }
  template <class T>
  void load(const Standardization& standardization, Range outer, View<T> panel) const;
  void load_unsorted_strip(const Standardization& standardization, Range outer, Block panel) const;

  CompressedMatrix matrix_;
  Structure structure_;
  std::shared_ptr<Order> order_ = std::make_shared<Order>();
  std::shared_ptr<Strips> strips_ = std::make_shared<Strips>();
};

}  // namespace topsvd

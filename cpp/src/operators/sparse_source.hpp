// A CSR or CSC matrix, read in place.
#pragma once

#include <mutex>

#include "operators/panel_source.hpp"
#include "operators/sparse_lines.hpp"

namespace topsvd {

class SparseSource final : public PanelSource {
 public:
  SparseSource(Team& team, const CompressedMatrix& matrix, bool transposed);

  std::unique_ptr<Source> flipped(Team& team) override {
    return std::make_unique<SparseSource>(team, matrix_, !traits_.transposed);
  }
  Vector typical_row() override { return {}; }
  std::optional<Position> first_non_finite() override;
  Moments moments(Team& team, const Frame& frame) override;
  void normal(Team& team, const Frame& frame, ConstBlock vectors, Block images) override;
  void forward(Team& team, const Frame& frame, ConstBlock vectors, const Output& out) override;

 private:
  void load(const Frame& frame, Range outer, View<float> panel) override;
  void load(const Frame& frame, Range outer, View<double> panel) override;
  template <class T>
  void load_in(const Frame& frame, Range outer, View<T> panel);
  void load_unsorted_strip(const Frame& frame, Range outer, Block panel);

  bool along() const { return matrix_.lines_are_rows != traits_.transposed; }

  CompressedMatrix matrix_;
  Structure structure_;
  std::once_flag ordered_;
  std::vector<Index>
      order_;  ///< Each line's entries by index. Only panels across unsorted lines need it.
};

}  // namespace topsvd

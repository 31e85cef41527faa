// A dense matrix in memory, of any element type and strides.
#pragma once

#include "operators/dense_tiles.hpp"
#include "operators/panel_source.hpp"

namespace topsvd {

class DenseSource final : public PanelSource {
 public:
  DenseSource(const RawMatrix& matrix, bool transposed);

  std::unique_ptr<Source> flipped(Team& /*team*/) override {
    return std::make_unique<DenseSource>(matrix_, !traits_.transposed);
  }
  Vector typical_row() override;
  Matrix sample(Index rows, Index cols) override;
  std::optional<Position> first_non_finite() override;
  Moments moments(Team& team, const Frame& frame) override;
  void normal(Team& team, const Frame& frame, ConstBlock vectors, Block images) override;
  void forward(Team& team, const Frame& frame, ConstBlock vectors, const Output& out) override;

 private:
  void load(const Frame& frame, Range outer, View<float> panel) override;
  void load(const Frame& frame, Range outer, View<double> panel) override;
  Upcoming memory_of(Range outer) const override {
    return layout_.memory_of(outer, layout_.all_inner());
  }

  template <class T>
  Moments moments_in(Team& team, const Frame& frame);
  template <class T>
  void normal_in(Team& team, const Frame& frame, ConstBlock vectors, Block images);
  template <class T>
  void forward_in(Team& team, const Frame& frame, ConstBlock vectors, const Output& out);
  template <class T>
  void load_in(const Frame& frame, Range outer, View<T> panel) const;

  Tiling tiling_for(Index number_bytes, Index vectors) const;
  int workers_for(const Team& team, Index vectors, Tiling tiling) const;

  RawMatrix matrix_;
  DenseLayout layout_;
};

}  // namespace topsvd

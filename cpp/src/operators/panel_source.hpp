// The sweeps that work on dense panels, shared by all storage in memory.
#pragma once

#include "operators/source.hpp"

namespace topsvd {

class PanelSource : public Source {
 public:
  using Source::Source;

  Matrix gram(Team& team, const Frame& frame, Moments* moments) final;
  Matrix triangle(Team& team, const Frame& frame) final;
  double tail(Team& team, const Frame& frame, ConstBlock vectors) final;

 protected:
  /// Writes a range of B's rows, with the frame's prescale and shift and nothing else.
  virtual void load(const Frame& frame, Range outer, View<float> panel) = 0;
  virtual void load(const Frame& frame, Range outer, View<double> panel) = 0;
  /// The memory that `load` would read.
  virtual Upcoming memory_of(Range /*outer*/) const { return {}; }

  /// What the workers' own accumulators may take together, however many workers there are.
  double accumulator_budget() const { return std::max(64 * megabyte, traits_.bytes / 10); }

 private:
  template <class T>
  Matrix gram_in(Team& team, const Frame& frame, Moments* moments);
  double cycles_for(Index fmas_per_entry) const;
};

/// Weights from a frame's roots of them.
Vector weights_of(const Frame& frame);

}  // namespace topsvd

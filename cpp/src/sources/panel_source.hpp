// The sweeps that work on dense panels, shared by all storage in memory.
#pragma once

#include "sources/implicit_terms.hpp"

namespace topsvd {

/// Writes a range of B's rows, with the standardization's changes to entries and nothing else.
template <class T>
using PanelLoader = std::function<void(Range outer, View<T> panel)>;

struct GramJob;

class PanelSource : public Source, public Entries {
 public:
  using Source::Source;

  const Entries* entries() const final { return this; }
  Matrix gram(Team& team, const Standardization& standardization, ConstBlock probes,
              Moments* moments) const final;
  Matrix dense(Team& team, const Standardization& standardization) const final;
  Matrix r_factor(Team& team, const Standardization& standardization) const final;
  double discarded_squares(Team& team, const Standardization& standardization,
                           ConstBlock vectors) const final;

  /// Writes some of B's rows as they are, with no standardization.
  void write_rows(Team& team, Range rows, const Output& out) const;

  /// Several workers may call a loader at once.
  virtual PanelLoader<float> float_loader(const Standardization& standardization) const = 0;
  virtual PanelLoader<double> double_loader(const Standardization& standardization) const = 0;
  template <class T>
  PanelLoader<T> loader(const Standardization& standardization) const {
    if constexpr (std::is_same_v<T, float>) {
      return float_loader(standardization);
    } else {
      return double_loader(standardization);
    }
  }

 protected:
  /// The work of `gram`.
  virtual Matrix sum_panels(const GramJob& job) const;
  /// What is still to be done to a loader's panels.
  virtual ImplicitTerms terms_of(const Standardization& standardization) const {
    return {standardization, storage_.transposed};
  }
  /// B's rows as they are stored, if they are dense. Otherwise the result has no rows.
  virtual RawMatrix stored_rows() const { return {}; }
  /// The memory that a loader would read.
  virtual Upcoming memory_of(Range /*outer*/) const { return {}; }

  /// What the workers' own accumulators may take together, however many workers there are.
  double accumulator_budget() const { return std::max(64 * megabyte, storage_.bytes / 10); }

 private:
  double cycles_for(Index fmas_per_entry) const;
};

}  // namespace topsvd

// A matrix that comes in blocks, from a file or a cluster. Each block is swept as a matrix in
// memory, and the results are merged in order.
#pragma once

#include "sources/stored.hpp"

namespace topsvd {

/// What a run of neighbouring blocks contributes to a sweep.
struct Accumulator {
  Matrix sum;                  ///< For an R factor, this is the triangle.
  Matrix carried;              ///< What rounding has kept out of `sum` so far.
  Matrix moments;              ///< The table of a Moments, if the blocks share their columns.
  std::vector<Matrix> pieces;  ///< Results that stand side by side, one for each block.
  std::optional<Position> refused;
};

Accumulator copy_of(const Accumulator& accumulator);

/// One call of a Source or its Entries, as a value that can travel to where the blocks are.
struct Sweep {
  enum class Kind : std::uint8_t {
    first_refused,
    moments,
    apply,
    apply_normal,
    gram,
    gram_and_moments,
    r_factor,
    discarded_squares
  };

  Kind kind;
  Storage storage;  ///< That of the whole matrix. Blocks hold whole rows of B.
  Standardization standardization;
  Matrix vectors;

  /// The size of the sums that each block gives.
  Index sum_bytes() const;
  /// For the block that starts at B's row `first`.
  Accumulator of_block(Team& team, const StoredMatrix& block, Index first) const;
  void merge(Accumulator& earlier, Accumulator later) const;
};

class BlockSource final : public Source, public Entries {
 public:
  /// Visits every block, and returns their merged accumulator.
  using Runner = std::function<Accumulator(Team&, Sweep)>;

  /// `head` is a few of X's first rows, or none.
  BlockSource(const Storage& storage, const RawMatrix& head, Runner run)
      : Source(storage), head_(head), run_(std::move(run)) {}

  const Entries* entries() const override { return this; }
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
  Matrix gram(Team& team, const Standardization& standardization, ConstBlock probes,
              Moments* moments) const override;
  Matrix r_factor(Team& team, const Standardization& standardization) const override;
  double discarded_squares(Team& team, const Standardization& standardization,
                           ConstBlock vectors) const override;

 private:
  Accumulator sweep(Team& team, Sweep::Kind kind, const Standardization& standardization,
                    ConstBlock vectors = {}) const {
    return run_(team, {kind, storage_, standardization, Matrix::copy_of(vectors)});
  }

  RawMatrix head_;
  Runner run_;
};

}  // namespace topsvd

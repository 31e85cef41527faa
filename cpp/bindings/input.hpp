// Opens what topsvd._inputs gives: a matrix in memory, a list of the real and the imaginary part of
// one, the residuals of a regression, blocks, or products.
#pragma once

#include "arrays.hpp"
#include "sources/blocks.hpp"
#include "sources/residual.hpp"

namespace topsvd::bindings {

/// Make and destroy it with the GIL, and use it without. `data` must outlive it.
class Input {
 public:
  explicit Input(const py::handle& data);

  const Source& open(Team& team);

 private:
  struct HeldBlock {
    py::object owner;
    StoredMatrix block;
    Index first = -1;  ///< Negative past the last block.
  };

  void open_blocks();
  void open_products();
  void read_next(HeldBlock& into);
  Accumulator read_in_turn(Team& team, const Sweep& sweep);
  Accumulator send_to_blocks(Sweep sweep) const;

  py::handle data_;
  StoredMatrix stored_;
  std::optional<StoredMatrix> imaginary_;
  std::optional<Regression> regression_;
  std::unique_ptr<Source> source_;

  py::object head_;
  py::object blocks_;
  HeldBlock current_;
  HeldBlock next_;
  Team pipeline_{2};  ///< The calling thread reads, since a file's lock may be its own.
  std::optional<Team> sweepers_;
};

}  // namespace topsvd::bindings

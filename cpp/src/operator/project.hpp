// The scores of rows under a fitted model.
#pragma once

#include <span>

#include "sources/stored.hpp"

namespace topsvd {

/// scores = ((x - centre - centre_remainder) / scale) components^T * gains. Any vector may be
/// empty.
struct Projection {
  RawMatrix components;
  std::span<const double> centre;
  std::span<const double> centre_remainder;
  std::span<const double> scale;
  std::span<const double> gains;
  std::span<const double> fill;  ///< What a missing entry counts as. Empty refuses one.
  double missing_code = NAN;
};

/// Throws RefusedEntry, with `first_row` added to its row. `out` must be contiguous.
void project(Team& team, const Source& source, const Projection& model, const Output& out,
             Index first_row);

/// The same for a handful of rows, where a sweep would spend longer preparing the components than
/// using them. Returns false, for `project` to take over, unless all is plain and finite.
bool project_few_rows(const RawMatrix& rows, const Projection& model, const Output& out);

}  // namespace topsvd

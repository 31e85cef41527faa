// The scores of rows under a fitted model.
#pragma once

#include "model/model.hpp"
#include "sources/stored.hpp"

namespace topsvd {

/// Throws RefusedEntry, with `first_row` added to its row. `out` must be contiguous.
void project(Team& team, const Source& source, const Model& model, const Output& out,
             Index first_row);

/// The same for a handful of rows, where a sweep would spend longer preparing the components than
/// using them. Returns false, for `project` to take over, unless all is plain and finite.
bool project_few_rows(const RawMatrix& rows, const Model& model, const Output& out);

}  // namespace topsvd

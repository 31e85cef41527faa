// Applies a fitted model to rows, in one pass that reads the components where they lie.
#pragma once

#include "model/model.hpp"
#include "sources/stored.hpp"

namespace topsvd {

/// Distances need the rows in one piece: dense, or CSR. Throws RefusedEntry, with `first_row` added
/// to its row.
void apply_model(Team& team, const StoredMatrix& rows, const Model& model,
                 const RowResults& results, Index first_row);

/// Only the scores, of a matrix that gives products but not rows.
void apply_by_products(Team& team, const Source& source, const Model& model, const Output& scores,
                       Precision precision = Precision::float64);

/// These are the two parts of `apply_model`. A refused entry makes its row's results NaN or
/// infinite, and each returns whether all results are finite.
bool apply_to_dense(Team& team, const RawMatrix& rows, const Model& model, Precision precision,
                    const RowResults& results);
bool apply_to_sparse(Team& team, const CompressedMatrix& rows, const Model& model,
                     const RowResults& results);

}  // namespace topsvd

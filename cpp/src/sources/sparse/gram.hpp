// B^T B from a sparse matrix's stored entries, with no dense panel.
#pragma once

#include "sources/gram_sweep.hpp"
#include "sources/sparse/compressed.hpp"

namespace topsvd {

/// For a Standardization whose panel is sparse.
Matrix sparse_gram(const GramJob& job, const CompressedMatrix& matrix, const Structure& structure);

}  // namespace topsvd

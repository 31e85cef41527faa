// The whole job, from any source.
#pragma once

#include "operator/column_stats.hpp"
#include "request.hpp"
#include "sources/source.hpp"
#include "svd/decomposition.hpp"

namespace topsvd {

/// The number of threads that `requested` stands for.
int thread_count(int requested);

Decomposition decompose(const Source& source, Team& team, const Request& request);

/// Runs only the column statistics, and returns them with the passes that they took.
std::pair<ColumnStats, Index> describe_columns(const Source& source, Team& team,
                                               const Request& request);

}  // namespace topsvd

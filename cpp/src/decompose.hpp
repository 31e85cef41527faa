// The whole job, from any source.
#pragma once

#include "operator/column_stats.hpp"
#include "request.hpp"
#include "sources/source.hpp"

namespace topsvd {

struct Decomposition {
  Matrix left;   ///< U^T; no rows without `compute_u`.
  Matrix right;  ///< V^T
  Vector values;
  Vector residuals;
  Vector centre;  ///< These four are as in ColumnStats, and filled whatever the options.
  Vector centre_remainder;
  Vector scale;
  Vector deviations;
  double norm = 0;  ///< ||A||_F; NaN if only products are known, as is the next.
  double frobenius_error = 0;
  double resolution = 0;  ///< Values below this cannot be told from zero.
  Reason reason = Reason::converged;
  Index passes = 0;
  Method method = Method::automatic;
};

/// The number of threads that `requested` stands for.
int thread_count(int requested);

Decomposition decompose(const Source& source, Team& team, const Request& request);

/// Its first stage alone, and the passes that it took.
std::pair<ColumnStats, Index> describe_columns(const Source& source, Team& team,
                                               const Request& request);

}  // namespace topsvd

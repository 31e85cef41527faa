// The answer to one request.
#pragma once

#include "support/matrix.hpp"
#include "topsvd/topsvd.hpp"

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

}  // namespace topsvd

// The whole job, from any source: check, choose a method, solve, and complete the triplets.
#pragma once

#include "operators/source.hpp"
#include "topsvd/topsvd.hpp"

namespace topsvd {

struct Decomposition {
  Matrix left;   ///< U^T; no rows without `compute_u`.
  Matrix right;  ///< V^T
  Vector values;
  Vector residuals;
  Vector mean;  ///< These three are filled whatever the options.
  Vector scale;
  Vector deviations;  ///< Each column's root mean square about its mean.
  double norm = 0;    ///< ||A||_F; NaN if only products are known, as is the next.
  double frobenius_error = 0;
  double resolution = 0;  ///< Values below this cannot be told from zero.
  bool converged = false;
  Index passes = 0;
  Method method = Method::automatic;
};

/// The number of threads that `requested` stands for.
int thread_count(int requested);

Decomposition decompose(Source& source, Team& team, const Options& options);

}  // namespace topsvd

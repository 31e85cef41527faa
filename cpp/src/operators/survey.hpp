// The first pass over X: its column statistics, and the check that it is finite.
#pragma once

#include "operators/pass_log.hpp"

namespace topsvd {

/// Solvers see A / 2^exponent, whose norm is near 1, so that no square leaves a double's range.
struct Survey {
  Frame frame;   ///< The pass's prescale, shift and root weights. Its factor is in `factor`.
  Vector drift;  ///< Column means of the shifted entries.
  Vector gaps;   ///< As in Moments.
  Vector factor;
  int exponent = 0;
  double weight = 0;  ///< The sum of the frame's weights.
  double total = 0;   ///< The solvers' sum of squares; NaN if only products are known.
  double total_error = 0;
  double scale_error = 0;  ///< The largest share of a standard deviation lost to cancellation.
  double mean_error = 0;   ///< The norm of what rounding the means adds to the solvers' matrix.
  bool fits_float = false;

  Vector mean;  ///< In X's units, as are the next two.
  Vector scale;
  Vector deviations;  ///< Root mean squares about the mean.

  Matrix gram;  ///< Of the shifted entries, if it was asked for.
};

struct SurveyRequest {
  bool with_gram = false;  ///< Needs a dense source whose inner side is the columns.
  bool single = false;     ///< For that Gram matrix.
  double tol = 0;
};

/// One pass for ordinary data. Extreme sizes, or a poor first guess at the means, take more.
Survey take_survey(Source& source, Team& team, PassLog& log, const Options& options,
                   SurveyRequest request);

/// The nearest number that `traits`' entries can be shifted by in float without rounding it.
double representable_shift(const Traits& traits, double shift);

}  // namespace topsvd

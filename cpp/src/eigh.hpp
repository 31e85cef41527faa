// Some eigenpairs of a symmetric matrix, from any source.
#pragma once

#include "request.hpp"
#include "sources/source.hpp"

namespace topsvd {

struct Eigenpairs {
  Vector values;  ///< They are in order, with the most wanted first.
  Matrix vectors;
  Vector residuals;
  Reason reason = Reason::converged;
  Index passes = 0;
};

/// It reads only those fields of the request that EighOptions has.
Eigenpairs symmetric_eigenpairs(const Source& source, Team& team, const Request& request,
                                Which which);

}  // namespace topsvd

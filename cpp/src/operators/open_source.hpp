// Opens a matrix in memory, swept along whichever side suits the request.
#pragma once

#include "operators/sparse_lines.hpp"
#include "topsvd/topsvd.hpp"

namespace topsvd {

std::unique_ptr<Source> open_source(const RawMatrix& matrix, const Options& options);
std::unique_ptr<Source> open_source(Team& team, const CompressedMatrix& matrix,
                                    const Options& options);

}  // namespace topsvd

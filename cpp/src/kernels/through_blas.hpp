// The portable route: Gram matrices and wide products through BLAS, which knows the CPUs that our
// own kernels have not been timed on, and their matrix units.
#pragma once

#include "kernels/kernels.hpp"

namespace topsvd {

/// The same kernels, but with `gram` and `gemm` replaced.
KernelSet through_blas(const KernelSet& own);

}  // namespace topsvd

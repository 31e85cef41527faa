// Asks the CPU which of the compiled instruction sets it has.
#pragma once

#include <vector>

#include "kernels/kernels.hpp"

namespace topsvd {

extern const KernelSet avx2_kernels;
extern const KernelSet avx512_kernels;

/// Those that this CPU runs and that have been timed, best first.
inline std::vector<const KernelSet*> timed_kernel_sets() {
  std::vector<const KernelSet*> sets;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw")) {
    sets.push_back(&avx512_kernels);
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    sets.push_back(&avx2_kernels);
  }
#endif
  return sets;
}

}  // namespace topsvd

// Chooses the instruction set at run time.
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <vector>

#include "kernels/kernels.hpp"
#include "support/system.hpp"

namespace topsvd {

extern const KernelSet baseline_kernels;
extern const KernelSet avx2_kernels;
extern const KernelSet avx512_kernels;
extern const KernelSet dotprod_kernels;

namespace {

std::vector<const KernelSet*> detect() {
  std::vector<const KernelSet*> sets;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw")) {
    sets.push_back(&avx512_kernels);
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    sets.push_back(&avx2_kernels);
  }
#elif defined(__aarch64__)
  if (os::has_arm_dot_products()) sets.push_back(&dotprod_kernels);
#endif
  sets.push_back(&baseline_kernels);
  return sets;
}

const KernelSet& choose() {
  const char* setting = std::getenv("TOPSVD_ISA");
  const std::string forced = setting == nullptr ? "" : setting;
  std::string names;
  for (const KernelSet* set : detect()) {
    if (forced.empty() || forced == set->name) return *set;
    names.append(names.empty() ? "" : ", ").append(set->name);
  }
  throw std::invalid_argument("TOPSVD_ISA=" + forced + " is not available on this CPU; unset it, " +
                              "or use one of: " + names);
}

}  // namespace

const KernelSet& active_kernels() {
  static const KernelSet& set = choose();
  return set;
}

const KernelSet* supported_kernels(int rank) {
  const auto sets = detect();
  return rank < std::ssize(sets) ? sets[rank] : nullptr;
}

}  // namespace topsvd

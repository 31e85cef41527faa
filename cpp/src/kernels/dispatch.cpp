// Chooses the kernels at run time, and the machine's row that goes with them.
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <vector>

#include "kernels/isa/detect.hpp"
#include "kernels/through_blas.hpp"

namespace topsvd {

extern const KernelSet baseline_kernels;

namespace {

/// Our own kernels come before BLAS only for the instruction sets that they have been timed on.
std::vector<const KernelSet*> runnable_sets() {
  static const KernelSet portable = through_blas(compiled_kernels());
  std::vector<const KernelSet*> sets = timed_kernel_sets();
  sets.insert(sets.end(), {&portable, &baseline_kernels});
  return sets;
}

const KernelSet& chosen_set() {
  const char* setting = std::getenv("TOPSVD_ISA");
  const std::string forced = setting == nullptr ? "" : setting;
  std::string names;
  for (const KernelSet* set : runnable_sets()) {
    if (forced.empty() || forced == set->name) return *set;
    names.append(names.empty() ? "" : ", ").append(set->name);
  }
  throw std::invalid_argument("TOPSVD_ISA=" + forced + " is not available on this CPU; unset it, " +
                              "or use one of: " + names);
}

const Profile& profile_for(const KernelSet& set) {
  const std::string name = set.name;
  if (name == "avx512")
    return set.integer.bytes_per_word() == 4 ? profiles::zen5 : profiles::skylake;
  return name == "avx2" ? profiles::zen3 : name == "blas" ? profiles::generic : profiles::baseline;
}

}  // namespace

const KernelSet& compiled_kernels() {
  static const KernelSet& set =
      timed_kernel_sets().empty() ? baseline_kernels : *timed_kernel_sets().front();
  return set;
}

const KernelSet& active_kernels() {
  static const KernelSet& set = chosen_set();
  return set;
}

const Profile& active_profile() {
  static const Profile& profile = profile_for(active_kernels());
  return profile;
}

const KernelSet* supported_kernels(int rank) {
  const auto sets = runnable_sets();
  return rank < std::ssize(sets) ? sets[rank] : nullptr;
}

}  // namespace topsvd

#include "support/memory.hpp"

#include <sys/mman.h>

#include <cmath>

#include "support/resources.hpp"

namespace topsvd {
namespace {

std::string describe(double bytes) {
  return "topsvd cannot allocate a workspace of " + std::to_string(std::llround(bytes / 1e6)) +
         " MB (this process may use " + std::to_string(std::llround(memory_limit() / 1e6)) +
         " MB in all); ask for fewer components, or use method='krylov'";
}

}  // namespace

OutOfMemory::OutOfMemory(double bytes)
    : message_(std::make_shared<const std::string>(describe(bytes))) {}

void require_memory(double bytes) {
  if (bytes > memory_limit()) throw OutOfMemory(bytes);
}

Allocation allocate(double bytes) {
  require_memory(bytes);
  constexpr Index huge_page = Index{2} << 20;
  const bool large = bytes >= 2 * huge_page;
  const Index alignment = large ? huge_page : cache_line;
  const auto size = static_cast<std::size_t>(round_up(static_cast<Index>(bytes) + 1, alignment));
  Allocation memory(std::aligned_alloc(alignment, size));
  if (!memory) throw OutOfMemory(bytes);
#ifdef MADV_HUGEPAGE
  if (large) madvise(memory.get(), size, MADV_HUGEPAGE);  // Small pages fault 512 times as often.
#endif
  return memory;
}

}  // namespace topsvd

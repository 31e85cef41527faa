#include "support/memory.hpp"

#include <cmath>
#include <utility>

#include "support/resources.hpp"
#include "support/system.hpp"

namespace topsvd {
namespace {

/// Below this, the allocator reuses memory by itself.
constexpr std::size_t smallest_kept = 1 << 20;

constexpr std::size_t huge_page = huge_page_bytes;

bool is_huge(std::size_t size) { return size >= 2 * huge_page; }

/// An aligned `new` passes by glibc's caches of small blocks, which slows a small solve by a tenth.
/// So such a block is aligned here, and its true start is kept just before it.
void* acquire(std::size_t size) {
  if (is_huge(size)) return ::operator new(size, std::align_val_t{huge_page}, std::nothrow);
  auto* const start = static_cast<std::byte*>(::operator new(size + cache_line, std::nothrow));
  if (start == nullptr) return nullptr;
  void* const memory = start + cache_line - reinterpret_cast<std::uintptr_t>(start) % cache_line;
  static_cast<void**>(memory)[-1] = start;
  return memory;
}

void release(void* memory, std::size_t size) {
  if (memory == nullptr) return;
  is_huge(size) ? ::operator delete(memory, std::align_val_t{huge_page})
                : ::operator delete(static_cast<void**>(memory)[-1]);
}

thread_local MemoryPool* own_pool = nullptr;

std::string allocation_failure(double bytes) {
  return "topsvd cannot allocate a workspace of " + std::to_string(std::llround(bytes / 1e6)) +
         " MB (this process may use " + std::to_string(std::llround(memory_limit() / 1e6)) +
         " MB in all); ask for fewer components, or use method='krylov'";
}

}  // namespace

OutOfMemory::OutOfMemory(double bytes)
    : message_(std::make_shared<const std::string>(allocation_failure(bytes))) {}

void require_memory(double bytes) {
  if (bytes > memory_limit()) throw OutOfMemory(bytes);
}

MemoryPool::Use::Use(MemoryPool& pool) : outer_(std::exchange(own_pool, &pool)) {}

MemoryPool::Use::~Use() { own_pool = outer_; }

MemoryPool::~MemoryPool() {
  for (const Kept& block : kept_) release(block.memory, block.size);
}

void* MemoryPool::take(std::size_t& size) {
  Kept* best = nullptr;
  for (Kept& block : kept_) {
    const bool fits = block.size >= size && block.size <= size + size / 2;
    if (fits && (best == nullptr || block.size < best->size)) best = &block;
  }
  if (best != nullptr) {
    size = best->size;
    return std::exchange(*best, {}).memory;
  }
  std::size_t freed = 0;
  for (Kept& block : kept_) {
    if (freed >= size) break;
    freed += block.size;
    release(block.memory, block.size);
    block = {};
  }
  return nullptr;
}

bool MemoryPool::keep(void* memory, std::size_t size) {
  for (Kept& block : kept_) {
    if (block.memory != nullptr) continue;
    block = {memory, size};
    return true;
  }
  return false;
}

void FreeMemory::operator()(void* memory) const {
  if (size < smallest_kept || own_pool == nullptr || !own_pool->keep(memory, size))
    release(memory, size);
}

Allocation allocate(double bytes) {
  require_memory(bytes);
  const Index needed = round_up(static_cast<Index>(bytes) + 1, cache_line);
  auto size =
      static_cast<std::size_t>(is_huge(needed) ? round_up(needed, Index{huge_page}) : needed);
  if (size >= smallest_kept && own_pool != nullptr) {
    if (void* kept = own_pool->take(size)) return {kept, {size}};
  }
  Allocation memory(acquire(size), {size});
  if (!memory) throw OutOfMemory(bytes);
  if (is_huge(size)) os::prefer_huge_pages(memory.get(), size);
  return memory;
}

}  // namespace topsvd

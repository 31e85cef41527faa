// Aligned allocation that fails early, with the size in its message.
#pragma once

#include <array>
#include <cstdlib>
#include <memory>
#include <new>
#include <string>

#include "support/view.hpp"

namespace topsvd {

inline constexpr double megabyte = 1 << 20;
inline constexpr Index huge_page_bytes = 2 << 20;

class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(double bytes);
  const char* what() const noexcept override { return message_->c_str(); }

 private:
  std::shared_ptr<const std::string> message_;  // Copying an exception must not throw.
};

/// Throws OutOfMemory if this machine or container can never supply `bytes`. The system would
/// often grant them and kill the process on first use.
void require_memory(double bytes);

/// Keeps the large blocks that a thread frees, for its next requests. The system clears every fresh
/// page, and a solver asks for the same sizes at every step.
class MemoryPool {
 public:
  /// While one lives, its thread allocates from the pool.
  class Use {
   public:
    explicit Use(MemoryPool& pool);
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();

   private:
    MemoryPool* outer_;
  };

  MemoryPool() = default;
  MemoryPool(const MemoryPool&) = delete;
  MemoryPool& operator=(const MemoryPool&) = delete;
  ~MemoryPool();

  /// Returns null if no kept block fits, and then frees as much as the caller is about to allocate.
  void* take(std::size_t& size);
  /// False if there is no room.
  bool keep(void* memory, std::size_t size);

 private:
  struct Kept {
    void* memory = nullptr;
    std::size_t size = 0;
  };

  std::array<Kept, 16> kept_;
};

struct FreeMemory {
  std::size_t size = 0;
  void operator()(void* memory) const;
};
using Allocation = std::unique_ptr<void, FreeMemory>;

/// The memory is uninitialised and aligned to a cache line. The size is a double, so that a product
/// cannot overflow.
Allocation allocate(double bytes);

}  // namespace topsvd

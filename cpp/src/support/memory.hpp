// Aligned allocation that fails early, with the size in its message.
#pragma once

#include <cstdlib>
#include <memory>
#include <new>
#include <string>

#include "support/view.hpp"

namespace topsvd {

inline constexpr double megabyte = 1 << 20;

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

struct FreeMemory {
  void operator()(void* memory) const { std::free(memory); }
};
using Allocation = std::unique_ptr<void, FreeMemory>;

/// Uninitialised and aligned to a cache line. A double, so that a product cannot overflow.
Allocation allocate(double bytes);

}  // namespace topsvd

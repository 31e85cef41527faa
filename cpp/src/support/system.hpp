// Every call to the operating system: Linux, macOS or Windows.
#pragma once

#include <cstddef>
#include <functional>
#include <thread>

namespace topsvd::os {

/// How many CPUs this thread may run on.
int own_cpus();
/// How many CPUs its helpers may run on. That is more where OpenMP has pinned this thread.
int usable_cpus();
/// Lets a new helper run on all of those.
void unpin(std::thread& thread);
/// The CPU that this thread runs on, or -1 if the system does not tell.
int current_cpu();
/// Calls `wake` while `thread` is barred from this CPU. It may use the same CPUs afterwards as
/// before.
void wake_elsewhere(std::thread& thread, const std::function<void()>& wake);
double physical_memory();

/// A hint, since small pages fault 512 times as often.
void prefer_huge_pages(void* memory, std::size_t size);

/// The loaded library that holds `code`, or null.
void* library_holding(const void* code);
/// Looks in a library and in what it links, or with null in whatever this code links. Returns null
/// if there is no such symbol.
void* find_symbol(void* library, const char* name);

/// Has the three called around each fork, where there are forks. Returns whether they will be.
bool around_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) noexcept;

}  // namespace topsvd::os

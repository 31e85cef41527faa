#include "support/system.hpp"

#ifdef _WIN32
#include <windows.h>
#else
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>
#endif
#ifdef __linux__
#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#endif

namespace topsvd::os {

int usable_cpus() {
#ifdef __linux__
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) == 0) return CPU_COUNT(&set);
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

int current_cpu() {
#ifdef __linux__
  return sched_getcpu();
#else
  return -1;
#endif
}

void wake_elsewhere([[maybe_unused]] std::thread& thread, const std::function<void()>& wake) {
#ifdef __linux__
  cpu_set_t usual;
  if (pthread_getaffinity_np(thread.native_handle(), sizeof usual, &usual) == 0) {
    cpu_set_t others = usual;
    CPU_CLR(current_cpu(), &others);
    pthread_setaffinity_np(thread.native_handle(), sizeof others, &others);  // Refused if empty.
    wake();
    pthread_setaffinity_np(thread.native_handle(), sizeof usual, &usual);
    return;
  }
#endif
  wake();
}

std::ptrdiff_t l2_bytes() {
#ifdef _SC_LEVEL2_CACHE_SIZE
  static const std::ptrdiff_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
  if (bytes > 0) return bytes;
#endif
  return 1 << 20;
}

bool has_arm_dot_products() {
#if defined(__linux__) && defined(__aarch64__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#elif defined(__APPLE__) && defined(__aarch64__)
  return true;  // Every Mac on Arm does.
#else
  return false;
#endif
}

void prefer_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t size) {
#ifdef MADV_HUGEPAGE
  madvise(memory, size, MADV_HUGEPAGE);
#endif
}

#ifdef _WIN32

double physical_memory() {
  MEMORYSTATUSEX status{.dwLength = sizeof status};
  GlobalMemoryStatusEx(&status);
  return static_cast<double>(status.ullTotalPhys);
}

void* library_holding(const void* code) {
  HMODULE library = nullptr;
  GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, static_cast<LPCSTR>(code), &library);
  return library;
}

void* find_symbol(void* library, const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name));
}

bool around_fork(void (*)(), void (*)(), void (*)()) noexcept { return false; }

#else

double physical_memory() {
  return static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
}

void* library_holding(const void* code) {
  Dl_info info;
  return dladdr(code, &info) == 0 ? nullptr : dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

void* find_symbol(void* library, const char* name) {
  return dlsym(library == nullptr ? RTLD_DEFAULT : library, name);
}

bool around_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) noexcept {
  return pthread_atfork(before, in_parent, in_child) == 0;
}

#endif

}  // namespace topsvd::os

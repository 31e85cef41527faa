#include "support/system.hpp"

#ifdef _WIN32
#include <windows.h>
// It needs the types of windows.h.
#include <psapi.h>
#else
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>
#endif
#ifdef __linux__
#include <link.h>
#include <sched.h>
#include <sys/mman.h>
#endif

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>
#include <vector>

namespace topsvd::os {

#ifdef __linux__
namespace {

cpu_set_t own_cpu_set() noexcept {
  cpu_set_t set{};
  sched_getaffinity(0, sizeof set, &set);  // It stays empty on a machine with too many CPUs.
  return set;
}

const cpu_set_t cpus_at_load = own_cpu_set();

/// With any of these set, OpenMP pins the main thread to one CPU, and new threads inherit that.
bool openmp_pins_threads() {
  constexpr std::array names{"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"};
  return std::ranges::any_of(names, [](const char* name) { return std::getenv(name) != nullptr; });
}

/// GNU OpenMP pins the thread as soon as it is loaded. Its places are the CPUs of before.
void add_openmp_places(const std::string& path, cpu_set_t& set) {
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return;
  const auto places = reinterpret_cast<int (*)()>(dlsym(library, "omp_get_num_places"));
  const auto size = reinterpret_cast<int (*)(int)>(dlsym(library, "omp_get_place_num_procs"));
  const auto list = reinterpret_cast<void (*)(int, int*)>(dlsym(library, "omp_get_place_proc_ids"));
  for (int place = 0; list != nullptr && place < places(); ++place) {
    std::vector<int> cpus(size(place));
    list(place, cpus.data());
    for (const int cpu : cpus) CPU_SET(cpu, &set);
  }
  dlclose(library);
}

cpu_set_t unpinned_cpu_set() {
  std::vector<std::string> runtimes;
  const auto note = [](dl_phdr_info* library, std::size_t /*size*/, void* found) {
    const std::string path = library->dlpi_name;
    if (path.find("libgomp") != path.npos) static_cast<decltype(runtimes)*>(found)->push_back(path);
    return 0;
  };
  dl_iterate_phdr(note, &runtimes);
  cpu_set_t set = cpus_at_load;
  for (const std::string& path : runtimes) add_openmp_places(path, set);
  return set;
}

}  // namespace
#endif

int own_cpus() {
#ifdef __linux__
  if (const cpu_set_t set = own_cpu_set(); CPU_COUNT(&set) > 0) return CPU_COUNT(&set);
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

int usable_cpus() {
#ifdef __linux__
  if (openmp_pins_threads()) {
    const cpu_set_t set = unpinned_cpu_set();
    return std::max(CPU_COUNT(&set), own_cpus());
  }
#endif
  return own_cpus();
}

void unpin([[maybe_unused]] std::thread& thread) {
#ifdef __linux__
  if (!openmp_pins_threads()) return;
  const cpu_set_t set = unpinned_cpu_set();
  pthread_setaffinity_np(thread.native_handle(), sizeof set, &set);
#endif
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

/// Windows does not look in what a library links, so every loaded library is tried after it.
void* find_symbol(void* library, const char* name) {
  std::array<HMODULE, 1024> modules{static_cast<HMODULE>(library)};
  DWORD needed = 0;
  K32EnumProcessModules(GetCurrentProcess(), &modules[1], sizeof modules - sizeof(HMODULE),
                        &needed);
  for (HMODULE module : modules) {
    const FARPROC found = module == nullptr ? nullptr : GetProcAddress(module, name);
    if (found != nullptr) return reinterpret_cast<void*>(found);
  }
  return nullptr;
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

#include "blas/threads.hpp"

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdlib>
#include <mutex>
#include <string>
#include <thread>

#include "support/resources.hpp"
#include "support/system.hpp"

namespace topsvd {
namespace {

struct Controls {
  int (*get)() = [] { return INT_MAX; };  // Accelerate and the reference BLAS have none.
  void (*set)(int) = [](int) {};
  bool per_thread = false;
  /// MKL's setter for one thread returns the old setting, in which 0 means "follow the process".
  int (*exchange)(int) = nullptr;
};

template <class Function>
bool find(void* library, const std::string& name, Function*& function) {
  void* found = os::find_symbol(library, name.c_str());
  if (found != nullptr) function = reinterpret_cast<Function*>(found);
  return found != nullptr;
}

Controls controls_in(void* library) {
  Controls controls;
  if (find(library, "MKL_Set_Num_Threads_Local", controls.exchange)) {
    controls.per_thread = find(library, "MKL_Get_Max_Threads", controls.get);
    return controls;
  }
  for (const std::string prefix : {"scipy_openblas", "openblas", "flexiblas"}) {
    if (!find(library, prefix + "_get_num_threads", controls.get)) continue;
    find(library, prefix + "_set_num_threads", controls.set);
    // An OpenMP build of OpenBLAS follows OpenMP's count, whatever its own says.
    constexpr int openmp = 2;
    int (*threading)() = nullptr;
    controls.per_thread = find(library, prefix + "_get_parallel", threading) &&
                          threading() == openmp &&
                          find(library, "omp_get_max_threads", controls.get) &&
                          find(library, "omp_set_num_threads", controls.set);
    break;
  }
  return controls;
}

/// BLAS's present count if it chose that itself, and otherwise zero. It takes one thread for each
/// CPU of the thread that loads it, up to the 64 that SciPy's OpenBLAS is built for.
int count_by_default(const Controls& controls) {
  const int count = controls.get();
  return count == std::min(os::own_cpus(), 64) ? count : 0;
}

/// OMP_NUM_THREADS is read once, as OpenMP reads it, since libraries that start workers later set
/// it for those workers.
int limit_in_environment() {
  const char* setting = std::getenv("OMP_NUM_THREADS");
  const long asked = setting == nullptr ? 0 : std::strtol(setting, nullptr, 10);
  return asked > 0 && asked < INT_MAX ? static_cast<int>(asked) : INT_MAX;
}

struct State {
  std::mutex mutex;
  Controls controls = controls_in(nullptr);
  int unlimited_count = count_by_default(controls);  ///< The count that stands for no limit.
  int environment_limit = limit_in_environment();
  int guards = 0;
  int saved = 0;
  std::atomic<int> users = 0;
  std::atomic<bool> retired = false;
};

State blas;  // NOLINT(*-throwing-static-initialization)

// A forked child has none of the threads whose guards it inherits.
// NOLINTNEXTLINE(*-throwing-static-initialization)
[[maybe_unused]] const bool follows_forks =
    os::around_fork([] { blas.mutex.lock(); }, [] { blas.mutex.unlock(); },
                    [] {
                      if (blas.guards > 0) blas.controls.set(blas.saved);
                      blas.guards = 0;
                      blas.users = 0;
                      blas.mutex.unlock();
                    });

}  // namespace

void find_blas_thread_controls(const void* code) {
  void* library = os::library_holding(code);
  const std::scoped_lock lock(blas.mutex);
  if (library != nullptr) blas.controls = controls_in(library);
  blas.unlimited_count = count_by_default(blas.controls);
}

int default_threads() {
  const int cpus = allowed_cpus();
  const std::scoped_lock lock(blas.mutex);
  const int count = blas.guards > 0 ? blas.saved : blas.controls.get();
  const int blas_limit = count == blas.unlimited_count ? INT_MAX : count;
  return std::clamp(std::min(blas_limit, blas.environment_limit), 1, cpus);
}

void ignore_present_thread_limits() {
  const std::scoped_lock lock(blas.mutex);
  blas.unlimited_count = blas.controls.get();
  blas.environment_limit = INT_MAX;
}

void retire_blas() {
  blas.retired = true;
  while (blas.users > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

BlasInUse::BlasInUse() {
  ++blas.users;
  if (!blas.retired) return;
  --blas.users;
  sleep_forever();
}

BlasInUse::~BlasInUse() { --blas.users; }

SerialBlas::SerialBlas() {
  const Controls& controls = blas.controls;
  if (controls.per_thread) {
    own_saved_ = controls.exchange != nullptr ? controls.exchange(1) : controls.get();
    controls.set(1);
    return;
  }
  const std::scoped_lock lock(blas.mutex);
  if (blas.guards++ > 0) return;
  blas.saved = blas.controls.get();
  if (blas.saved != 1) blas.controls.set(1);
}

SerialBlas::~SerialBlas() {
  const Controls& controls = blas.controls;
  if (controls.exchange != nullptr) controls.exchange(own_saved_);
  if (controls.per_thread) {
    controls.set(own_saved_);
    return;
  }
  const std::scoped_lock lock(blas.mutex);
  // Any count but our own 1 was set by someone else in the meantime, and stays.
  if (--blas.guards == 0 && blas.saved != 1 && blas.controls.get() == 1) {
    blas.controls.set(blas.saved);
  }
}

}  // namespace topsvd

#include "linalg/blas_threads.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <climits>
#include <mutex>

#include "support/resources.hpp"

namespace topsvd {
namespace {

struct Controls {
  int (*get)() = [] { return INT_MAX; };  // Accelerate and the reference BLAS have none.
  void (*set)(int) = [](int) {};
};

Controls controls_in(void* library) {
  constexpr auto names = std::to_array<std::array<const char*, 2>>({
      {"scipy_openblas_get_num_threads", "scipy_openblas_set_num_threads"},
      {"openblas_get_num_threads", "openblas_set_num_threads"},
      {"MKL_Get_Max_Threads", "MKL_Set_Num_Threads"},
      {"flexiblas_get_num_threads", "flexiblas_set_num_threads"},
  });
  for (const auto& [getter, setter] : names) {
    void* get = dlsym(library, getter);
    void* set = dlsym(library, setter);
    if (get != nullptr && set != nullptr) {
      return {reinterpret_cast<int (*)()>(get), reinterpret_cast<void (*)(int)>(set)};
    }
  }
  return {};
}

struct State {
  std::mutex mutex;
  Controls controls = controls_in(RTLD_DEFAULT);
  int guards = 0;
  int saved = 0;
};

State shared;  // NOLINT(*-throwing-static-initialization)

// A forked child has none of the threads whose guards it inherits.
// NOLINTNEXTLINE(*-throwing-static-initialization)
const int fork_handlers = pthread_atfork([] { shared.mutex.lock(); }, [] { shared.mutex.unlock(); },
                                         [] {
                                           if (shared.guards > 0) shared.controls.set(shared.saved);
                                           shared.guards = 0;
                                           shared.mutex.unlock();
                                         });

}  // namespace

void find_blas_thread_controls(const void* code) {
  Dl_info info;
  if (dladdr(code, &info) == 0) return;
  void* library = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  const std::scoped_lock lock(shared.mutex);
  if (library != nullptr) shared.controls = controls_in(library);
}

int default_threads() {
  const int cpus = allowed_cpus();
  const std::scoped_lock lock(shared.mutex);
  return std::clamp(shared.guards > 0 ? shared.saved : shared.controls.get(), 1, cpus);
}

SerialBlas::SerialBlas() {
  const std::scoped_lock lock(shared.mutex);
  if (shared.guards++ > 0) return;
  shared.saved = shared.controls.get();
  if (shared.saved != 1) shared.controls.set(1);
}

SerialBlas::~SerialBlas() {
  const std::scoped_lock lock(shared.mutex);
  // Any count but our own 1 was set by someone else in the meantime, and stays.
  if (--shared.guards == 0 && shared.saved != 1 && shared.controls.get() == 1) {
    shared.controls.set(shared.saved);
  }
}

}  // namespace topsvd

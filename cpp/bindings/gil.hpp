// Lets go of Python's lock while the core works, and takes it back for callbacks.
#pragma once

#include <pybind11/pybind11.h>

#include "support/resources.hpp"

namespace topsvd::bindings {

namespace py = pybind11;

/// A closing interpreter ends a daemon thread by unwinding its stack, which aborts the process at
/// the first C++ frame that cannot throw. Like Python 3.14, this puts the thread to sleep instead.
class ExitGuard {
 public:
  ExitGuard() = default;
  ExitGuard(const ExitGuard&) = delete;
  ExitGuard& operator=(const ExitGuard&) = delete;
  ~ExitGuard() {
    // A thread's exit is the only unwinding that is not a C++ exception.
    if (!passed_ && std::uncaught_exceptions() == exceptions_) sleep_forever();
  }
  void pass() { passed_ = true; }

 private:
  bool passed_ = false;
  int exceptions_ = std::uncaught_exceptions();
};

[[gnu::noinline]] inline void restore_thread(PyThreadState* state) {
  ExitGuard guard;
  PyEval_RestoreThread(state);
  guard.pass();
}

inline thread_local PyThreadState* released_state = nullptr;

template <class Body>
auto without_gil(Body body) {
  struct Released {
    PyThreadState* outer = released_state;
    PyThreadState* own = released_state = PyEval_SaveThread();
    ~Released() {
      released_state = outer;
      restore_thread(own);
    }
  } const released;
  return body();
}

/// Runs `body` with the GIL. Only the thread that called `without_gil` may call this.
template <class Body>
void with_gil(Body body) {
  restore_thread(released_state);
  struct Held {
    ~Held() { PyEval_SaveThread(); }
  } const held;
  ExitGuard guard;
  body();
  guard.pass();
}

/// Lets Ctrl-C through.
inline void check_signals() {
  with_gil([] {
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  });
}

}  // namespace topsvd::bindings

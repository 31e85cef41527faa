// Shows how a job would divide among more cores than the machine has. It is built only with
// TOPSVD_INSTRUMENTS, for the tests and the benchmarks.
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <utility>

namespace topsvd {

/// While one lives, its thread's teams run their workers one after another, and time them.
class Rehearsal {
 public:
  Rehearsal() { current = this; }
  Rehearsal(const Rehearsal&) = delete;
  Rehearsal& operator=(const Rehearsal&) = delete;
  ~Rehearsal() { current = nullptr; }

  void run(int workers, const std::function<void(int)>& job) {
    double longest = 0;
    auto time = std::chrono::steady_clock::now();
    for (int worker = 0; worker < workers; ++worker) {
      job(worker);
      const auto start = std::exchange(time, std::chrono::steady_clock::now());
      const std::chrono::duration<double> taken = time - start;
      shared_seconds += taken.count();
      longest = std::max(longest, taken.count());
    }
    longest_seconds += longest;
    most_workers = std::max(most_workers, workers);
  }

  static inline thread_local Rehearsal* current = nullptr;

  double shared_seconds = 0;   ///< Of all the workers, in steps that had several.
  double longest_seconds = 0;  ///< Of the slowest worker in each of those steps.
  int most_workers = 1;
};

}  // namespace topsvd

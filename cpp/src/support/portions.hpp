// Shares out a sweep among cores that do not all run at the same speed.
#pragma once

#include <algorithm>

#include "support/team.hpp"

namespace topsvd {

/// Tasks that workers take as they come free. Each starts with the one that has its own number.
class Tasks {
 public:
  explicit Tasks(int workers) : workers_(workers), next_(workers) {}

  /// Only while no worker is taking any.
  void reset() { next_ = workers_; }

  /// Calls job(task) on some of the first `count`.
  template <class Job>
  void take(int worker, Index count, Job job) {
    for (Index task = worker; task < count; task = after(task)) job(task);
  }

 private:
  Index after([[maybe_unused]] Index task) {
#ifdef TOPSVD_INSTRUMENTS
    // A rehearsal runs the workers in turn, so the first would take every task.
    if (Rehearsal::current != nullptr) return task + workers_;
#endif
    return next_++;
  }

  int workers_;
  std::atomic<Index> next_;
};

/// Ever smaller portions of a job, which workers take as they come free. Each portion keeps sums
/// of its own, so the bits do not depend on who took it.
class Portions {
 public:
  /// There is one portion for each worker. There are more only as far as a job of `cycles` repays
  /// them and `budget` holds their sums, and none is smaller than 1 / `most_parts` of the job.
  Portions(int workers, Index most_parts, double cycles, double bytes_each, double budget)
      : workers_(workers) {
    const double affordable = std::min(cycles / cycles_per_byte_kept, budget) / bytes_each;
    while (workers > 1 && rounds_ < most_rounds && count() + workers <= affordable &&
           workers << rounds_ <= most_parts) {
      ++rounds_;
    }
  }

  int count() const { return workers_ * rounds_; }

  /// cut(part, parts) gives equal shares of the whole. Each round but the last takes half the rest.
  template <class Cut>
  Range span(int portion, Cut cut) const {
    const int round = portion / workers_;
    const int parts = workers_ << std::min(round + 1, rounds_ - 1);
    const int parts_left = round + 1 < rounds_ ? 2 * workers_ : workers_;
    return cut(parts - parts_left + portion % workers_, parts);
  }

  /// Calls job(worker, portion) once for each portion.
  template <class Job>
  void run(Team& team, Job job) const {
    Tasks tasks(workers_);
    team.run(workers_, [&](int worker) {
      tasks.take(worker, count(), [&](Index portion) { job(worker, static_cast<int>(portion)); });
    });
  }

 private:
  static constexpr double cycles_per_byte_kept = 40;  // Holds the extra sums to 1% of the time.
  static constexpr int most_rounds = 6;

  int workers_;
  int rounds_ = 1;
};

}  // namespace topsvd

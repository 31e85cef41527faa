// The threads of one call.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "support/view.hpp"
#ifdef TOPSVD_INSTRUMENTS
#include "../../instruments/rehearsal.hpp"
#endif

namespace topsvd {

/// A sleeping worker repays its waking only if its share takes this many cycles.
inline constexpr double cycles_worth_waking = 4e4;

/// Part `part` of `parts` near-equal shares of [0, total), cut at multiples of `grain`.
inline Range share(Index total, int part, int parts, Index grain = 1) {
  const Index grains = ceil_div(total, grain);
  return {least(total, grains * part / parts * grain),
          least(total, grains * (part + 1) / parts * grain)};
}

/// Buffers are allocated on the calling thread, where each pass reuses the memory of the last.
/// Workers would each leave some behind in a heap of their own.
template <class Make>
auto one_for_each(int workers, Make make) {
  std::vector<decltype(make())> made;
  made.reserve(workers);
  for (int worker = 0; worker < workers; ++worker) made.push_back(make());
  return made;
}

/// Helpers start when work first needs them and end with the call. So nothing runs between
/// calls, concurrent calls share nothing, and a forked child inherits no dead pool.
class Team {
 public:
  explicit Team(int size, std::function<void()> poll = {});
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  int size() const { return size_; }

  /// Says that another thread will be busy on the same cores, so some workers will be slow.
  void share_cores() { shares_cores_ = true; }
  bool shares_cores() const { return shares_cores_; }

  /// How many workers repay their start on a job of about `cycles`, if each needs `bytes_each`
  /// of its own and all together may use `budget`. Only the caller's thread may ask.
  int workers_for(double cycles, double bytes_each = 0, double budget = 0);

  /// As many of `workers` as that budget holds, but at least two of them.
  static int affordable(int workers, double bytes_each, double budget);

  /// Says that about this many cycles of work are to come, though each job may be small.
  void expect(double cycles);

  /// Calls job(0) ... job(workers - 1) at once, and rethrows the first exception.
  template <class Job>
  void run(int workers, const Job& job) {
    workers == 1 ? void(job(0)) : run_together(workers, std::cref(job));
  }

  /// Long loops call this. It throws once the caller's poll, or another worker, has thrown.
  void checkpoint();

 private:
  using Clock = std::chrono::steady_clock;

  /// One thread waits on it, and makes no system call while the wait is short.
  class alignas(cache_line) Counter {
   public:
    void add(int amount);
    /// False if it has not reached `value` after about `patience`.
    bool wait_for(Index value, Clock::duration patience);
    /// Whether the waiter was last seen awake, and on another CPU than this thread's.
    bool is_watched_elsewhere() const;

   private:
    static constexpr int nowhere = -1;

    std::atomic<int> waiters_cpu_ = nowhere;
    std::atomic<Index> value_ = 0;
    std::atomic<bool> sleeping_ = false;
    std::mutex mutex_;
    std::condition_variable changed_;
  };

  struct Helper {
    Counter posted;
    std::thread thread;

    void post();
  };

  /// Returns how many there are, which is fewer if the system will start no more.
  int start_helpers(int wanted);
  void run_together(int workers, const std::function<void(int)>& parts);
  void serve(int worker, Counter& posted);
  template <class Action>
  void attempt(const Action& action);

  int size_;
  bool shares_cores_ = false;
  bool out_of_threads_ = false;
  double cycles_so_far_ = 0;
  std::function<void()> poll_;
  std::thread::id caller_ = std::this_thread::get_id();
  Clock::time_point next_poll_;

  std::vector<std::unique_ptr<Helper>> helpers_;
  std::unique_ptr<Counter> finished_;
  Index jobs_posted_ = 0;
  const std::function<void(int)>* job_ = nullptr;  ///< Null tells the helpers to end.
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace topsvd

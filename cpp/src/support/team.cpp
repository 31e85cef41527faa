#include "support/team.hpp"

#include <algorithm>
#include <utility>

namespace topsvd {
namespace {

using namespace std::chrono_literals;

constexpr auto poll_interval = 100ms;
constexpr double cycles_worth_a_worker = 2e5;

struct Cancelled : std::exception {};

/// The implicit_zeros between a solver's parallel steps are shorter than a sleep and a wake-up.
template <class Condition>
void spin_briefly_until(Condition ready) {
  const auto deadline = std::chrono::steady_clock::now() + 500us;
  while (!ready() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
}

}  // namespace

Team::Team(int size, std::function<void()> poll)
    : size_(size), poll_(std::move(poll)), next_poll_(Clock::now() + poll_interval) {}

Team::~Team() {
  if (helpers_.empty()) return;
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
    ++round_;
  }
  job_posted_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

int Team::workers_for(double cycles, double bytes_each, double budget) const {
  double workers = std::min<double>(size_, cycles / cycles_worth_a_worker);
  if (bytes_each > 0) workers = std::min(workers, std::max(2.0, budget / bytes_each));
  return std::max(1, static_cast<int>(workers));
}

void Team::run(int workers, const std::function<void(int)>& job) {
  if (workers == 1) {
    job(0);
    return;
  }
  while (std::ssize(helpers_) < workers - 1) {
    helpers_.emplace_back(&Team::serve, this, static_cast<int>(helpers_.size()) + 1, round_.load());
  }
  {
    const std::scoped_lock lock(mutex_);
    job_ = &job;
    workers_ = workers;
    running_ = workers - 1;
    ++round_;
  }
  job_posted_.notify_all();
  attempt([&] { job(0); });
  wait_for_helpers();
  if (cancelled_.exchange(false)) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void Team::checkpoint() {
  if (cancelled_.load(std::memory_order_relaxed)) throw Cancelled();
  if (!poll_ || std::this_thread::get_id() != caller_ || Clock::now() < next_poll_) return;
  poll_();
  next_poll_ = Clock::now() + poll_interval;
}

void Team::serve(int worker, Index seen) {
  while (true) {
    const auto posted = [&] { return round_ != seen; };
    spin_briefly_until(posted);
    std::unique_lock lock(mutex_);
    job_posted_.wait(lock, posted);
    if (closing_) return;
    seen = round_;
    if (worker >= workers_) continue;
    lock.unlock();
    attempt([&] { (*job_)(worker); });
    lock.lock();
    if (--running_ == 0) job_finished_.notify_one();
  }
}

void Team::attempt(const std::function<void()>& action) {
  try {
    action();
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    if (!failure_) failure_ = std::current_exception();
    cancelled_ = true;
  }
}

void Team::wait_for_helpers() {
  const auto finished = [&] { return running_ == 0; };
  spin_briefly_until(finished);
  while (!finished()) {
    attempt([&] { checkpoint(); });
    std::unique_lock lock(mutex_);
    job_finished_.wait_for(lock, poll_interval, finished);
  }
}

}  // namespace topsvd

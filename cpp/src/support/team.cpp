#include "support/team.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

#include "support/system.hpp"

namespace topsvd {
namespace {

using namespace std::chrono_literals;

constexpr auto poll_interval = 100ms;
/// A new thread repays its start only if its share takes this many cycles.
constexpr double cycles_worth_starting = 2e5;
/// A call repays starting its helpers once its small jobs have added up to this many cycles.
constexpr double cycles_of_a_long_call = 3e6;
/// Fewer cycles repay it if they are known ahead, since the helpers then take part in all of them.
constexpr double cycles_worth_foreseeing = 2e6;

struct Cancelled : std::exception {};

}  // namespace

void Team::Counter::add(int amount) {
  value_ += amount;
  if (!sleeping_) return;
  const std::scoped_lock lock(mutex_);
  changed_.notify_one();
}

/// This spins before it sleeps, since the gaps between a solver's parallel steps are shorter than a
/// sleep and a wake-up.
bool Team::Counter::wait_for(Index value, Clock::duration patience) {
  const auto reached = [&] { return value_ >= value; };
  for (const auto start = Clock::now(); !reached();) {
    const auto waited = Clock::now() - start;
    if (waited > 500us) {
      std::unique_lock lock(mutex_);
      waiters_cpu_ = nowhere;
      sleeping_ = true;
      changed_.wait_for(lock, patience, reached);
      sleeping_ = false;
      break;
    }
    if (waited > 10us) std::this_thread::yield();
  }
  waiters_cpu_.store(os::current_cpu(), std::memory_order_relaxed);
  return reached();
}

bool Team::Counter::is_watched_elsewhere() const {
  const int cpu = waiters_cpu_.load(std::memory_order_relaxed);
  return cpu != nowhere && cpu != os::current_cpu();
}

/// In a virtual machine, Linux often queues a new or woken thread behind the one that woke it, and
/// leaves the other CPUs idle for milliseconds.
void Team::Helper::post() {
  if (posted.is_watched_elsewhere()) return posted.add(1);
  os::wake_elsewhere(thread, [this] { posted.add(1); });
}

Team::Team(int size, std::function<void()> poll) : size_(size), poll_(std::move(poll)) {
  if (poll_) next_poll_ = Clock::now() + poll_interval;
}

Team::~Team() {
  job_ = nullptr;
  for (const auto& helper : helpers_) helper->posted.add(1);
  for (const auto& helper : helpers_) helper->thread.join();
}

int Team::workers_for(double cycles, double bytes_each, double budget) {
  const bool long_call = cycles_so_far_ >= cycles_of_a_long_call;
  cycles_so_far_ += cycles;
  const double workers =
      std::min<double>(size_, cycles / (long_call ? cycles_worth_waking : cycles_worth_starting));
  return affordable(std::max(1, static_cast<int>(workers)), bytes_each, budget);
}

void Team::expect(double cycles) {
  // If the whole call is known to be too small, its jobs must not add up to a start just before its
  // end.
  const bool repays = cycles_so_far_ + cycles > cycles_worth_foreseeing;
  cycles_so_far_ += repays ? cycles_of_a_long_call : -cycles;
}

int Team::affordable(int workers, double bytes_each, double budget) {
  if (bytes_each <= 0) return workers;
  return static_cast<int>(std::min<double>(workers, std::max(2.0, budget / bytes_each)));
}

template <class Action>
void Team::attempt(const Action& action) {
  try {
    action();
  } catch (...) {
    const std::scoped_lock lock(failure_mutex_);
    if (!failure_) failure_ = std::current_exception();
    cancelled_ = true;
  }
}

int Team::start_helpers(int wanted) {
  helpers_.reserve(wanted);
  while (std::ssize(helpers_) < wanted && !out_of_threads_) {
    auto helper = std::make_unique<Helper>();
    const int worker = static_cast<int>(helpers_.size()) + 1;
    try {
      helper->thread = std::thread(&Team::serve, this, worker, std::ref(helper->posted));
    } catch (const std::system_error&) {
      out_of_threads_ = true;
      break;
    }
    helpers_.push_back(std::move(helper));
    os::unpin(helpers_.back()->thread);
  }
  return std::min(wanted, static_cast<int>(helpers_.size()));
}

/// No worker waits for another, so with too few threads each takes several workers' parts in turn.
void Team::run_together(int workers, const std::function<void(int)>& parts) {
#ifdef TOPSVD_INSTRUMENTS
  if (Rehearsal::current != nullptr) return Rehearsal::current->run(workers, parts);
#endif
  if (!finished_) finished_ = std::make_unique<Counter>();
  const int threads = 1 + start_helpers(workers - 1);
  const auto take_parts = [&](int thread) {
    for (int worker = thread; worker < workers; worker += threads) parts(worker);
  };
  const std::function<void(int)> job = std::cref(take_parts);
  job_ = &job;
  jobs_posted_ += threads - 1;
  for (int thread = 1; thread < threads; ++thread) helpers_[thread - 1]->post();
  attempt([&] { job(0); });
  while (!finished_->wait_for(jobs_posted_, poll_interval)) attempt([&] { checkpoint(); });
  if (cancelled_.exchange(false)) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void Team::checkpoint() {
  if (cancelled_.load(std::memory_order_relaxed)) throw Cancelled();
  if (!poll_ || std::this_thread::get_id() != caller_ || Clock::now() < next_poll_) return;
  poll_();
  next_poll_ = Clock::now() + poll_interval;
}

void Team::serve(int worker, Counter& posted) {
  for (Index round = 1;; ++round) {
    while (!posted.wait_for(round, 1h)) continue;
    if (job_ == nullptr) return;
    attempt([&] { (*job_)(worker); });
    finished_->add(1);
  }
}

}  // namespace topsvd

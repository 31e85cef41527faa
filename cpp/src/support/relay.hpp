// Keeps cores of unequal speed busy, where there is no room for many sets of sums.
#pragma once

#include <algorithm>
#include <mutex>
#include <vector>

#include "support/team.hpp"

namespace topsvd {

/// Calls job(worker, lane, leg) for each leg of one lane more than there are workers. A lane's legs
/// run in order, so its sums do not depend on who ran them. After each, the worker takes whichever
/// is further behind: its own lane, or the one that waits. Its first leg is that of its own number.
template <class Job>
void run_relay(Team& team, int workers, int legs, Job job) {
  std::vector<int> legs_run(workers + 1);
  int waiting = workers;
  std::mutex mutex;
  team.run(workers, [&](int worker) {
    for (int lane = worker; legs_run[lane] < legs;) {
      job(worker, lane, legs_run[lane]);
      const std::scoped_lock lock(mutex);
      if (++legs_run[lane] > legs_run[waiting]) std::swap(lane, waiting);
    }
  });
}

}  // namespace topsvd

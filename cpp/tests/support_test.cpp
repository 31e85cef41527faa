// The thread team, and the limits that containers set.
#include <gtest/gtest.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <future>
#include <map>

#include "support/portions.hpp"
#include "support/resources.hpp"
#include "support/system.hpp"
#include "support/team.hpp"

namespace topsvd {
namespace {

TEST(ThreadedTeam, RunsEachWorkerOnceInEachRound) {
  Team team(5);
  std::vector<int> runs(5);
  for (int round = 0; round < 500; ++round) {
    team.run(1 + round % 5, [&](int worker) { ++runs[worker]; });
  }
  EXPECT_EQ(runs, (std::vector{500, 400, 300, 200, 100}));
}

TEST(ThreadedTeam, AFailureStopsTheOthersAndLeavesItUsable) {
  Team team(3);
  const auto job = [&](int worker) {
    if (worker == 2) throw std::domain_error("failed");
    while (true) team.checkpoint();
  };
  EXPECT_THROW(team.run(3, job), std::domain_error);
  EXPECT_NO_THROW(team.run(3, [&](int) { team.checkpoint(); }));
}

TEST(ThreadedTeam, PollsWhileTheCallerOnlyWaits) {
  Team team(2, [] { throw std::domain_error("interrupted"); });
  const auto job = [&](int worker) {
    if (worker == 0) return;
    while (true) team.checkpoint();
  };
  EXPECT_THROW(team.run(2, job), std::domain_error);
}

TEST(ThreadedSystem, AThreadWokenElsewhereKeepsAllOfItsCpus) {
  std::promise<void> woken;
  std::promise<void> released;
  int cpus = 0;
  std::thread thread([&, wake = woken.get_future(), release = released.get_future()] {
    wake.wait();
    release.wait();
    cpus = os::usable_cpus();
  });
  const int own = os::usable_cpus();
  os::wake_elsewhere(thread, [&] { woken.set_value(); });
  released.set_value();
  thread.join();
  EXPECT_EQ(cpus, own);
  EXPECT_EQ(os::usable_cpus(), own);
}

TEST(Team, WorkersFollowTheWorkAndTheMemory) {
  Team team(64);
  EXPECT_EQ(team.workers_for(1e4), 1);
  EXPECT_EQ(team.workers_for(1e12), 64);
  EXPECT_EQ(team.workers_for(1e12, 10, 55), 5);
}

TEST(Team, StartsHelpersForSmallJobsOnlyIfEnoughOfThemAreToCome) {
  constexpr double job = 1.5e5;
  Team brief(64);
  brief.expect(12 * job);
  for (int i = 0; i < 24; ++i) ASSERT_EQ(brief.workers_for(job), 1);  // Nor if it overruns.
  Team lasting(64);
  lasting.expect(16 * job);
  EXPECT_GT(lasting.workers_for(job), 1);
}

TEST(Portions, CoverTheWholeInOrder) {
  for (const Index total : {0, 5, 1000, 77'777}) {
    for (const int workers : {1, 2, 7, 64}) {
      for (int budget = 0; budget < 500; budget += 3) {
        const Portions portions(workers, total, 1e12, 1, budget);
        ASSERT_LE(portions.count(), std::max(workers, budget));
        Index end = 0;
        for (int portion = 0; portion < portions.count(); ++portion) {
          const Range span = portions.span(
              portion, [&](int part, int parts) { return share(total, part, parts, 16); });
          ASSERT_EQ(span.begin, end);
          end = span.end;
        }
        ASSERT_EQ(end, total);
      }
    }
  }
}

TEST(ThreadedPortions, GoToTheWorkersThatAreFree) {
  Team team(2);
  const Portions portions(2, 1000, 1e12, 1, 1e6);
  std::vector<int> takers(portions.count(), -1);
  std::atomic<int> done = 0;
  portions.run(team, [&](int worker, int portion) {
    while (worker == 0 && done + 1 < portions.count()) std::this_thread::yield();
    takers[portion] = worker;
    ++done;
  });
  EXPECT_GT(portions.count(), 2);
  EXPECT_EQ(std::ranges::count(takers, 1), portions.count() - 1);
}

ContainerLimits limits_with(const std::map<std::string, std::string>& files) {
  namespace fs = std::filesystem;
  const fs::path root =
      fs::path(testing::TempDir()) / testing::UnitTest::GetInstance()->current_test_info()->name();
  for (const auto& [name, content] : files) {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << content;
  }
  const ContainerLimits limits = container_limits(root / "membership", root);
  fs::remove_all(root);
  return limits;
}

TEST(ContainerLimits, Version2TakesTheTightestAncestor) {
  const ContainerLimits limits = limits_with({{"membership", "0::/pod/app\n"},
                                              {"pod/cpu.max", "150000 100000"},
                                              {"pod/app/cpu.max", "max 100000"},
                                              {"pod/app/memory.max", "4096"}});
  EXPECT_EQ(limits.cpus, 1.5);
  EXPECT_EQ(limits.bytes, 4096);
}

TEST(ContainerLimits, Version1) {
  const ContainerLimits limits = limits_with({{"membership", "4:cpu,cpuacct:/app\n"},
                                              {"cpu,cpuacct/cpu.cfs_quota_us", "300000"},
                                              {"cpu,cpuacct/cpu.cfs_period_us", "100000"}});
  EXPECT_EQ(limits.cpus, 3);
  EXPECT_TRUE(std::isinf(limits.bytes));
}

}  // namespace
}  // namespace topsvd

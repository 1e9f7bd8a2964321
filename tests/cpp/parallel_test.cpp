#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <stdexcept>
#include <thread>
#include <vector>

#include "onnxscope/base/error.h"
#include "onnxscope/base/file.h"
#include "onnxscope/base/os/cores.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {
namespace {

int64_t parallel_sum_below(int64_t count) {
  std::atomic<int64_t> sum = 0;
  parallel_for("sum", count, 7, [&](int64_t begin, int64_t end) {
    for (int64_t value = begin; value < end; ++value) sum += value;
  });
  return sum;
}

// Ends only if `threads` threads are in the loop at once.
void meet_in_a_loop(int threads) {
  const ThreadLimit limit(threads);
  std::atomic<int> arrived = 0;
  parallel_for("meet", threads, 1, [&](int64_t, int64_t) {
    ++arrived;
    while (arrived < threads) std::this_thread::yield();
  });
}

TEST(ParallelFor, CoversEachIterationOnceInRangesThatStartOnTheGrain) {
  for (const int threads : {1, 2, 5, 40}) {
    const ThreadLimit limit(threads);
    for (const int64_t iterations : {0, 1, 2, 63, 64, 65, 1000}) {
      for (const int64_t grain : {1, 3, 64}) {
        std::vector<int> visits(iterations);
        parallel_for("cover", iterations, grain, [&](int64_t begin, int64_t end) {
          EXPECT_EQ(begin % grain, 0);
          for (int64_t index = begin; index < end; ++index) ++visits[index];
        });
        EXPECT_EQ(visits, std::vector<int>(iterations, 1));
      }
    }
  }
}

TEST(ParallelFor, ReachesTheLargestCount) {
  const ThreadLimit limit(2);
  std::atomic<int64_t> covered = 0;
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  parallel_for("huge", kMost, 1000, [&](int64_t begin, int64_t end) { covered += end - begin; });
  EXPECT_EQ(covered, kMost);
}

TEST(ParallelFor, OthersTakeOverTheShareOfAThreadThatIsStuck) {
  const ThreadLimit limit(2);
  std::atomic<int64_t> done = 0;
  int64_t stuck_with = 0;
  parallel_for("uneven", 120, 1, [&](int64_t begin, int64_t end) {
    done += end - begin;
    if (begin != 0) return;
    stuck_with = end;
    while (done < 120) std::this_thread::yield();
  });
  EXPECT_LE(stuck_with, 20);
}

TEST(ParallelFor, WakesWorkersThatHaveGoneToSleep) {
  for (int round = 0; round < 3; ++round) {
    meet_in_a_loop(3);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  EXPECT_EQ(parallel_sum_below(1000), 499500);
}

TEST(ParallelFor, RunsNestedLoopsInline) {
  const ThreadLimit limit(3);
  parallel_for("outer", 6, 1, [&](int64_t, int64_t) {
    EXPECT_EQ(available_threads(), 1);
    const std::thread::id outer = std::this_thread::get_id();
    parallel_for("inner", 100, 1, [&](int64_t begin, int64_t end) {
      EXPECT_EQ(std::this_thread::get_id(), outer);
      EXPECT_EQ(end - begin, 100);
    });
  });
  EXPECT_EQ(available_threads(), 3);
}

TEST(ParallelFor, CarriesAWorkersExceptionToTheCaller) {
  const ThreadLimit limit(2);
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<bool> thrown = false;
  const auto body = [&](int64_t, int64_t) {
    if (std::this_thread::get_id() != caller) {
      thrown = true;
      throw std::out_of_range("from a worker");
    }
    while (!thrown) std::this_thread::yield();
  };
  EXPECT_THROW(parallel_for("throw", 2, 1, body), std::out_of_range);
  EXPECT_EQ(parallel_sum_below(1000), 499500);
}

TEST(ParallelFor, ServesSeveralCallersAtOnce) {
  std::vector<std::thread> callers(4);
  for (std::thread& caller : callers) {
    caller = std::thread([] {
      const ThreadLimit limit(3);
      for (int round = 0; round < 300; ++round) EXPECT_EQ(parallel_sum_below(1000), 499500);
    });
  }
  for (std::thread& caller : callers) caller.join();
}

TEST(ParallelFor, HasWorkersAfterFork) {
  meet_in_a_loop(3);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    meet_in_a_loop(3);
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(ParallelFor, RefusesANegativeLimit) { EXPECT_THROW(ThreadLimit(-1), Error); }

TEST(Cores, TheTightestQuotaAmongAGroupsAncestorsHolds) {
  const Path root = Path(testing::TempDir()) / ("cgroups" + std::to_string(getpid()));
  std::filesystem::create_directories(root / "pod/box");
  std::filesystem::create_directories(root / "cpu/old");
  write_file(root / "cpu.max", "max 100000\n");
  write_file(root / "pod/cpu.max", "250000 100000\n");
  write_file(root / "pod/box/cpu.max", "800000 100000\n");
  write_file(root / "cpu/cpu.cfs_quota_us", "-1\n");
  write_file(root / "cpu/cpu.cfs_period_us", "100000\n");
  write_file(root / "cpu/old/cpu.cfs_quota_us", "50000\n");
  write_file(root / "cpu/old/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cgroup_cores("0::/pod/box\n", root), 3);
  EXPECT_EQ(cgroup_cores("0::/\n", root), std::nullopt);
  EXPECT_EQ(cgroup_cores("5:cpuset:/\n4:cpu,cpuacct:/old\n", root), 1);
  EXPECT_EQ(cgroup_cores("5:cpuset:/old\n4:cpu,cpuacct:/\n", root), std::nullopt);
  std::filesystem::remove_all(root);
}

}  // namespace
}  // namespace onnxscope

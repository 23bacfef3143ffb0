#include "runtime/team.h"

#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <stdexcept>
#include <thread>
#include <vector>

namespace ferrite {
namespace {

using Body = void (*)(int64_t, int64_t, void*);

void on_threads(int64_t begin, int64_t end, int64_t /*grain*/, Body body, void* context) {
  std::vector<std::jthread> threads;
  for (int64_t k = begin; k < end; ++k) threads.emplace_back(body, k, k + 1, context);
}

void last_first(int64_t begin, int64_t end, int64_t /*grain*/, Body body, void* context) {
  for (; end > begin; --end) body(end - 1, end, context);
}

void in_one_range(int64_t begin, int64_t end, int64_t /*grain*/, Body body, void* context) {
  body(begin, end, context);
}

constexpr std::array kJobs{Job{1000, 10, false}, Job{1, 5, false}, Job{7, 1, true}, Job{90, 50, false},
                           Job{3, 1, false}};

using Pools = testing::TestWithParam<ParallelFor>;

TEST_P(Pools, RunEachTaskOnceAndAfterAllOfTheJobBefore) {
  for (int round = 0; round < 50; ++round) {
    std::array<std::atomic<int64_t>, kJobs.size()> sums{};
    const auto whole = [](int job) { return kJobs.at(job).tasks * (kJobs.at(job).tasks + 1) / 2; };
    run_in_turn(kJobs, {GetParam(), 5}, [&](int job, int64_t begin, int64_t end) {
      EXPECT_TRUE(job == 0 || sums.at(job - 1) == whole(job - 1));
      for (int64_t task = begin; task < end; ++task) sums.at(job) += task + 1;
      return true;
    });
    for (int job = 0; job < std::ssize(kJobs); ++job) EXPECT_EQ(sums.at(job), whole(job));
  }
}

TEST_P(Pools, FinishAJobThatFailsAndStartNoOther) {
  std::atomic<int64_t> count;
  run_in_turn(kJobs, {GetParam(), 5}, [&](int /*job*/, int64_t begin, int64_t end) {
    count += end - begin;
    return end < kJobs[0].tasks;
  });
  EXPECT_EQ(count, kJobs[0].tasks);
}

TEST_P(Pools, PassAnExceptionOn) {
  const auto run = [](int job, int64_t /*begin*/, int64_t /*end*/) {
    return job < 2 ? true : throw std::range_error("");
  };
  EXPECT_THROW(run_in_turn(kJobs, {GetParam(), 5}, run), std::range_error);
}

INSTANTIATE_TEST_SUITE_P(, Pools, testing::Values(on_threads, last_first, in_one_range));

}  // namespace
}  // namespace ferrite

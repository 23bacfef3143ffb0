#include <deque>

#include "cuda/machine.h"
#include "cuda/nvrtc.h"
#include "cuda/schedule.h"
#include "kernel/text.h"
#include "program/launch_table.h"

namespace ferrite::cuda {
namespace {

constexpr const char* kUpdate = R"(
  kernel buffers [out f32, f32] sizes 1 arguments [f32] outer [s0] inner [] {
    %0: f32 = load b0[i0]
    %1: f32 = load b1[i0]
    %2: f32 = argument a0
    %3: f32 = fma %1, %2, %0
    store b0[i0], %3
  })";

KernelVariant batched_update() { return h100_backend()->schedule(parse_kernel(kUpdate), Launches::batched).front(); }

TEST(Batch, EachBlockServesItsOwnLaunch) {
  const KernelVariant variant = batched_update();
  std::deque<reference::Trial> trials;
  LaunchTable table;
  for (const int64_t size : {1, 5000, 3, 1024, 1025, 20011, 2}) {
    reference::Trial& trial = trials.emplace_back(reference::Case{.text = kUpdate}, std::vector{size}, kVectorBytes);
    table.add(trial.arguments(), trial.evaluate(variant.tasks));
  }
  const std::unique_ptr<Machine> simulator = make_simulator();
  simulator->build({variant.recipe});
  simulator->run(
      {variant.recipe, table.blocks(), variant.group.constant(), {table.words().begin(), table.words().end()}});
  for (const reference::Trial& trial : trials) EXPECT_EQ(trial.mismatch(), "");
}

TEST(Batch, ATableEndsWhereItsWordsOrBlocksRunOut) {
  LaunchTable table;
  const std::vector<int64_t> arguments(9);
  EXPECT_FALSE(table.has_room_for(arguments, int64_t{1} << 31));
  while (table.has_room_for(arguments, 3)) table.add(arguments, 3);
  EXPECT_EQ(table.words()[0], (kLaunchTableWords - 1) / 10);
  EXPECT_EQ(table.blocks(), 3 * table.words()[0]);
}

TEST(Batch, BuildsWithNvrtc) {
  if (nvrtc_library().empty()) GTEST_SKIP() << "there is no NVRTC";
  const std::string source = h100_backend()->listing(batched_update().recipe).text;
  const std::string log = Nvrtc(nvrtc_library()).compile(source, 80).log;
  EXPECT_NE(log.find(" 0 bytes stack frame"), std::string::npos) << log;
}

}  // namespace
}  // namespace ferrite::cuda

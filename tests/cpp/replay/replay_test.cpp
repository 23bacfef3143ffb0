#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "fake_driver/driver.h"
#include "program/text.h"
#include "replay/fake_host.h"
#include "replay/program_writer.h"
#include "runtime/replayer.h"
#include "support/ranges.h"

namespace ferrite::fake {
namespace {

/// Runs a program with replay and without, and keeps both sides equal.
class Twins {
 public:
  explicit Twins(const Program& program) : replayed_(load(program, true)), plain_(load(program, false)) {}

  Vector input(int64_t count) {
    Vector made = machine_.make(count);
    std::ranges::generate(made.elements(), std::ref(random_));
    return made;
  }

  std::vector<Vector> call(const std::vector<Vector>& inputs) {
    const std::vector<Vector> copies = mapped(inputs, [&](const Vector& given) {
      Vector copy = reference_.make(given.count);
      std::ranges::copy(given.elements(), copy.first.get());
      return copy;
    });
    expected_ = reference_.run(*plain_, copies);
    std::vector<Vector> outputs = machine_.run(*replayed_, inputs);
    expect_equal(outputs, expected_);
    expect_equal(inputs, copies);
    return outputs;
  }

  static void expect_equal(const std::vector<Vector>& found, const std::vector<Vector>& wanted) {
    for (size_t k = 0; k < found.size(); ++k)
      ASSERT_TRUE(std::ranges::equal(found[k].elements(), wanted[k].elements()));
  }

  [[nodiscard]] const std::vector<Vector>& expected() const { return expected_; }
  Machine& machine() { return machine_; }
  [[nodiscard]] int64_t recordings() const { return replay_counts().recordings - start_.recordings; }
  [[nodiscard]] int64_t replays() const { return replay_counts().replays - start_.replays; }
  [[nodiscard]] int64_t failures() const { return replay_counts().failures - start_.failures; }

 private:
  Machine machine_;
  Machine reference_;
  std::unique_ptr<Executable> replayed_;
  std::unique_ptr<Executable> plain_;
  std::vector<Vector> expected_;
  std::mt19937_64 random_;  // NOLINT(*-random-generator-seed): the tests are to repeat
  ReplayCounts start_ = replay_counts();
};

/// Of an input and a weight. Libraries read both, and write the result.
Program layers(const std::string& middle = "recordable") {
  ProgramWriter writer(2);
  const int hidden = writer.kernel(writer.kernel(writer.product(0, 1), 1), 0);
  const int called = writer.call(middle, hidden, 1);
  const int result = writer.product(writer.kernel(writer.kernel(called, 1), called), 1);
  return std::move(writer).finish({result});
}

Program random_program(std::mt19937& random, int input_count) {
  ProgramWriter writer(input_count);
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  const auto any = [&] { return writer.value_count() - 1 - below(std::min(writer.value_count(), 2 + below(12))); };
  const std::vector<std::function<void(int, int)>> steps{
      [&](int a, int b) { writer.kernel(a, b); },
      [&](int a, int b) { writer.kernel(writer.view(a), b); },
      [&](int a, int b) { writer.random_kernel(a, b); },
      [&](int a, int b) { writer.batch(a, b); },
      [&](int a, int b) { writer.product(a, b); },
      [&](int a, int b) { writer.through_arena(a, b); },
      [&](int a, int b) { writer.loop(a, b); },
      [&](int a, int b) { writer.overwrite(a, b); },
      [&](int a, int b) { writer.call(below(4) == 0 ? "waits" : "recordable", writer.view(a), b); }};
  for (int left = 3 + below(30); left > 0; --left) {
    const int a = any();
    const int b = below(3) == 0 ? below(input_count) : any();
    steps[below(length(steps))](a, b);
  }
  std::vector<int> outputs{writer.value_count() - 1};
  for (int left = below(4); left > 0; --left) outputs.push_back(below(writer.value_count()));
  return std::move(writer).finish(outputs);
}

TEST(Replay, RandomProgramsGiveWhatPlainLaunchesGive) {
  constexpr int kInputs = 4;
  const ReplayCounts before = replay_counts();
  for (unsigned seed = 0; seed < 300 && !HasFailure(); ++seed) {
    std::mt19937 random(seed);
    const Program program = random_program(random, kInputs);
    SCOPED_TRACE(describe(program));
    Twins twins(program);
    std::map<int64_t, std::vector<Vector>> inputs_by_count;
    std::vector<std::pair<std::vector<Vector>, std::vector<Vector>>> kept;
    for (int call = 0; call < 40; ++call) {
      const int64_t count = random() % 5 == 0 ? 5 : 8;
      std::vector<Vector>& inputs = inputs_by_count[count];
      while (length(inputs) < kInputs) inputs.push_back(twins.input(count));
      if (random() % 3 == 0) inputs[random() % kInputs] = twins.input(count);
      if (random() % 20 == 0) twins.machine().give_up_scratch();
      const std::vector<Vector> outputs = twins.call(inputs);
      const auto is_input = [&](const Vector& output) {
        return std::ranges::any_of(inputs, [&](const Vector& input) { return input.first == output.first; });
      };
      if (random() % 3 == 0 && std::ranges::none_of(outputs, is_input)) kept.emplace_back(outputs, twins.expected());
    }
    for (const auto& [outputs, expected] : kept) Twins::expect_equal(outputs, expected);
  }
  EXPECT_GT(replay_counts().replays - before.replays, 3000);
  EXPECT_EQ(replay_counts().failures, before.failures);
  EXPECT_GT(counts().changed_nodes, 1000);
  EXPECT_GT(counts().nodes_out_of_order, 1000);
  EXPECT_EQ(counts().graphs, 0);
}

TEST(Replay, RecordsOnceAndChangesNothingWhileNothingMoves) {
  Twins twins(layers());
  const std::vector<Vector> inputs{twins.input(8), twins.input(8)};
  const int changed = counts().changed_nodes;
  for (int call = 0; call < 20; ++call) twins.call(inputs);
  EXPECT_EQ(twins.recordings(), 1);
  EXPECT_EQ(twins.replays(), 17);
  EXPECT_EQ(counts().changed_nodes, changed);
}

TEST(Replay, CopiesSmallOperandsThatKeepMoving) {
  Twins twins(layers());
  const Vector weight = twins.input(8);
  std::vector<Vector> kept;
  for (int call = 0; call < 100; ++call) {
    kept.push_back(twins.input(8));
    kept.push_back(twins.call({kept.back(), weight})[0]);
  }
  EXPECT_EQ(twins.recordings(), 1);
  EXPECT_GE(twins.replays(), 95);
}

TEST(Replay, RecordsEachSetOfLargeWeightsThatTakeTurns) {
  constexpr int64_t kLarge = 40000;
  Twins twins(layers());
  const Vector x = twins.input(kLarge);
  const std::vector<Vector> weights = mapped(sequence(0, 6), [&](int) { return twins.input(kLarge); });
  for (int call = 0; call < 60; ++call) twins.call({x, weights[call % 6]});
  EXPECT_EQ(twins.recordings(), 6);
  EXPECT_GE(twins.replays(), 47);
}

TEST(Replay, RunsOtherCallsBetweenTwoGraphs) {
  Twins twins(layers("waits"));
  const std::vector<Vector> inputs{twins.input(8), twins.input(8)};
  for (int call = 0; call < 20; ++call) twins.call(inputs);
  EXPECT_GE(twins.replays(), 30);
  EXPECT_EQ(twins.failures(), 0);
}

TEST(Replay, GivesUpAfterAFewFailures) {
  Twins twins(layers("lies"));
  const std::vector<Vector> inputs{twins.input(8), twins.input(8)};
  for (int call = 0; call < 20; ++call) twins.call(inputs);
  EXPECT_EQ(twins.failures(), 3);
  EXPECT_EQ(twins.replays(), 0);
  EXPECT_EQ(counts().graphs, 0);
}

TEST(Replay, LaunchesPlainlyIfMemoryRunsOutAhead) {
  ProgramWriter writer(2);
  const int saved = writer.kernel(writer.kernel(0, 1), 1);
  const int result = writer.kernel(saved, 0);
  Twins twins(std::move(writer).finish({result, saved}));
  const std::vector<Vector> inputs{twins.input(8), twins.input(8)};
  twins.machine().has_steady_memory = false;
  for (int call = 0; call < 10; ++call) twins.call(inputs);
  EXPECT_EQ(twins.failures(), 3);
}

TEST(Replay, LeavesLongWorkToPlainLaunches) {
  Twins twins(layers());
  const std::vector<Vector> inputs{twins.input(4'000'000), twins.input(4'000'000)};
  for (int call = 0; call < 4; ++call) twins.call(inputs);
  EXPECT_EQ(twins.recordings(), 0);
}

TEST(Replay, SpendsLittleOnSizesThatDoNotReturn) {
  Twins twins(layers());
  for (int64_t count = 1; count <= 1500; ++count) {
    const std::vector<Vector> inputs{twins.input(count), twins.input(count)};
    for (int call = 0; call < 3; ++call) twins.call(inputs);
  }
  EXPECT_LT(twins.recordings(), 45);
}

TEST(Replay, KeepsFewGraphsForManySizesAndStillHits) {
  Twins twins(layers());
  const auto inputs =
      mapped(sequence(1, 601), [&](int count) { return std::vector{twins.input(count), twins.input(count)}; });
  for (int round = 0; round < 40; ++round) {
    for (const std::vector<Vector>& each : inputs) twins.call(each);
  }
  EXPECT_EQ(counts().graphs, 256);
  EXPECT_EQ(twins.recordings(), 256);
}

}  // namespace
}  // namespace ferrite::fake

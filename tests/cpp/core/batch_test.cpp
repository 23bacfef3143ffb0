#include "codegen/batch.h"

#include <gtest/gtest.h>

#include "graph/text.h"
#include "passes/fuse.h"
#include "support/format.h"
#include "support/ranges.h"
#include "symbolic/text.h"

namespace ferrite {
namespace {

/// Negates five inputs of 10 to 14 elements in place, with `between` ahead of the last. Gives each step's length or
/// name, with `+` between those of a batch.
std::string batched(std::string_view between) {
  std::string text = "graph(%0: f32[10]{1}, %1: f32[11]{1}, %2: f32[12]{1}, %3: f32[13]{1}, %4: f32[14]{1}) {\n";
  for (int k = 0; k < 5; ++k) {
    text += format("{2}\n%1{0}: f32[{1}] = load %{0}\n%2{0}: f32[{1}] = neg %1{0}\nwrite %{0}, %2{0} [i0]\n", k, 10 + k,
                   k == 4 ? between : "");
  }
  const Graph graph = parse_graph(text + "return }");
  Schedule schedule = fuse(graph);
  auto calls = mapped(schedule, [&](const Step& step) {
    const auto* group = std::get_if<Group>(&step);
    return group != nullptr ? std::optional(generate_kernel(graph, *group)) : std::nullopt;
  });
  batch_launches(graph, schedule, calls);
  return join(schedule, "", [&](const Step& step) {
    const auto* group = std::get_if<Group>(&step);
    return group != nullptr ? format("{}{}", group->rows, group->is_batched_with_next ? "+" : " ") : "call ";
  });
}

TEST(Batch, LaunchesOfAnyLengthJoinAcrossAStepThatTheyDoNotDependOn) {
  EXPECT_EQ(batched(""), "10+11+12+13+14 ");
  EXPECT_EQ(batched(R"(%30: opaque = call "f" %0 ($0))"), "10+11+12+13+14 call ");
}

TEST(Batch, NoWriteMovesAheadOfAReadOrAnEffect) {
  EXPECT_EQ(batched(R"(%30: opaque = call "f" %4 ($0))"), "10+11+12+13 call 14 ");
  EXPECT_EQ(batched(R"(call "f" () !ordered)"), "10+11+12+13 call 14 ");
}

}  // namespace
}  // namespace ferrite

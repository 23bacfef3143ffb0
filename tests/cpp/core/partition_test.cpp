#include "passes/partition.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "graph/text.h"
#include "graph/verify.h"
#include "passes/late_waits.h"
#include "passes/min_cut.h"

namespace ferrite {
namespace {

RC_GTEST_PROP(MinCut, IsTheCheapestAndLeavesTheFewestAtTheSink, ()) {
  constexpr int kVertices = 7;
  constexpr int kSink = kVertices - 1;
  const auto vertex = rc::gen::inRange(0, kVertices);
  const auto edges = *rc::gen::container<std::vector<std::tuple<int, int, int>>>(
      rc::gen::tuple(vertex, vertex, rc::gen::inRange(1, 9)));
  FlowNetwork network(kVertices);
  for (const auto& [from, to, capacity] : edges) network.add_edge(from, to, capacity);
  const std::vector<bool> at_sink = std::move(network).cut(0, kSink);
  const auto has = [](unsigned set, int member) { return ((set >> member) & 1U) != 0; };
  const auto cost = [&](unsigned set) {
    int total = 0;
    for (const auto& [from, to, capacity] : edges) total += !has(set, from) && has(set, to) ? capacity : 0;
    return total;
  };
  unsigned found = 0;
  for (int k = 0; k < kVertices; ++k) found |= at_sink[k] ? 1U << k : 0;
  RC_ASSERT(!has(found, 0) && has(found, kSink));
  for (unsigned other = 1U << kSink; other < 1U << kVertices; other += 2) {
    RC_ASSERT(cost(found) < cost(other) || (cost(found) == cost(other) && (found & ~other) == 0));
  }
}

void expect_text(const Graph& graph, std::string_view expected) {
  verify(graph);
  EXPECT_EQ(to_string(graph), to_string(parse_graph(expected)));
}

constexpr std::string_view kDropoutOfExp = R"(graph(%0: f32[s0]{1}) {
  %1: f32[s0] = load %0
  %2: f32[s0] = exp %1
  %3: int(n1), %4: int(n2) = draw !random
  %5: f32[s0] = random %3, %4 [i0]
  %6: f32[s0] = mul %2, %5
  %7: f32[s0]{1} = materialize %6
  %8: f32[s0]{1} = call "builtin:await_gradients" () !ordered may_alias
  %9: f32[s0] = load %8
  %10: f32[s0] = mul %9, %2
  %11: f32[s0] = mul %10, %5
  %12: f32[s0]{1} = materialize %11
  return %7, %12
})";

TEST(Partition, FormulasComeBackFromTheArgumentAndTheSeed) {
  expect_text(partition(parse_graph(kDropoutOfExp), {{false}, {true}}).backward,
              R"(graph(%0: int(s0), %1: bool[2, 64]{64, 1}, %2: f32[s0]{1}, %3: f32[s0]{1}) {
    %5: int(n1), %7: int(n2) = call "builtin:unpack_integers" %1 ($0) !ordered
    %8: f32[s0] = load %3
    %9: f32[s0] = load %2
    %10: f32[s0] = exp %9
    %11: f32[s0] = mul %8, %10
    %12: f32[s0] = random %5, %7 [i0]
    %13: f32[s0] = mul %11, %12
    %14: f32[s0]{1} = materialize %13
    return %14
  })");
}

TEST(Partition, ArgumentThatMayBeOverwrittenIsNotSaved) {
  const Graph forward = partition(parse_graph(kDropoutOfExp), {{true}, {true}}).forward;
  const Node* saved = forward.producer(forward.outputs.back(), Op::materialize);
  ASSERT_NE(saved, nullptr);
  EXPECT_EQ(forward.producer(saved->operands[0])->function, ScalarOp::exp);
}

TEST(Partition, NarrowFormulaOfTheBackwardPassMovesForward) {
  const Graph joint = parse_graph(R"(graph(%0: f32[64, 64]{64, 1}) {
    %1: f32[64, 64]{64, 1} = matmul %0, %0
    %2: f32[64, 64] = load %1
    %3: f32[64, 64]{64, 1} = matmul %1, %0
    %4: f32[64, 64]{64, 1} = call "builtin:await_gradients" () !ordered may_alias
    %5: f32[64, 64] = load %4
    %6: bool[64, 64] = ne %2, %2
    %7: f32[64, 64] = cast %6
    %8: f32[64, 64] = mul %5, %7
    %9: f32[64, 64]{64, 1} = materialize %8
    return %3, %9
  })");
  expect_text(partition(joint, {{true}, {true}}).forward, R"(graph(%0: f32[64, 64]{64, 1}) {
    %1: f32[64, 64]{64, 1} = matmul %0, %0
    %2: f32[64, 64] = load %1
    %3: bool[64, 64] = ne %2, %2
    %4: bool[64, 64]{64, 1} = materialize %3
    %5: f32[64, 64]{64, 1} = matmul %1, %0
    return %5, %4
  })");
}

TEST(Partition, ActivationIsComputedAgainFromItsSavedInput) {
  const Graph joint = parse_graph(R"(graph(%0: f32[64, 64]{64, 1}) {
    %1: f32[64, 64]{64, 1} = matmul %0, %0
    %2: f32[64, 64] = load %1
    %3: f32[64, 64] = sin %2
    %4: f32[64, 64]{64, 1} = materialize %3
    %5: f32[64, 64]{64, 1} = matmul %4, %0
    %6: f32[64, 64]{64, 1} = call "builtin:await_gradients" () !ordered may_alias
    %7: f32[64, 64]{64, 1} = matmul %4, %6
    %8: f32[64, 64] = load %7
    %9: f32[64, 64] = mul %8, %2
    %10: f32[64, 64]{64, 1} = materialize %9
    return %5, %10
  })");
  const Graph forward = partition(joint, {{true}, {true}}).forward;
  ASSERT_EQ(forward.outputs.size(), 2);
  EXPECT_EQ(forward.producer(forward.outputs.back()), forward.nodes.data());
}

TEST(LateWaits, WaitSinksToItsFirstUseAndNotPastAWrite) {
  const Graph early = parse_graph(R"(graph(%0: f32[4, 4]{4, 1}) {
    %1: f32[4, 4]{4, 1} = call "_c10d_functional::all_reduce.default" %0 ($0) !ordered may_alias
    %2: f32[4, 4]{4, 1} = call "_c10d_functional::wait_tensor.default" %1 ($0) !ordered may_alias
    %3: f32[4, 4]{1, 4} = view %2 [0]
    %4: f32[4, 4]{4, 1} = call "_c10d_functional::broadcast.default" %0 ($0) !ordered may_alias
    %5: f32[4, 4]{4, 1} = call "_c10d_functional::wait_tensor.default" %4 ($0) !ordered may_alias
    %6: f32[4, 4]{4, 1} = matmul %0, %0
    %7: f32[4, 4]{4, 1} = matmul %6, %3
    %8: f32[4, 4] = load %7
    write %0, %8 [i0, i1]
    return %5
  })");
  expect_text(place_waits_late(early), R"(graph(%0: f32[4, 4]{4, 1}) {
    %1: f32[4, 4]{4, 1} = call "_c10d_functional::all_reduce.default" %0 ($0) !ordered may_alias
    %4: f32[4, 4]{4, 1} = call "_c10d_functional::broadcast.default" %0 ($0) !ordered may_alias
    %6: f32[4, 4]{4, 1} = matmul %0, %0
    %2: f32[4, 4]{4, 1} = call "_c10d_functional::wait_tensor.default" %1 ($0) !ordered may_alias
    %3: f32[4, 4]{1, 4} = view %2 [0]
    %7: f32[4, 4]{4, 1} = matmul %6, %3
    %8: f32[4, 4] = load %7
    %5: f32[4, 4]{4, 1} = call "_c10d_functional::wait_tensor.default" %4 ($0) !ordered may_alias
    write %0, %8 [i0, i1]
    return %5
  })");
}

}  // namespace
}  // namespace ferrite

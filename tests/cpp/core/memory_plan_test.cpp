#include "compiler/memory_plan.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "graph/text.h"
#include "passes/fuse.h"
#include "support/format.h"
#include "symbolic/text.h"
#include "symbolic/translate.h"

namespace ferrite {
namespace {

MemoryPlan planned(const Graph& graph, int64_t largest_scratch_bytes = INT64_MAX) {
  return plan_memory(graph, fuse(graph), [&](Device) { return Costs{.largest_scratch_bytes = largest_scratch_bytes}; });
}

MemoryPlan planned(std::string_view text) { return planned(parse_graph(text)); }

std::string offsets(const MemoryPlan& plan) {
  return join(plan.scratch_offsets, " ", [](const auto& offset) { return offset ? to_string(*offset) : "-"; });
}

TEST(MemoryPlan, LargeBufferIsReleasedAfterItsLastUse) {
  const Graph graph = parse_graph(R"(graph(%0: f32[16, 4]{4, 1}, %1: f32[4, 16]{16, 1}) {
    %2: f32[16, 16]{16, 1} = matmul %0, %1
    %3: f32[16, 4]{4, 1} = matmul %2, %0
    %4: f32[4, 4]{4, 1} = matmul %1, %3
    return %4
  })");
  const MemoryPlan plan = planned(graph, 256);
  EXPECT_EQ(offsets(plan), "- - - 0 -");
  EXPECT_EQ(plan.released_after[1], (std::vector<Value>{0, 2}));
}

TEST(MemoryPlan, ChainTakesTurnsBetweenTwoCompartments) {
  const MemoryPlan plan = planned(R"(graph(%0: f32[16, 16]{16, 1}) {
    %1: f32[16, 16]{16, 1} = matmul %0, %0
    %2: f32[16, 16]{16, 1} = matmul %1, %0
    %3: f32[16, 16]{16, 1} = matmul %2, %0
    %4: f32[16, 16]{16, 1} = matmul %3, %0
    %5: f32[16, 16]{16, 1} = matmul %4, %0
    return %5
  })");
  EXPECT_EQ(offsets(plan), "- 0 1024 0 1024 -");
  EXPECT_EQ(to_string(plan.arenas.at({}).bytes), "2048");
}

TEST(MemoryPlan, ViewKeepsItsBufferAlive) {
  const MemoryPlan plan = planned(R"(graph(%0: f32[16, 16]{16, 1}) {
    %1: f32[16, 16]{16, 1} = matmul %0, %0
    %2: f32[16, 16]{1, 16} = view %1 [0]
    %3: f32[16, 16]{16, 1} = matmul %1, %0
    %4: f32[16, 16]{16, 1} = matmul %3, %0
    %5: f32[16, 16]{16, 1} = matmul %4, %2
    return %5
  })");
  EXPECT_EQ(offsets(plan), "- 0 - 1024 2048 -");
}

TEST(MemoryPlan, WhatTheHostSeesIsNoScratchAndIsReleasedAfterItsLastUse) {
  const MemoryPlan plan = planned(R"(graph(%0: f32[16, 16]{16, 1}, %1: f32[4]{1}) {
    %2: f32[16, 16]{16, 1} = matmul %0, %0
    %3: f32[16, 16]{16, 1} = call "sort" %2 ($0)
    %4: f32[16, 16]{16, 1} = matmul %3, %3
    %5: f32[256]{1} = view %4 [0]
    return %5
  })");
  EXPECT_EQ(offsets(plan), "- - - - - -");
  EXPECT_EQ(plan.released_after, (std::vector<std::vector<Value>>{{0}, {2}, {3}}));
  EXPECT_EQ(plan.unused_inputs, std::vector<Value>{1});
}

int pick(int least, int most) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1)); }

/// Products, because each is a step of its own. Their sizes need not agree, as nothing is run. Some have padded rows.
Graph random_products() {
  const Shape lengths{1, 7, 100, Expr::size(0), Expr::size(1)};
  Graph graph;
  const auto matrix = [](const Expr& rows, const Expr& columns, int gap) {
    return Type{.dtype = DType::f32, .sizes = {rows, columns}, .strides = Shape{columns + gap, 1}};
  };
  graph.add_input(matrix(Expr::size(0), Expr::size(1), 0));
  for (int last = 0, count = pick(3, 12); last < count; ++last) {
    const Type type = matrix(lengths[pick(0, 4)], lengths[pick(0, 4)], pick(0, 1) * 50);
    graph.append({.op = Op::matmul, .operands = {last, pick(0, last)}}, type);
  }
  graph.outputs = {graph.nodes.back().result()};
  return graph;
}

RC_GTEST_PROP(MemoryPlan, ScratchBuffersThatAreLiveTogetherNeverOverlap, ()) {
  const Graph graph = random_products();
  const std::vector<int> sizes{pick(1, 300), pick(1, 300)};
  RC_LOG() << to_string(graph);
  const MemoryPlan plan = planned(graph);
  const auto value_of = [&](const Expr& expr) {
    return evaluate(expr, [&](const Atom& size) { return sizes[size.id]; });
  };
  const auto begin = [&](Value value) { return value_of(plan.scratch_offsets[value].value_or(-1)); };
  const auto end = [&](Value value) {
    return begin(value) + (4 * value_of(span_of(graph.types[value].sizes, graph.types[value].memory_strides())));
  };
  std::vector<int> last_reader(graph.types.size());
  for (const Node& node : graph.nodes) {
    for (Value operand : node.operands) last_reader[operand] = node.result();
  }
  const Value output = graph.outputs[0];
  for (Value a = 1; a < output; ++a) {
    RC_ASSERT(begin(a) % 256 == 0);
    RC_ASSERT(end(a) <= value_of(plan.arenas.at({}).bytes));
    for (Value b = a + 1; b <= last_reader[a] && b < output; ++b) RC_ASSERT(end(a) <= begin(b) || end(b) <= begin(a));
  }
}

}  // namespace
}  // namespace ferrite

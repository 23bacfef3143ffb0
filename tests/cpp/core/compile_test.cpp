#include "compiler/compile.h"

#include <gtest/gtest.h>

#include "compiler/stages.h"
#include "core/errors.h"
#include "graph/blame.h"
#include "graph/text.h"

namespace ferrite {
namespace {

Graph negation() {
  Graph graph = parse_graph(R"(graph(%0: f32[8]{1}) {
    %1: f32[8]{1} = call "aten::neg.default" %0 ($0)
    return %1
  })");
  graph.nodes[0].source = std::make_shared<Source>(Source{"aten::neg.default", "model.py:7: y = -x"});
  return graph;
}

std::unique_ptr<Executable> compiled(Graph graph, const CompileOptions& options = {}) {
  return compile(std::move(graph), std::make_shared<Targets>(""), options);
}

TEST(Compile, InvalidImportNamesTheStageOperatorAndLine) {
  Graph graph = negation();
  graph.nodes[0].arguments = {{OperandRef{1}}};
  EXPECT_TRUE(fails_with([&] { compiled(graph); },
                         "stage \"import\": invalid graph: node 0 (call): there is no operand $1\n"
                         "  in aten::neg.default at model.py:7: y = -x"));
}

TEST(Compile, FailureInALaterStageNamesThatStage) {
  Graph graph = negation();
  graph.types[graph.outputs[0]].sizes = {5};
  EXPECT_TRUE(fails_with([&] { compiled(graph); }, "Ferrite failed in stage \"lower\""));
  EXPECT_TRUE(fails_with([&] { compiled(graph); }, "in aten::neg.default at model.py:7: y = -x"));
}

TEST(Compile, OnlyTheInnermostNodeIsBlamed) {
  const Node inner{.op = Op::call, .source = std::make_shared<Source>(Source{"inner", "a.py:1"})};
  const Node outer{.op = Op::cond, .source = std::make_shared<Source>(Source{"outer", "a.py:2"})};
  try {
    blaming(outer, [&] { blaming(inner, [] { throw std::out_of_range("cause"); }); });
    FAIL() << "the error was lost";
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "cause\n  in inner at a.py:1");
  }
}

TEST(Compile, StopTokenStopsACompileOnlyOnceItIsSet) {
  std::stop_source source;
  const CompileOptions options{.stop = source.get_token()};
  EXPECT_FALSE(compiled(negation(), options)->program().kernels.empty());
  source.request_stop();
  EXPECT_TRUE(fails_with([&] { compiled(negation(), options); }, "the compile was interrupted"));
}

TEST(Compile, StopDuringAStageTakesEffectBeforeTheNext) {
  std::stop_source source;
  const Stages stages({}, source.get_token());
  stages.run("first", [&] { source.request_stop(); });
  EXPECT_TRUE(fails_with([&] { stages.run("second", [] { ADD_FAILURE() << "it ran"; }); }, "interrupted"));
}

}  // namespace
}  // namespace ferrite

#include <gtest/gtest.h>

#include "core/errors.h"
#include "graph/text.h"
#include "graph/verify.h"

namespace ferrite {
namespace {

constexpr std::string_view kEveryOp = R"(graph(%0: f32[s0, 8]{8, 1}, %1: i64[4, 8]{8, 1}, %2: bool[]{}, %3: opaque) {
  %4: f32[s0, 8] = load %0
  %5: i64[4, 8] = load %1
  %6: f32[4, 8] = gather %4, %5 [i2, i1, s0]
  %7: f32[4, 8] = constant (-inf)
  %8: f32[4, 8] = overlay %6, %7 [i0, i1 - 1, i1 - 1]
  %9: i64[4, 8] = iota [8*i0 + i1]
  %10: int(n1), %11: int(n2) = draw !random
  %12: f32[4, 8] = random %10, %11 [8*i0 + i1]
  %13: f32[4, 8] = mul %8, %12
  %14: f32[8, 4] = reindex %13 [i1, i0]
  %15: f32[8, 1] = reduce max %14 [1]
  %16: f32[8, 1]{1, 1} = materialize %15
  %17: f32[s0, 1]{1, 1} = matmul %0, %16
  %18: f32[4, 8]{8, 1} = view %0 [8]
  write %18, %13, %9 [i0, i2, 8]
  %19: bf16[s3]{1}@cuda:1 = call "my::op" %17, %3 ($0, [$1, s0 + 1], none, true, -0.0, "a \"b\"\n") !mutating may_alias
  %20: i64[4, 8]{8, 1} = cond %2, %1 graph(%0: i64[4, 8]{8, 1}) {
    return %0
  } graph(%0: i64[4, 8]{8, 1}) {
    %1: i64[4, 8] = iota [i0]
    %2: i64[4, 8]{8, 1} = materialize %1
    return %2
  }
  %21: f32[4, 8] = scan add %13 [1]
  write add "{0} is too far" %18, %21, %9 [i0, i2, 8] (true)
  %22: int(n4) = fetch %2
  %23: i64[] = constant "span" %22 (n4)
  %24: i64[4, 8]{8, 1} = invoke %1 graph(%0: i64[4, 8]{8, 1}) {
    return %0
  }
  %25: i64[4, 8]{8, 1} = loop %1, %2 graph(%0: i64[4, 8]{8, 1}, %1: opaque) {
    return %1
  } graph(%0: i64[4, 8]{8, 1}, %1: opaque) {
    return %0
  }
  %26: i64[4]{1} = repeat %1 [0, 1] graph(%0: i64[8]{1}, %1: i64[]{}) {
    return
  }
  return %19, %20
}
)";

TEST(GraphText, EveryOpPrintsAsItWasRead) { EXPECT_EQ(to_string(parse_graph(kEveryOp)), kEveryOp); }

TEST(GraphText, SourcesAreCommentsThatCannotLeakIntoTheGraph) {
  Graph graph = parse_graph(kEveryOp);
  graph.nodes[0].source = std::make_shared<Source>(Source{"aten::add.Tensor", "model.py:7\nreturn x"});
  EXPECT_NE(annotated(graph).find("# aten::add.Tensor at model.py:7"), std::string::npos);
  EXPECT_EQ(to_string(parse_graph(annotated(graph))), kEveryOp);
}

/// Each text is put on line 3, as node 1.
void expect_refused(std::initializer_list<Refusal> refusals) {
  for (const Refusal& refusal : refusals) {
    const std::string text = format(R"(graph(%0: f32[4, 8]{{8, 1}}, %1: i64[4]{{1}}, %2: int(n0)) {{
      %3: f32[4, 8] = load %0
      {}
      return
    }})",
                                    refusal.text);
    EXPECT_TRUE(fails_with([&] { parse_graph(text); }, refusal.cause)) << refusal.text;
  }
}

TEST(GraphText, ErrorsNameTheLineAndWhatWasFound) {
  expect_refused({
      {"%4: f33[4, 8] = neg %3", R"(line 3: expected a type, found "f33[4, 8] = neg %3")"},
      {"%4 f32[4, 8] = neg %3", R"(line 3: expected ":", found "f32)"},
      {"%4: f32[4, 8] = negate %3", R"(line 3: expected an operation, found "negate %3")"},
      {"%4: f32[4, 8] = neg %9", R"(line 3: expected a value that is defined above, found "%9")"},
      {"%4: f32[4, 8] = reindex %3 [i0, i2]", R"(line 3: expected one of 2 indices, found "i2]")"},
      {"%4: f32[4, 8] = reindex %3 [i0, i1 +]", R"(line 3: expected an integer, found "]")"},
      {"%4: f32[4, 8] = gather %3, %3 []", "line 3: expected a limit for each index"},
      {R"(call "f" () !loud)", R"(line 3: expected an effect, found "loud")"},
      {R"(call "f)", "expected a closing quote, found the end of the text"},
      {"return }", R"(line 4: expected the end of the text, found "return")"},
      {"%3: f32[4, 8] = neg %3", "%3 is defined twice"},
  });
}

TEST(GraphVerifier, RefusesMalformedNodes) {
  expect_refused({
      {"%4: f32[4, 8] = load %0, %0", "invalid graph: node 1 (load): it cannot take 2 operands"},
      {"load %0", "it has 0 results, not one"},
      {"%4: f32[4, 8] = neg %3 !ordered", "a pure node has no effect"},
      {"%4: f32[4, 8] = neg %3 graph() { return }", "it takes no regions"},
      {"%4: f32[4] = constant", "it takes one argument"},
      {"%4: i64[4] = iota [i0, i0]", "it takes one expression"},
      {"%4: int(n1), %5: int(n2) = draw", "it gives two integers, at random"},
      {R"(call "f" %0 ([$1]))", "there is no operand $1"},
      {"cond %1 graph() { return }", "it takes two regions"},
      {"invoke %1 graph() { return }", "a region does not match its operands and results"},
      {"repeat %1 [0, 0] graph(%0: i64[]{}) { return }", "it cannot carry 0 operands and slice 0"},
      {"%4: f32[]{} = repeat %1 [0, 1] graph(%0: i64[]{}, %1: f32[]{}) { return }", "f32[]{} has no rows"},
      {"cond %1, %0 graph() { return } graph() { return }", "a region does not match its operands and results"},
      {"cond %1 graph() { return } graph() { %0: i64[4] = iota return }", "node 1 (cond): invalid graph: node 0"},
  });
}

TEST(GraphVerifier, RefusesWrongTypes) {
  expect_refused({
      {"%4: f32[4] = constant (1)", "1 is no f32 constant"},
      {"%4: f16[4] = constant (1.0)", "1.0 is no f16 constant"},
      {"%4: i32[4] = constant (n0)", "n0 is no i32 constant"},
      {"%4: i32[4] = iota [i0]", "it gives i64"},
      {"%4: f32[4] = random %2, %3 [i0]", "it takes two integers and gives f32"},
      {"%4: f32[4, 8] = add %3", "add takes 2 operands, not 1"},
      {"%4: f32[4, 8] = xor %3, %3", "xor is not defined on (f32, f32)"},
      {"%4: f32[4, 8] = lt %3, %3", "lt of f32 does not give f32"},
      {"%4: f32[8, 4] = neg %3", "expected f32[8, 4], found f32[4, 8]"},
      {"%4: f32[4, 8]@cuda:0 = neg %3", "expected f32[4, 8]@cuda:0, found f32[4, 8]"},
      {"%4: f32[4, 1] = reduce sub %3 [1]", "f32 values cannot be reduced by sub"},
      {"%4: f32[4, 1] = reduce add %3 [2]", "f32[4, 8] has no dimension 2"},
      {"%4: f32[4] = reduce add %3 [1]", "expected f32[4, 1], found f32[4]"},
      {"%4: f64[4, 8] = load %0", "expected f32[4, 8], found f64[4, 8]"},
      {"%4: f32[32]{1} = materialize %3", "expected f32[32], found f32[4, 8]"},
      {"%4: i32[32]{1} = view %0 [0]", "view cannot give i32[32]{1} from f32[4, 8]{8, 1}"},
      {"%4: f32[4]{1} = matmul %0, %0", "does not give f32[4]{1}"},
  });
}

TEST(GraphVerifier, KeepsFormulasAndMemoryApart) {
  expect_refused({
      {"%4: f32[4, 8] = neg %0", "expected a pure tensor, found f32[4, 8]{8, 1}"},
      {"%4: f32[4, 8] = load %3", "expected a stored tensor, found f32[4, 8]"},
      {"write %3, %3 [i0, i1]", "expected a stored tensor, found f32[4, 8]"},
      {"%4: f32[4, 8]{1} = materialize %3", "f32[4, 8]{1} lacks a stride per size"},
      {R"(call "f" %3 ($0))", "f32[4, 8] is not in memory"},
  });
  EXPECT_TRUE(fails_with([] { parse_graph("graph() { %0: i64[4] = iota [i0] return %0 }"); }, "is not in memory"));
}

TEST(GraphVerifier, RefusesWrongIndexingAndUnboundSymbols) {
  expect_refused({
      {"%4: f32[4] = reindex %3 [i0]", "1 coordinates are given for 2 dimensions"},
      {"%4: f32[4] = reindex %3 [i0, 0, 8]", "1 limits are given for 0 indices"},
      {"%4: f32[4, 8] = gather %3, %3 [i2, i1, 4]", "expected i64[4, 8], found f32[4, 8]"},
      {"%4: f32[4] = overlay %3, %3 [i0, 0, i0 - 1]", "expected f32[4], found f32[4, 8]"},
      {"%4: f32[8]{1} = view %0 [i0]", "i0 does not range over this node's sizes"},
      {"%4: i64[4] = iota [i0 + s1]", "s1 + i0 has a symbol that nothing binds"},
      {"%4: i64[2*s1] = iota [i0]", "i64[2*s1] has a symbol that nothing binds"},
      {R"(call "f" (s1))", "s1 has a symbol that nothing binds"},
      {R"(%4: f32[s1]{1} = call "f" ())", "it binds a symbol but is not ordered"},
  });
}

TEST(GraphVerifier, RefusesAUseBeforeItsDefinition) {
  Graph graph = parse_graph("graph() { %0: i64[4] = iota [i0]  %1: i64[4] = neg %0  return }");
  graph.nodes[1].operands = {1};
  EXPECT_TRUE(fails_with([&] { verify(graph); }, "node 1 (map): %1 is not defined above"));
}

}  // namespace
}  // namespace ferrite

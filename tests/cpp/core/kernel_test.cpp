#include <gtest/gtest.h>

#include "core/errors.h"
#include "kernel/dependence.h"
#include "kernel/text.h"
#include "kernel/verify.h"

namespace ferrite {
namespace {

constexpr std::string_view kEveryStatement =
    R"(kernel buffers [i64, f32, out f32] sizes 1 arguments [i64, i64] outer [s0] inner [768] {
  %0: bool = in_range [i0 - 2, -i1 + 700]
  %1: i64 = load b0[i0 - 2] if %0
  %2: i64 = bind %1 as i2 < 30522 if %0
  %3: f32 = load b1[i1 + 768*i2] if %0
  %4: i64 = argument a0
  %5: i64 = argument a1
  %6: f32 = random %4, %5 [768*i0 + i1]
  %7: f32 = constant 0.1
  %8: f32 = fma %3, %6, %7
  %9: f32 = reduce add %8
  %10: i64 = index [i0/2]
  %11: i64 = constant -3
  %12: f32 = scan max %8
  store b2[i0], %9
  store add b2[i2], %12
}
)";

TEST(KernelText, EveryStatementPrintsAsItWasRead) {
  EXPECT_EQ(to_string(parse_kernel(kEveryStatement)), kEveryStatement);
}

TEST(KernelText, SourcesAreNoPartOfTheIdentity) {
  Kernel kernel = parse_kernel(kEveryStatement);
  kernel.body[0].source = "model.py:7\n}";
  EXPECT_EQ(to_string(kernel), kEveryStatement);
  EXPECT_NE(annotated(kernel).find("# model.py:7"), std::string::npos);
  EXPECT_EQ(to_string(parse_kernel(annotated(kernel))), kEveryStatement);
}

/// Each text is put on line 4, as statement 2.
void expect_refused(std::string_view inner, std::initializer_list<Refusal> refusals) {
  for (const Refusal& refusal : refusals) {
    const std::string text =
        format(R"(kernel buffers [f32, out f32] sizes 1 arguments [f32, i32] outer [s0] inner [{}] {{
          %0: f32 = load b0[i0]
          %1: i64 = index [i0]
          {}
        }})",
               inner, refusal.text);
    EXPECT_TRUE(fails_with([&] { parse_kernel(text); }, refusal.cause)) << refusal.text;
  }
}

TEST(KernelText, ErrorsNameTheLineAndWhatWasFound) {
  expect_refused("", {
                         {"%2: f33 = neg %0", R"(line 4: expected an element type, found "f33 = neg %0")"},
                         {"%2: f32 = negate %0", R"(line 4: expected an operation, found "negate %0")"},
                         {"%2: f32 = neg %2", R"(line 4: expected a value that is defined above, found "%2")"},
                         {"%2: f32 = load a0[i0]", R"(line 4: expected b and a number, found "a0[i0]")"},
                         {"%2: f32 = load b0[i1]", R"(line 4: expected one of 1 indices, found "i1]")"},
                         {"store b1[i0] %0", R"(line 4: expected ",", found "%0")"},
                         {"}", R"(line 5: expected the end of the text, found "}")"},
                         {"%1: f32 = neg %0", "%1 is defined twice"},
                     });
}

TEST(KernelVerifier, RefusesBadStatements) {
  expect_refused("", {
                         {"%2: f32 = load b2[i0]", "invalid kernel: statement 2: there is no buffer b2"},
                         {"%2: f64 = load b0[i0]", "b0 holds f32, not f64"},
                         {"%2: f32 = load b0[i0, 0]", "there are 2 expressions, not 1"},
                         {"%2: f32 = load b0[s1]", "s1 is not among the 1 sizes"},
                         {"%2: f32 = load b0[i0] if %1", "the mask is no bool"},
                         {"%2: f32 = neg %0 if %1", "only load and bind take a mask"},
                         {"%2: f32 = constant 1", "this is no f32 constant"},
                         {"%2: f16 = constant 1.0", "this is no f16 constant"},
                         {"%2: f32 = argument a2", "there is no argument a2"},
                         {"%2: i32 = argument a1", "arguments are i64, f32 or f64"},
                         {"%2: i32 = index [i0]", "the result is i32, not i64"},
                         {"%2: bool = in_range []", "there are 0 expressions, not 1"},
                         {"%2: f32 = add %0, %1", "add is not defined on (f32, i64)"},
                         {"%2: f32 = reduce add %0", "there is no inner axis to reduce"},
                         {"%2: f32 = random %1, %1 [i0]", "seed and offset are arguments"},
                         {"%2: i64 = bind %0 as i1 < 8", "the operands are (f32), not (i64)"},
                         {"%2: i64 = bind %1 as i2 < 8", "the next free index is i1"},
                         {"store b0[i0], %0", "b0 is read-only"},
                         {"store b1[i0], %0  %3: f32 = neg %0", "statement 3: it follows a store"},
                     });
}

TEST(KernelVerifier, RefusesBadReductions) {
  expect_refused("8", {
                          {"%2: f32 = reduce sub %0", "f32 values cannot be reduced by sub"},
                          {"%2: f32 = load b1[i0]", "a reduction may not load b1, which it stores"},
                          {"store b1[i0], %0", "inner axes, but no reduce"},
                      });
}

TEST(KernelVerifier, RefusesWhatNoTextCanSay) {
  const auto refused = [](void (*damage)(Kernel&), std::string_view cause) {
    Kernel kernel = parse_kernel(kEveryStatement);
    damage(kernel);
    return fails_with([&] { verify(kernel); }, cause);
  };
  EXPECT_TRUE(refused([](Kernel& k) { k.body[9].operands = {9}; }, "statement 9: an operand is not defined above"));
  EXPECT_TRUE(refused([](Kernel& k) { k.inner = {512}; }, "i1 is no index here"));
  EXPECT_TRUE(refused([](Kernel& k) { k.body[2].exprs = {Expr::index(1, 768)}; }, "the limit varies"));
  EXPECT_TRUE(refused([](Kernel& k) { k.outer.resize(kMaxAxes, 2); }, "a kernel has at most 64 axes"));
}

}  // namespace
}  // namespace ferrite

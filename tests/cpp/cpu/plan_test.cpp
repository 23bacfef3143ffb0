#include "cpu/plan.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "kernel/text.h"
#include "reference/corpus.h"
#include "support/error.h"
#include "support/ranges.h"
#include "symbolic/division.h"
#include "symbolic/translate.h"

namespace ferrite::cpu {
namespace {

Plan plan_of(const std::string& name) {
  const std::vector<reference::Case> cases = reference::corpus();
  const auto found = std::ranges::find(cases, name, &reference::Case::name);
  check(found != cases.end(), "the corpus has no {}", name);
  return make_plan(parse_kernel(found->text), processor_for(InstructionSet::avx2));
}

int64_t threads_worth_using(const Plan& plan, int64_t size) {
  return evaluate(ceil_div(plan.tasks, plan.group), [&](const Atom&) { return size; });
}

TEST(Plan, OneLongAxisIsSharedAmongThreadsAndAShortOneIsNot) {
  EXPECT_GE(threads_worth_using(plan_of("in_place"), 1 << 20), 16);
  EXPECT_EQ(threads_worth_using(plan_of("in_place"), 20000), 1);
}

TEST(Plan, ExpensiveBodyIsSharedSooner) { EXPECT_GT(threads_worth_using(plan_of("tanh_gelu_in_bf16"), 20000), 1); }

TEST(Plan, ReductionIsVectorisedAlongItsContiguousAxis) {
  EXPECT_EQ(plan_of("row_sums").vector_axis, 1);
  EXPECT_EQ(plan_of("column_sums").vector_axis, 0);
  EXPECT_EQ(plan_of("contiguous_along_the_first_inner_axis").vector_axis, 1);
}

TEST(Plan, SoftmaxComputesEachExponentialOnce) {
  constexpr int kExp = 3;
  for (const char* name : {"softmax_of_128", "softmax"}) {
    const Plan plan = plan_of(name);
    EXPECT_TRUE(contains(plan.sweeps[1].each_element, kExp));
    EXPECT_FALSE(contains(plan.sweeps[2].each_element, kExp));
  }
}

TEST(Plan, RowOfUnknownLengthIsKeptInTheOutputIfItsTypeAllows) {
  EXPECT_FALSE(plan_of("softmax_of_128").kept.at(0).store);
  EXPECT_TRUE(plan_of("softmax").kept.at(0).store);
  EXPECT_TRUE(plan_of("softmax_in_f16").kept.empty());
}

TEST(Plan, CheapValuesAreComputedAgain) { EXPECT_TRUE(plan_of("layer_norm").kept.empty()); }

TEST(Plan, OnlyTheTransposedAccessGoesThroughATile) {
  EXPECT_EQ(plan_of("add_transposed").transposed, std::vector{1});
  EXPECT_EQ(plan_of("transposed_store").transposed, std::vector{2});
  EXPECT_TRUE(plan_of("broadcasts").transposed.empty());
}

TEST(Plan, ExpensiveValueOfEachChannelIsComputedOutsideTheRows) {
  constexpr int kRsqrt = 4;
  const Plan plan = plan_of("batch_norm_relu");
  EXPECT_EQ(plan.tabulated, std::vector{kRsqrt});
  EXPECT_FALSE(contains(plan.sweeps[0].before, kRsqrt));
}

}  // namespace
}  // namespace ferrite::cpu

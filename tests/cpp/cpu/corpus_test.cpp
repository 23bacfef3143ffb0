#include <gtest/gtest.h>

#include "cpu/harness.h"
#include "kernel/text.h"

namespace ferrite::cpu {
namespace {

using reference::Case;
using reference::Trial;

std::string name_of(const testing::TestParamInfo<Case>& info) { return info.param.name; }

using Corpus = testing::TestWithParam<Case>;

TEST_P(Corpus, AgreesWithTheInterpreterHoweverTasksAreCut) { expect_agreement(GetParam()); }

TEST_P(Corpus, CompilesToSelfContainedCodeForOtherProcessors) {
  for (const InstructionSet set : kAllSets) {
    if (host_supports(set)) continue;
    const Backend& backend = backend_for(set);
    const std::string code = backend.build(backend.schedule(parse_kernel(GetParam().text)).back().recipe);
    EXPECT_GT(code.size(), sizeof(CpuCodeHeader));
    EXPECT_THROW(load_cpu_kernel(code), Error);
  }
}

INSTANTIATE_TEST_SUITE_P(, Corpus, testing::ValuesIn(reference::corpus()), name_of);
INSTANTIATE_TEST_SUITE_P(Products, Corpus, testing::ValuesIn(reference::product_cases()), name_of);
INSTANTIATE_TEST_SUITE_P(Scatters, Corpus, testing::ValuesIn(reference::ordered_scatter_cases()), name_of);

using BadIndex = testing::TestWithParam<Case>;

TEST_P(BadIndex, ThrowsAndTouchesNothingOutOfRange) {
  Trial trial(GetParam(), {});
  ASSERT_TRUE(trial.expects_index_error());
  for (const auto& [name, backend] : backends_to_run(trial.kernel())) {
    SCOPED_TRACE(name);
    EXPECT_THROW(Compiled(GetParam().text, *backend).run(trial, kSmallRanges), IndexError);
    EXPECT_EQ(trial.mismatch(), "");
  }
}

INSTANTIATE_TEST_SUITE_P(, BadIndex, testing::ValuesIn(reference::index_error_cases()), name_of);

}  // namespace
}  // namespace ferrite::cpu

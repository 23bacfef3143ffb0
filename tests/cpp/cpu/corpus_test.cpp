#include <gtest/gtest.h>

#include "cpu/harness.h"
#include "kernel/text.h"

namespace ferrite::cpu {
namespace {

using reference::Case;
using reference::Trial;

std::string name_of(const testing::TestParamInfo<Case>& info) { return info.param.name; }

std::vector<std::byte> all_bytes(const Trial& trial) {
  std::vector<std::byte> bytes;
  for (size_t slot = 0; slot < trial.kernel().buffers.size(); ++slot) {
    const std::span<std::byte> buffer = trial.buffer(static_cast<int>(slot));
    bytes.insert(bytes.end(), buffer.begin(), buffer.end());
  }
  return bytes;
}

using Corpus = testing::TestWithParam<Case>;

TEST_P(Corpus, AgreesWithTheInterpreterHoweverTasksAreCut) {
  for (const InstructionSet set : host_instruction_sets()) {
    const Compiled compiled(GetParam().text, set);
    for (const std::vector<int64_t>& sizes : GetParam().sizes) {
      SCOPED_TRACE(to_string(set));
      Trial trial(GetParam(), sizes);
      compiled.run(trial, in_one_range);
      EXPECT_EQ(trial.mismatch(), "");
      const std::vector<std::byte> whole = all_bytes(trial);
      compiled.run(trial, in_small_ranges);
      EXPECT_TRUE(all_bytes(trial) == whole) << "with sizes " << join(sizes);
    }
  }
}

TEST_P(Corpus, CompilesToSelfContainedCodeForOtherProcessors) {
  for (const InstructionSet set : {InstructionSet::avx2, InstructionSet::avx512, InstructionSet::neon}) {
    if (host_supports(set)) continue;
    const Backend& backend = backend_for(set);
    const std::string code = backend.build(backend.schedule(parse_kernel(GetParam().text)).back().recipe);
    EXPECT_GT(code.size(), sizeof(CpuCodeHeader));
    EXPECT_THROW(load_cpu_kernel(code), Error);
  }
}

INSTANTIATE_TEST_SUITE_P(, Corpus, testing::ValuesIn(reference::corpus()), name_of);

using BadIndex = testing::TestWithParam<Case>;

TEST_P(BadIndex, ThrowsAndTouchesNothingOutOfRange) {
  for (const InstructionSet set : host_instruction_sets()) {
    Trial trial(GetParam(), {});
    ASSERT_TRUE(trial.expects_index_error());
    EXPECT_THROW(Compiled(GetParam().text, set).run(trial, in_small_ranges), IndexError);
    EXPECT_EQ(trial.mismatch(), "");
  }
}

INSTANTIATE_TEST_SUITE_P(, BadIndex, testing::ValuesIn(reference::index_error_cases()), name_of);

}  // namespace
}  // namespace ferrite::cpu

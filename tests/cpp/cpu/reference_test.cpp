#include <gtest/gtest.h>

#include "kernel/text.h"
#include "reference/trial.h"

namespace ferrite::reference {
namespace {

TEST(Reference, PhiloxGivesThePublishedWordsForAZeroKeyAndCounter) {
  uint64_t position = 0;
  for (const uint32_t word : {0x6627E8D5U, 0xE169C58DU, 0xBC57AC4CU, 0x9B00DBD8U}) {
    EXPECT_EQ(philox_word(0, 0, position++), word);
  }
}

TEST(Reference, EveryCaseSurvivesPrintingAndParsing) {
  for (const Case& each : corpus()) {
    const std::string text = to_string(parse_kernel(each.text));
    EXPECT_EQ(to_string(parse_kernel(text)), text);
  }
}

TEST(Reference, NoCasePassesWithoutRunning) {
  for (const Case& each : corpus()) {
    const Trial trial(each, each.sizes.back());
    EXPECT_NE(trial.mismatch(), "") << each;
    EXPECT_FALSE(trial.expects_index_error()) << each;
  }
}

}  // namespace
}  // namespace ferrite::reference

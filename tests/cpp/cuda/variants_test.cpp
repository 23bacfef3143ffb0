#include <algorithm>
#include <regex>
#include <set>

#include "cuda/machine.h"
#include "cuda/model_kernels.h"
#include "cuda/schedule.h"
#include "kernel/text.h"
#include "support/error.h"
#include "symbolic/translate.h"

namespace ferrite::cuda {
namespace {

constexpr std::string_view kAddRow = R"(
  kernel buffers [bf16, bf16, out bf16] sizes 2 arguments [] outer [s0, s1] inner [] {
    %0: bf16 = load b0[s1*i0 + i1]
    %1: f32 = cast %0
    %2: bf16 = load b1[i1]
    %3: f32 = cast %2
    %4: f32 = add %1, %3
    %5: bf16 = cast %4
    store b2[s1*i0 + i1], %5
  })";

constexpr std::string_view kCentreRows = R"(
  kernel buffers [bf16, out bf16] sizes 2 arguments [] outer [s0] inner [s1] {
    %0: bf16 = load b0[s1*i0 + i1]
    %1: f32 = cast %0
    %2: f32 = reduce max %1
    %3: f32 = sub %1, %2
    %4: bf16 = cast %3
    store b1[s1*i0 + i1], %4
  })";

std::string recipe_for(std::string_view text, const std::vector<int64_t>& sizes = {}) {
  const auto holds = [&](const Expr& condition) {
    return evaluate(condition, [&](const Atom& size) { return sizes.at(size.id); }) >= 0;
  };
  for (const KernelVariant& variant : h100_backend()->schedule(parse_kernel(text))) {
    if (std::ranges::all_of(variant.conditions, holds)) return variant.recipe;
  }
  fail("no variant serves the sizes");
}

Schedule schedule_for(std::string_view text, const std::vector<int64_t>& sizes = {}) {
  return parse_recipe(recipe_for(text, sizes)).schedule;
}

int64_t held_elements(const Schedule& schedule) {
  return int64_t{schedule.cluster} * schedule.across * schedule.units * schedule.width;
}

using Names = std::set<std::string>;

/// The kinds of access in the code, such as `load16`.
Names accesses_of(std::string_view text, const std::vector<int64_t>& sizes = {}) {
  const std::string source = h100_backend()->listing(recipe_for(text, sizes)).text;
  const std::regex access("(load|store)[0-9]+(_shifted)?|copy_out");
  return {std::sregex_token_iterator(source.begin(), source.end(), access), {}};
}

TEST(Variants, TheLastServesEveryLaunch) {
  for (const reference::Case& each : reference::corpus()) {
    const KernelVariant last = h100_backend()->schedule(parse_kernel(each.text)).back();
    EXPECT_TRUE(last.conditions.empty()) << each.name;
    EXPECT_EQ(last.alignment, 1) << each.name;
    EXPECT_TRUE(parse_recipe(last.recipe).schedule.long_index) << each.name;
  }
}

TEST(Variants, IndicesAreShortOnlyWhereOffsetsFit) {
  const auto is_long = [](std::string_view text, const std::vector<int64_t>& sizes) {
    return parse_recipe(recipe_for(text, sizes)).schedule.long_index;
  };
  EXPECT_FALSE(is_long(kAddRow, {32768, 32768}));
  EXPECT_TRUE(is_long(kAddRow, {65536, 32768}));
  constexpr std::string_view kStrided = R"(
    kernel buffers [f32, out f32] sizes 1 arguments [] outer [4] inner [] {
      %0: f32 = load b0[n0*i0]
      store b1[i0], %0
    })";
  EXPECT_FALSE(is_long(kStrided, {1000}));
  EXPECT_TRUE(is_long(kStrided, {int64_t{1} << 30}));
  EXPECT_TRUE(is_long(kStrided, {-(int64_t{1} << 30)}));
}

TEST(Variants, AMinimumOfSizesIsNoGreaterThanEither) {
  constexpr std::string_view kClamped = R"(
    kernel buffers [out f32] sizes 1 arguments [] outer [s0, min(s0, 4)] inner [] {
      %0: f32 = constant 1.0
      store b0[i0*min(s0, 4) + i1], %0
    })";
  EXPECT_FALSE(schedule_for(kClamped, {1 << 24}).long_index);
  EXPECT_TRUE(schedule_for(kClamped, {1 << 30}).long_index);
}

TEST(Variants, GpusBeforeAmpereAreRefused) {
  EXPECT_THROW(make_cuda_backend({.major = 7, .minor = 5, .multiprocessors = 40}), Error);
}

TEST(Accesses, AreAllWideInModelKernels) {
  using namespace models;
  for (const reference::Case& each :
       {bias_gelu(16384, 3072), batch_norm_relu(200704, 256), max_pool(448, 64), add_transposed(12000, 12000),
        transpose(64, 3136, 256), softmax(512, 131072), rms_norm(1, 2048), column_sums(64, 128, 768)}) {
    EXPECT_EQ(accesses_of(each.text), (Names{"load16", "store16"})) << each.name;
  }
}

TEST(Accesses, ToGatheredRowsAreWide) {
  EXPECT_EQ(accesses_of(models::embedding(8192, 768).text), (Names{"load8", "load16", "store16"}));
}

TEST(Accesses, AreWideWhereSymbolicSizesAllow) {
  EXPECT_EQ(accesses_of(kAddRow, {100, 768}), (Names{"load16", "store16"}));
  EXPECT_EQ(accesses_of(kAddRow, {100, 77}), (Names{"load2", "load16", "store2", "store16"}));
}

TEST(Accesses, AreWideInsideLongRowsOfOddLength) {
  EXPECT_EQ(accesses_of(models::softmax(8192, 50257).text), (Names{"load2", "load16", "store2", "store16"}));
}

TEST(Accesses, ToTheWeightsOfSuchRowsAreWideToo) {
  EXPECT_TRUE(accesses_of(models::layer_norm(8192, 1001).text).contains("load16_shifted"));
}

TEST(Accesses, ThatWouldSplitSectorsAreStaged) {
  EXPECT_EQ(accesses_of(models::softmax(1 << 20, 50).text), (Names{"load4", "copy_out"}));
}

TEST(Schedules, ReadARowOnceWhereItFitsInRegisters) {
  EXPECT_FALSE(schedule_for(models::layer_norm_backward(1024, 8192).text).looped);
  EXPECT_FALSE(schedule_for(models::layer_norm_backward(1024, 65536).text).looped);
  EXPECT_TRUE(schedule_for(models::layer_norm_backward(1024, 1 << 20).text).looped);
}

TEST(Schedules, SpreadARowOverAClusterFromHopperOn) {
  const Kernel kernel = parse_kernel(models::softmax(2048, 131072).text);
  const Schedule hopper = parse_recipe(backend_for(9)->schedule(kernel).front().recipe).schedule;
  EXPECT_TRUE(hopper.cluster > 1 && hopper.packed && !hopper.looped) << to_string(hopper);
  for (const KernelVariant& variant : backend_for(8)->schedule(kernel)) {
    const Schedule ampere = parse_recipe(variant.recipe).schedule;
    EXPECT_TRUE(ampere.cluster == 1 && ampere.looped) << to_string(ampere);
  }
}

TEST(Schedules, LoopOnceForBothStatisticsOfARow) {
  const auto loops = [](const reference::Case& each) {
    const std::unique_ptr<Backend> backend = h100_backend();
    const std::string source = backend->listing(backend->schedule(parse_kernel(each.text)).back().recipe).text;
    const std::regex loop("for .idx step");
    return std::distance(std::sregex_iterator(source.begin(), source.end(), loop), {});
  };
  EXPECT_EQ(loops(models::softmax(256, 1 << 20)), 2);
  EXPECT_EQ(loops(models::layer_norm(256, 1 << 20)), 2);
  for (const reference::Case& each : reference::dependent_sum_cases()) {
    EXPECT_EQ(loops(each), each.name == "exponentials_around_the_maximum" ? 2 : 1) << each.name;
  }
}

TEST(Schedules, GiveAThreadSeveralRowsOnlyIfTheyAreShortAndMany) {
  EXPECT_GT(schedule_for(models::softmax(1 << 22, 3).text).rows, 1);
  EXPECT_EQ(schedule_for(models::softmax(1 << 10, 3).text).rows, 1);
  EXPECT_EQ(schedule_for(models::softmax(1 << 20, 1024).text).rows, 1);
}

TEST(Variants, NoneMasksOffMostOfItsTile) {
  for (int64_t length = 3; length <= 262144; length += 1 + (length / 3)) {
    const Schedule schedule = schedule_for(kCentreRows, {4096, length});
    EXPECT_FALSE(schedule.looped) << length;
    EXPECT_LE(held_elements(schedule), 2 * length) << length << ": " << to_string(schedule);
  }
}

TEST(Variants, ForColumnsAreTheNearestInLengthAndNumber) {
  constexpr std::string_view kColumnSums = R"(
    kernel buffers [f32, out f32] sizes 2 arguments [] outer [s0] inner [s1] {
      %0: f32 = load b0[s0*i1 + i0]
      %1: f32 = reduce add %0
      store b1[i0], %1
    })";
  EXPECT_GT(schedule_for(kColumnSums, {4, 5000}).down(), schedule_for(kColumnSums, {4, 10}).down());
  EXPECT_GT(schedule_for(kColumnSums, {4, 5000}).down(), schedule_for(kColumnSums, {1 << 20, 5000}).down());
  EXPECT_EQ(recipe_for(kColumnSums, {20, 33}), recipe_for(kColumnSums, {256, 512}));
}

TEST(Variants, FewLongRowsAreSpreadWiderThanMany) {
  EXPECT_GT(schedule_for(kCentreRows, {8, 32768}).cluster, schedule_for(kCentreRows, {8192, 32768}).cluster);
  EXPECT_EQ(recipe_for(kCentreRows, {8, 512}), recipe_for(kCentreRows, {8192, 512}));
}

}  // namespace
}  // namespace ferrite::cuda

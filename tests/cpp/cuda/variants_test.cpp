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

std::string recipe_for(std::string_view text, const std::vector<int64_t>& sizes = {}) {
  const auto holds = [&](const Expr& condition) {
    return evaluate(condition, [&](const Atom& size) { return sizes.at(size.id); }) >= 0;
  };
  for (const KernelVariant& variant : h100_backend()->schedule(parse_kernel(text))) {
    if (std::ranges::all_of(variant.conditions, holds)) return variant.recipe;
  }
  fail("no variant serves the sizes");
}

using Names = std::set<std::string>;

/// The kinds of access in the code, such as `load16`.
Names accesses_of(std::string_view text, const std::vector<int64_t>& sizes = {}) {
  const std::string source = h100_backend()->listing(recipe_for(text, sizes)).text;
  const std::regex access("(load|store)[0-9]+|copy_out");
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

TEST(Accesses, ThatWouldSplitSectorsAreStaged) {
  EXPECT_EQ(accesses_of(models::softmax(1 << 20, 50).text), (Names{"load4", "copy_out"}));
}

TEST(Schedules, ReadARowOnceWhereItFitsInRegisters) {
  EXPECT_FALSE(parse_recipe(recipe_for(models::layer_norm_backward(1024, 8192).text)).schedule.looped);
  EXPECT_TRUE(parse_recipe(recipe_for(models::layer_norm_backward(1024, 65536).text)).schedule.looped);
}

}  // namespace
}  // namespace ferrite::cuda

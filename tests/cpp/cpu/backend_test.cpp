#include <gtest/gtest.h>

#include <array>

#include "cpu/code_generator.h"
#include "cpu/harness.h"
#include "cpu/link.h"
#include "cpu/notation.h"
#include "kernel/text.h"
#include "support/parallel.h"

namespace ferrite::cpu {
namespace {

const Backend& host_backend() { return backend_for(host_instruction_sets().back()); }

std::string recipe_for(const Backend& backend, const std::string& text) {
  return backend.schedule(parse_kernel(text)).back().recipe;
}

template <class Action>
std::string error_from(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

constexpr const char* kLookup = R"(
  kernel buffers [i64, f32, out f32] sizes 1 arguments [] outer [4] inner [] {
    %0: i64 = load b0[i0]
    %1: i64 = bind %0 as i1 < s0
    %2: f32 = load b1[i1]
    store b2[i0], %2
  })";

std::string error_from_lookup(std::array<int64_t, 4> indices, int64_t limit) {
  std::vector<float> table(limit);
  std::array<float, 4> found{};
  std::array arguments{reinterpret_cast<int64_t>(indices.data()), reinterpret_cast<int64_t>(table.data()),
                       reinterpret_cast<int64_t>(found.data()), limit};
  return error_from(
      [&] { Compiled(kLookup, host_backend()).code->launch({.arguments = arguments, .tasks = 1, .group = 1}); });
}

TEST(CpuBackend, IndexErrorGivesTheIndexAndTheLimit) {
  EXPECT_EQ(error_from_lookup({0, 9, 3, 1}, 10), "");
  EXPECT_EQ(error_from_lookup({0, 10, 3, 1}, 10), "index 10 is out of bounds for a dimension of size 10");
  EXPECT_EQ(error_from_lookup({0, 9, -2, 1}, 10), "index -2 is out of bounds for a dimension of size 10");
}

TEST(CpuBackend, EmptyTableIsNotRead) {
  EXPECT_EQ(error_from_lookup({0, 0, 0, 0}, 0), "index 0 is out of bounds for a dimension of size 0");
}

TEST(CpuBackend, ThreadsBuildTheSameCodeAsOneThread) {
  const std::vector<std::string> recipes = mapped(
      reference::reduction_cases(), [](const reference::Case& each) { return recipe_for(host_backend(), each.text); });
  std::vector<std::string> codes(recipes.size());
  const std::unique_ptr<Backend> fresh = make_cpu_backend(host_instruction_sets().back());
  run_in_parallel(recipes.size(), 8, [&](size_t at) { codes[at] = fresh->build(recipes[at]); });
  EXPECT_TRUE(codes == mapped(recipes, [](const std::string& recipe) { return host_backend().build(recipe); }));
}

TEST(CpuBackend, RecipeForAnotherInstructionSetIsRefused) {
  const std::string recipe = recipe_for(backend_for(InstructionSet::neon), kLookup);
  EXPECT_EQ(error_from([&] { return backend_for(InstructionSet::avx2).build(recipe); }), "the recipe is not for avx2");
}

TEST(CpuBackend, ListingIsAssembly) {
  const Backend& backend = backend_for(InstructionSet::avx2);
  EXPECT_NE(backend.listing(recipe_for(backend, kLookup)).text.find("retq"), std::string::npos);
}

TEST(CpuLoader, RefusesWhatIsNoKernel) {
  EXPECT_THROW(load_cpu_kernel(""), Error);
  EXPECT_THROW(load_cpu_kernel("some other file"), Error);
}

void store_floor(Builder& builder) {
  const Pointer address{builder.parameters().arguments.ir, DType::f32};
  builder.store(address, apply(ScalarOp::floor, builder.load(address)));
}

TEST(CodeGenerator, CallOfTheCLibraryIsAnError) {
  Processor without_rounding = processor_for(InstructionSet::avx2);
  without_rounding.features = "+sse2";
  const std::string object = CodeGenerator(without_rounding).generate(store_floor, Output::object);
  EXPECT_EQ(error_from([&] { return link(object); }), "the generated code refers to the external symbol floorf");
}

TEST(CodeGenerator, FatalErrorInLlvmIsThrownAndLaterBuildsWork) {
  Processor impossible = processor_for(InstructionSet::avx2);
  impossible.features = "-64bit";
  const std::string error = error_from([&] { return CodeGenerator(impossible).generate(store_floor, Output::object); });
  EXPECT_TRUE(error.starts_with("LLVM failed: ")) << error;
  EXPECT_EQ(error_from_lookup({0, 1, 2, 3}, 4), "");
}

}  // namespace
}  // namespace ferrite::cpu

#include "cuda/precision.h"

#include <bit>
#include <cmath>
#include <functional>
#include <map>

#include "cuda/machine.h"
#include "kernel/text.h"
#include "reference/value.h"
#include "support/format.h"
#include "support/ranges.h"

namespace ferrite::cuda {
namespace {

/// Whether %1 may be approximated in a kernel that goes on with `rest`.
bool may_approximate(const std::string& outputs, const std::string& inner, const std::string& rest) {
  const Kernel kernel = parse_kernel(format(R"(
    kernel buffers [f32, {}] sizes 0 arguments [] outer [8] inner [{}] {{
      %0: f32 = load b0[{}]
      %1: f32 = exp %0
      {}
    }})",
                                            outputs, inner, inner.empty() ? "i0" : "8*i0 + i1", rest));
  return find_approximable(kernel, find_dependences(kernel))[1];
}

TEST(Precision, HalfResultsAllowApproximations) {
  EXPECT_TRUE(may_approximate("out bf16", "", "%2: bf16 = cast %1  store b1[i0], %2"));
}

TEST(Precision, OneSingleResultForbidsThem) {
  EXPECT_FALSE(may_approximate("out bf16, out f32", "", "%2: bf16 = cast %1  store b1[i0], %2  store b2[i0], %1"));
}

TEST(Precision, WhatReachesAStepIsExact) {
  EXPECT_FALSE(
      may_approximate("out bf16", "", "%2: f32 = neg %1  %3: f32 = floor %2  %4: bf16 = cast %3  store b1[i0], %4"));
  EXPECT_FALSE(may_approximate("out bf16", "", "%2: bool = lt %0, %1  %3: bf16 = cast %2  store b1[i0], %3"));
}

TEST(Precision, StatisticsBesideAHalfResultAllowThem) {
  EXPECT_TRUE(
      may_approximate("out bf16, out f32", "8",
                      "%2: f32 = reduce add %1  %3: bf16 = cast %1  store b1[8*i0 + i1], %3  store b2[i0], %2"));
}

TEST(Precision, SingleStatisticsAloneForbidThem) {
  EXPECT_FALSE(may_approximate("out f32", "8", "%2: f32 = reduce add %1  store b1[i0], %2"));
}

using Approximations = OnEachMachine;

TEST_P(Approximations, AddASixteenthOfAUnitToTheRoundingAtMost) {
  const std::map<std::string, std::function<double(double)>> functions{
      {"exp %0", [](double x) { return std::exp(x); }}, {"tanh %0", [](double x) { return std::tanh(x); }},
      {"erf %0", [](double x) { return std::erf(x); }}, {"sqrt %0", [](double x) { return std::sqrt(x); }},
      {"div %1, %0", [](double x) { return 3 / x; }},
  };
  // Every sign and exponent, so zeros, denormals, infinities and NaN too, with nine bits of significand.
  std::vector<float> inputs(size_t{1} << 18U);
  for (uint32_t at = 0; at < inputs.size(); ++at) inputs[at] = std::bit_cast<float>(at << 14U);
  std::vector<uint16_t> outputs(inputs.size());

  for (const DType dtype : {DType::bf16, DType::f16}) {
    for (const auto& [operation, function] : functions) {
      const KernelVariant variant = h100_backend()
                                        ->schedule(parse_kernel(format(R"(
        kernel buffers [f32, out {0}] sizes 0 arguments [] outer [{1}] inner [] {{
          %0: f32 = load b0[i0]
          %1: f32 = constant 3.0
          %2: f32 = {2}
          %3: {0} = cast %2
          store b1[i0], %3
        }})",
                                                                       dtype, inputs.size(), operation)))
                                        .front();
      ASSERT_NE(h100_backend()->listing(variant.recipe).text.find("fast_"), std::string::npos);
      machine().build({variant.recipe});
      machine().run(
          {.recipe = variant.recipe,
           .tasks = variant.tasks.constant(),
           .group = variant.group.constant(),
           .arguments = {reinterpret_cast<int64_t>(inputs.data()), reinterpret_cast<int64_t>(outputs.data())},
           .memory = {std::as_writable_bytes(std::span(inputs)), std::as_writable_bytes(std::span(outputs))}});
      for (size_t at = 0; at < inputs.size(); ++at) {
        const double exact = function(inputs[at]);
        const reference::Value actual = reference::read_value(reinterpret_cast<std::byte*>(&outputs[at]), dtype);
        if (reference::agrees(actual, reference::make_real(exact, dtype), dtype)) continue;
        ASSERT_NE(exact, 0) << operation << " loses the sign of zero at " << inputs[at];
        ASSERT_LE(std::abs(actual.real - exact), (0.5 + 0.0625) * reference::unit_in_last_place(exact, dtype))
            << operation << " of " << inputs[at] << " as " << to_string(dtype);
      }
    }
  }
}

INSTANTIATE_ON_EACH_MACHINE(Approximations);

}  // namespace
}  // namespace ferrite::cuda

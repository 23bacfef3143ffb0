#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>

#include "cpu/harness.h"
#include "symbolic/translate.h"

namespace ferrite::cpu {
namespace {

struct Function {
  const char* name;
  double (*exact)(double);
  double bound;  // as vector_math.h states it
};

std::ostream& operator<<(std::ostream& out, const Function& function) { return out << function.name; }

std::vector<float> run_on(const Compiled& compiled, const std::vector<float>& inputs) {
  std::vector<float> outputs(inputs.size());
  std::array arguments{reinterpret_cast<int64_t>(inputs.data()), reinterpret_cast<int64_t>(outputs.data()),
                       std::ssize(inputs)};
  const int64_t tasks = evaluate(compiled.variant.tasks, [&](const Atom&) { return std::ssize(inputs); });
  compiled.code->launch({.arguments = arguments, .tasks = tasks, .group = tasks});
  return outputs;
}

Compiled compile(const char* function, InstructionSet set) {
  return {format(R"(kernel buffers [f32, out f32] sizes 1 arguments [] outer [s0] inner [] {{
                      %0: f32 = load b0[i0]
                      %1: f32 = {} %0
                      store b1[i0], %1
                    }})",
                 function),
          backend_for(set)};
}

double error_in_ulps(float actual, double exact) {
  const auto rounded = static_cast<float>(exact);
  if (std::isnan(exact) || std::isnan(actual)) return std::isnan(exact) && std::isnan(actual) ? 0 : HUGE_VAL;
  if (std::signbit(actual) != std::signbit(rounded)) return HUGE_VAL;
  if (std::isinf(rounded) || exact == 0) return actual == rounded ? 0 : HUGE_VAL;
  return std::abs(actual - exact) / reference::unit_in_last_place(exact, DType::f32);
}

using VectorMath = testing::TestWithParam<Function>;

TEST_P(VectorMath, StaysWithinItsBoundOverAllMagnitudes) {
  constexpr uint64_t kOddStep = 1021;
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  std::vector<float> inputs{0.0F, -0.0F, 1.0F, kInfinity, -kInfinity, 88.72283F, 88.72284F, -103.972F, -103.973F};
  for (uint64_t bits = 1; bits >> 32U == 0; bits += kOddStep)
    inputs.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  for (const InstructionSet set : host_instruction_sets()) {
    const std::vector<float> outputs = run_on(compile(GetParam().name, set), inputs);
    for (size_t i = 0; i < inputs.size(); ++i) {
      ASSERT_LE(error_in_ulps(outputs[i], GetParam().exact(inputs[i])), GetParam().bound) << "at " << inputs[i];
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, VectorMath,
                         testing::Values(Function{"exp", [](double x) { return std::exp(x); }, 1.0},
                                         Function{"log", [](double x) { return std::log(x); }, 0.9},
                                         Function{"tanh", [](double x) { return std::tanh(x); }, 2.6},
                                         Function{"erf", [](double x) { return std::erf(x); }, 1.9},
                                         Function{"sin", [](double x) { return std::sin(x); }, 1.6},
                                         Function{"cos", [](double x) { return std::cos(x); }, 1.6}),
                         [](const auto& info) { return info.param.name; });

TEST(VectorMathLimits, AreReachedExactly) {
  for (const InstructionSet set : host_instruction_sets()) {
    EXPECT_EQ(run_on(compile("exp", set), {0.0F, -1e9F}), (std::vector{1.0F, 0.0F}));
    EXPECT_EQ(run_on(compile("cos", set), {0.0F}), (std::vector{1.0F}));
    EXPECT_EQ(run_on(compile("tanh", set), {10.0F, -1e30F}), (std::vector{1.0F, -1.0F}));
    EXPECT_EQ(run_on(compile("erf", set), {4.0F, -1e30F}), (std::vector{1.0F, -1.0F}));
  }
}

}  // namespace
}  // namespace ferrite::cpu

#include <numbers>

#include "lowering/table.h"

namespace ferrite {
namespace {

constexpr double kSqrtHalf = std::numbers::sqrt2 / 2;
constexpr double kSqrtTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kGeluCubic = 0.044715;

Tensor input(const Call& call, int k) {
  only_if(is_float(call.result().dtype));
  return call.promoted(k);
}

/// Lowers an operator whose first arguments are floating-point tensors.
template <class Formula>
auto of_one(Formula formula) {
  return [=](const Call& call) { return formula(input(call, 0)); };
}

template <class Formula>
auto of_two(Formula formula) {
  return [=](const Call& call) {
    const Tensor first = input(call, 0);
    return formula(first, input(call, 1));
  };
}

Tensor sigmoid(const Tensor& x) { return recip(1 + exp(-x)); }

Tensor normal_cdf(const Tensor& x) { return fma(erf(x * kSqrtHalf), 0.5, 0.5); }

Tensor gelu_tanh(const Tensor& x) { return tanh(x * fma(square(x), kSqrtTwoOverPi * kGeluCubic, kSqrtTwoOverPi)); }

Tensor gelu(const Call& call) {
  const Tensor x = input(call, 0);
  return x * (call.text(1) == "tanh" ? fma(gelu_tanh(x), 0.5, 0.5) : normal_cdf(x));
}

Tensor gelu_backward(const Call& call) {
  const Tensor gradient = input(call, 0);
  const Tensor x = input(call, 1);
  if (call.text(2) != "tanh") {
    const Tensor density = exp(square(x) * -0.5) * (kSqrtTwoOverPi / 2);
    return gradient * fma(x, density, normal_cdf(x));
  }
  const Tensor t = gelu_tanh(x);
  const Tensor half_slope = fma(square(x), 1.5 * kSqrtTwoOverPi * kGeluCubic, kSqrtTwoOverPi / 2);
  const Tensor damped = x * fma(-t, t, 1);
  return gradient * fma(damped, half_slope, fma(t, 0.5, 0.5));
}

Tensor silu_backward(const Tensor& gradient, const Tensor& x) {
  const Tensor s = sigmoid(x);
  const Tensor scaled = gradient * s;
  return scaled * fma(x, 1 - s, 1);
}

}  // namespace

void add_activations(Table& table) {
  table.formula("relu", [](const Call& call) {
    only_if(call.result().dtype != DType::boolean);
    const Tensor x = call.promoted(0);
    return where(less(x, 0), 0, x);
  });
  table.formula("threshold_backward", [](const Call& call) {
    const Tensor x = input(call, 1);
    const Tensor inactive = at_most(x, call.promoted(2));
    return where(inactive, 0, call.as(0, call.result().dtype));
  });
  table.formula("leaky_relu", [](const Call& call) {
    const Tensor x = input(call, 0);
    const Tensor leaked = x * call.promoted(1);
    return where(less(0, x), x, leaked);
  });
  table.formula("sigmoid", of_one(sigmoid));
  table.formula("sigmoid_backward",
                of_two([](const Tensor& gradient, const Tensor& y) { return gradient * (1 - y) * y; }));
  table.formula("tanh_backward",
                of_two([](const Tensor& gradient, const Tensor& y) { return gradient * fma(-y, y, 1); }));
  table.formula("silu", of_one([](const Tensor& x) { return x * sigmoid(x); }));
  table.formula("silu_backward", of_two(silu_backward));
  table.formula("gelu", gelu);
  table.formula("gelu_backward", gelu_backward);
}

}  // namespace ferrite

#include <numbers>

#include "lowering/table.h"

namespace ferrite {
namespace {

constexpr double kSqrtHalf = std::numbers::sqrt2 / 2;
constexpr double kSqrtTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kGeluCubic = 0.044715;

/// Lowers an operator whose first arguments are floating-point tensors.
template <class Formula>
auto of_one(Formula formula) {
  return [=](const Call& call) { return formula(call.floating(0)); };
}

template <class Formula>
auto of_two(Formula formula) {
  return [=](const Call& call) {
    const Tensor first = call.floating(0);
    return formula(first, call.floating(1));
  };
}

Tensor normal_cdf(const Tensor& x) { return fma(erf(x * kSqrtHalf), 0.5, 0.5); }

Tensor gelu_tanh(const Tensor& x) { return tanh(x * fma(square(x), kSqrtTwoOverPi * kGeluCubic, kSqrtTwoOverPi)); }

Tensor gelu(const Call& call) {
  const Tensor x = call.floating(0);
  return x * (call.text(1) == "tanh" ? fma(gelu_tanh(x), 0.5, 0.5) : normal_cdf(x));
}

Tensor gelu_backward(const Call& call) {
  const Tensor gradient = call.floating(0);
  const Tensor x = call.floating(1);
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

Tensor mish_backward(const Tensor& gradient, const Tensor& x) {
  const Tensor t = tanh(log1p(exp(x)));
  const Tensor slope = x * sigmoid(x);
  return gradient * fma(slope, fma(-t, t, 1), t);
}

Tensor hard_sigmoid(const Tensor& x) { return clamp(x + 3, 0, 6) / 6; }

Tensor is_between(const Tensor& x, const Operand& lowest, const Operand& highest) {
  const Tensor is_above = less(lowest, x);
  return is_above & less(x, highest);
}

Tensor hard_swish_backward(const Tensor& gradient, const Tensor& x) {
  const Tensor rising = gradient * (x / 3 + 0.5);
  const Tensor upper = where(less(x, 3), rising, gradient);
  return where(at_most(x, -3), 0, upper);
}

Tensor elu(const Tensor& x, double alpha, double scale, double input_scale) {
  const Tensor negative = expm1(x * input_scale) * (alpha * scale);
  const Tensor positive = x * scale;
  return where(less(0, x), positive, negative);
}

Tensor elu_backward(const Call& call) {
  const Tensor gradient = call.floating(0);
  const Tensor x = call.floating(5);
  const double depth = call.real(1) * call.real(2);
  const bool is_result = call.flag(4);
  only_if(!is_result || call.real(1) >= 0);
  const Tensor slope = (is_result ? x + depth : exp(x * call.real(3)) * depth) * call.real(3);
  return gradient * where(at_most(x, 0), slope, call.real(2));
}

Tensor softplus(const Call& call) {
  const Tensor x = call.floating(0);
  const Tensor scaled = x * call.real(1);
  const Tensor curve = log1p(exp(scaled)) / call.real(1);
  // For large arguments the curve is x, and exp would overflow on the way there.
  return where(less(call.real(2), scaled), x, curve);
}

Tensor softplus_backward(const Call& call) {
  const Tensor gradient = call.floating(0);
  const Tensor scaled = call.floating(1) * call.real(2);
  const Tensor damped = gradient * sigmoid(scaled);
  return where(less(call.real(3), scaled), gradient, damped);
}

Results log_sigmoid(const Call& call) {
  const Tensor x = call.floating(0);
  const Tensor decay = exp(-abs(x));
  const Tensor rest = log1p(decay);
  return {minimum(x, 0) - rest, decay};
}

/// Argument `k`, but zero where argument `x` is no further from zero than the argument after it.
Tensor unless_small(const Call& call, int k, int x) {
  const Tensor value = call.floating(k);
  const Tensor magnitude = abs(call.floating(x));
  return where(at_most(magnitude, call.rounded(x + 1)), 0, value);
}

Tensor soft_shrink(const Call& call) {
  only_if(call.real(1) >= 0 && call.real(1) <= largest_float(DType::f16));
  const Tensor x = call.floating(0);
  const Tensor limit = call.rounded(1);
  return x - clamp(x, -limit, limit);
}

Tensor leak(const Tensor& x, const Tensor& value, const Tensor& slope) {
  const Tensor leaked = value * slope;
  return where(less(0, x), value, leaked);
}

Results prelu_backward(const Call& call) {
  const Tensor gradient = call.floating(0);
  const Tensor x = call.floating(1);
  const Tensor of_weight = x * gradient;
  return {leak(x, gradient, call.floating(2)), where(less(0, x), 0, of_weight)};
}

/// The two halves of the input of a gated linear unit, with the second through its sigmoid.
struct Gated {
  Gated(const Call& call, int k, const Shape& half)
      : dimension(call.dimension(k + 1, call.type(k).rank())),
        value(narrow(call.floating(k), dimension, 0, half[dimension])),
        gate(sigmoid(narrow(call.floating(k), dimension, half[dimension], half[dimension]))) {}

  int dimension;
  Tensor value;
  Tensor gate;
};

Tensor glu_backward(const Call& call) {
  const Gated x(call, 1, call.type(0).sizes);
  const Tensor of_value = call.floating(0) * x.gate;
  const Tensor of_gate = (1 - x.gate) * of_value * x.value;
  return place(of_gate, x.dimension, of_gate.size(x.dimension), 1, place(of_value, x.dimension, 0, 1, call.zeros()));
}

void add_piecewise(Table& table) {
  table.formula("relu", [](const Call& call) {
    const Tensor x = call.numeric(0);
    return where(less(x, 0), 0, x);
  });
  table.formula("threshold_backward", [](const Call& call) {
    const Tensor x = call.floating(1);
    const Tensor inactive = at_most(x, call.promoted(2));
    return where(inactive, 0, call.as(0, call.result().dtype));
  });
  table.formula("threshold", [](const Call& call) {
    const Tensor x = call.floating(0);
    const Tensor inactive = at_most(x, call.promoted(1));
    return where(inactive, call.promoted(2), x);
  });
  table.formula("leaky_relu _prelu_kernel", [](const Call& call) {
    const Tensor x = call.floating(0);
    return leak(x, x, call.promoted(1));
  });
  table.formula("leaky_relu_backward", [](const Call& call) {
    only_if(!call.flag(3) || call.real(2) >= 0);
    const Tensor gradient = call.floating(0);
    const Tensor x = call.floating(1);
    return leak(x, gradient, call.promoted(2));
  });
  table.formulas("_prelu_kernel_backward", prelu_backward);
  table.formula("hardtanh", [](const Call& call) { return clamp(call.floating(0), call.real(1), call.real(2)); });
  table.formula("hardtanh_backward", [](const Call& call) {
    const Tensor gradient = call.floating(0);
    return where(is_between(call.floating(1), call.real(2), call.real(3)), gradient, 0);
  });
  table.formula("hardsigmoid", of_one(hard_sigmoid));
  table.formula("hardsigmoid_backward", of_two([](const Tensor& gradient, const Tensor& x) {
                  const Tensor inside = is_between(x, -3, 3);
                  return where(inside, gradient / 6, 0);
                }));
  table.formula("hardswish", of_one([](const Tensor& x) { return x * clamp(x + 3, 0, 6) / 6; }));
  table.formula("hardswish_backward", of_two(hard_swish_backward));
  table.formula("hardshrink", [](const Call& call) { return unless_small(call, 0, 0); });
  table.formula("softshrink", soft_shrink);
  table.formula("hardshrink_backward softshrink_backward", [](const Call& call) { return unless_small(call, 0, 1); });
}

}  // namespace

void add_activations(Table& table) {
  add_piecewise(table);
  table.formula("elu",
                [](const Call& call) { return elu(call.floating(0), call.real(1), call.real(2), call.real(3)); });
  table.formula("celu", [](const Call& call) {
    only_if(call.real(1) != 0);
    return elu(call.floating(0), call.real(1), 1, 1 / call.real(1));
  });
  table.formula("elu_backward", elu_backward);
  table.formula("softplus", softplus);
  table.formula("softplus_backward", softplus_backward);
  table.formula("mish", of_one([](const Tensor& x) { return x * tanh(log1p(exp(x))); }));
  table.formula("mish_backward", of_two(mish_backward));
  table.formulas("log_sigmoid_forward", log_sigmoid);
  table.formula("log_sigmoid_backward",
                of_two([](const Tensor& gradient, const Tensor& x) { return gradient * sigmoid(-x); }));
  table.formula("glu", [](const Call& call) {
    const Gated x(call, 0, call.result().sizes);
    return x.value * x.gate;
  });
  table.formula("glu_backward", glu_backward);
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

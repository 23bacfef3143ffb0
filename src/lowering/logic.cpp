

#include "lowering/table.h"
#include "support/format.h"

namespace ferrite {
namespace {

/// The dtype in which arguments 0 and 1 are compared.
DType comparison_dtype(const Call& call) {
  const Type& a = call.type(0);
  if (!call.is_tensor(1)) {
    if (is_float(a.dtype) || call.number(1).get<bool>() != nullptr) return a.dtype;
    if (call.number(1).get<double>() != nullptr) return call.options().default_float;
    return a.dtype == DType::boolean ? DType::i64 : a.dtype;
  }
  const Type& b = call.type(1);
  if (a.dtype == b.dtype || b.dtype == DType::boolean) return a.dtype;
  if (a.dtype == DType::boolean) return b.dtype;
  if (is_float(a.dtype) != is_float(b.dtype)) return is_float(a.dtype) ? a.dtype : b.dtype;
  if ((a.rank() == 0) != (b.rank() == 0)) return a.rank() == 0 ? b.dtype : a.dtype;
  if (holds_exactly(a.dtype, b.dtype)) return a.dtype;
  if (holds_exactly(b.dtype, a.dtype)) return b.dtype;
  return is_float(a.dtype) ? DType::f32 : DType::i64;
}

auto comparison(ScalarOp function, bool swapped = false) {
  return [=](const Call& call) {
    const DType dtype = comparison_dtype(call);
    const Tensor a = widened(call.as(0, dtype));
    const Tensor b = widened(call.as(1, dtype));
    return swapped ? map(function, {b, a}) : map(function, {a, b});
  };
}

/// A shift by a negative amount, or by all bits or more, shifts everything out.
auto shift(ScalarOp function) {
  return [=](const Call& call) {
    only_if(is_integer(call.result().dtype));
    const Tensor x = call.promoted(0);
    const Tensor amount = call.promoted(1);
    const int highest = (8 * byte_size(x.dtype())) - 1;
    const Tensor fits = at_most(cast(amount, unsigned_type(x.dtype())), highest);
    const bool keeps_sign = function == ScalarOp::shift_right && !is_unsigned(x.dtype());
    return keeps_sign ? x >> where(fits, amount, highest) : where(fits, map(function, {x, amount}), 0);
  };
}

/// A test that no integer passes.
template <class Test>
auto of_floats(Test test) {
  return [=](const Call& call) { return is_float(call.type(0).dtype) ? test(call.float_tensor(0)) : call.zeros(); };
}

Tensor sign_bit(const Call& call) {
  const Tensor x = call.tensor(0);
  return less(is_float(x.dtype()) ? bitcast(x, signed_type(x.dtype())) : x, 0);
}

void add_comparisons(Table& table) {
  const auto add = [&](const char* name, ScalarOp function, bool swapped = false) {
    table.formula(format("{0}.Tensor {0}.Scalar prims::{0}", name), comparison(function, swapped));
  };
  add("eq", ScalarOp::eq);
  add("ne", ScalarOp::ne);
  add("lt", ScalarOp::lt);
  add("le", ScalarOp::le);
  add("gt", ScalarOp::lt, true);
  add("ge", ScalarOp::le, true);
  table.formula("isnan", of_floats(is_nan));
  table.formula("isinf", of_floats(is_infinite));
  table.formula("isposinf", of_floats([](const Tensor& x) { return equal(x, kInfinity); }));
  table.formula("isneginf", of_floats([](const Tensor& x) { return equal(x, -kInfinity); }));
  table.formula("prims::isfinite", [](const Call& call) { return less(abs(call.float_tensor(0)), kInfinity); });
  table.formula("signbit prims::signbit", sign_bit);
}

void add_bit_operations(Table& table) {
  for (ScalarOp function : {ScalarOp::bit_and, ScalarOp::bit_or, ScalarOp::bit_xor}) {
    table.formula(
        format("bitwise_{0}.Tensor bitwise_{0}.Scalar bitwise_{0}.Scalar_Tensor prims::bitwise_{0}", function),
        [=](const Call& call) { return map(function, {call.promoted(0), call.promoted(1)}); });
    table.formula(format("logical_{}", function), [=](const Call& call) {
      return map(function, {call.as(0, DType::boolean), call.as(1, DType::boolean)});
    });
  }
  table.formula("bitwise_not prims::bitwise_not", [](const Call& call) { return ~call.tensor(0); });
  table.formula("logical_not", [](const Call& call) { return ~call.as(0, DType::boolean); });
  const auto shifts = [](const char* side) {
    return format(
        "bitwise_{0}_shift.Tensor bitwise_{0}_shift.Tensor_Scalar bitwise_{0}_shift.Scalar_Tensor "
        "__{1}shift__.Tensor __{1}shift__.Scalar",
        side, std::string(side, 1));
  };
  table.formula(shifts("left") + " prims::shift_left", shift(ScalarOp::shift_left));
  table.formula(shifts("right") + " prims::shift_right_arithmetic", shift(ScalarOp::shift_right));
}

}  // namespace

void add_logic(Table& table) {
  add_comparisons(table);
  add_bit_operations(table);
  table.formula("where.self prims::where", [](const Call& call) {
    const DType dtype = call.result().dtype;
    return map(ScalarOp::select, {call.as(0, DType::boolean), call.as(1, dtype), call.as(2, dtype)});
  });
  table.formula("masked_fill.Scalar masked_fill.Tensor", [](const Call& call) {
    return map(ScalarOp::select, {call.as(1, DType::boolean), call.filler(2), call.tensor(0)});
  });
}

}  // namespace ferrite

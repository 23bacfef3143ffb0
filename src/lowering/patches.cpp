#include "lowering/parts.h"
#include "lowering/selection.h"
#include "lowering/table.h"

namespace ferrite {
namespace {

/// Lowers (whole, part, what describes the part).
template <class Describe>
auto replacing(Describe describe) {
  return [=](const Call& call) {
    const auto where = describe(call, call.result().sizes, 2);
    const Tensor part = call.tensor(1);
    if (!call.may_overwrite()) return where.placed(part, call.tensor(0));
    write(call, call.memory(0), {part.sizes(), where.coordinates(part.sizes())}, part);
    return call.memory(0);
  };
}

/// Lowers (part, ...), with zeros around the part.
template <class Describe>
auto embedding(Describe describe, int first) {
  return
      [=](const Call& call) { return describe(call, call.result().sizes, first).placed(call.tensor(0), call.zeros()); };
}

void copy_into(const Call& call) {
  const Type& type = call.type(0);
  only_if(has_distinct_elements(type));
  write(call, call.memory(0), {type.sizes, identity_index(type.sizes)}, call.as(1, type.dtype));
  call.environment().define(call.node().result(), call.memory(0));
  call.environment().note_alias(call.node().result(), call.aten_value(call.argument(0)));
}

void skip_copy(const Call& call) {
  const Value original = call.node().operands.back();
  call.environment().define(call.node().result(), call.environment().memory(original));
  call.environment().note_alias(call.node().result(), original);
}

}  // namespace

void add_patches(Table& table) {
  table.formula("slice_scatter", replacing(Slice::of_range), Table::Kind::patch);
  table.formula("select_scatter", replacing(Slice::of_index), Table::Kind::patch);
  table.formula("diagonal_scatter", replacing(Diagonal::of), Table::Kind::patch);
  table.formula("slice_backward", embedding(Slice::of_range, 2));
  table.formula("select_backward", embedding(Slice::of_index, 2));
  table.formula("diagonal_backward", embedding(Diagonal::of, 2));
  table.formula("diag_embed", embedding(Diagonal::of, 1));
  table.add("copy_", {copy_into});
  table.add("python:copy_to_change", {skip_copy, Table::Kind::copy});
}

}  // namespace ferrite

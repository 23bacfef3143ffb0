#include "lowering/environment.h"

#include "graph/symbols.h"

namespace ferrite {

Environment::Environment(const Graph& aten, bool is_training)
    : aten_(&aten),
      is_training_(is_training),
      entries_(aten.types.size()),
      versions_(aten.types.size()),
      next_symbol_(first_free_symbol(aten)) {}

Tensor Environment::pure(Value value) {
  Entry& entry = entries_[value];
  if (!entry.pure || entry.version != versions_[entry.base]) {
    entry.pure = load(memory(value)).value();
    entry.version = versions_[entry.base];
  }
  return {builder_, *entry.pure};
}

void Environment::define(Value value, const Tensor& memory, std::optional<Tensor> pure) {
  entries_[value] = {.memory = memory.value(), .base = value};
  if (pure) entries_[value].pure = pure->value();
}

void Environment::define_view(Value value, Value base, const Tensor& memory, const Tensor& pure) {
  const Value owner = entries_[base].base;
  entries_[value] = {.memory = memory.value(), .pure = pure.value(), .base = owner, .version = versions_[owner]};
}

}  // namespace ferrite

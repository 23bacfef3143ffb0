#include "lowering/environment.h"

namespace ferrite {

Environment::Environment(const Graph& aten, LoweringOptions options)
    : aten_(&aten),
      options_(std::move(options)),
      entries_(aten.types.size()),
      versions_(aten.types.size()),
      next_symbol_(first_free_symbol(aten)) {
  for (Value input : aten.inputs) input_symbols_.bind(aten.types[input]);
}

std::optional<Tensor> Environment::known_pure(Value value) {
  const Entry& entry = entries_[value];
  if (!entry.pure || entry.version != versions_[entry.base]) return std::nullopt;
  return Tensor(builder_, *entry.pure);
}

Tensor Environment::pure(Value value) {
  if (const std::optional<Tensor> known = known_pure(value)) return *known;
  const Tensor loaded = load(memory(value));
  Entry& entry = entries_[value];
  entry.pure = loaded.value();
  entry.version = versions_[entry.base];
  return loaded;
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

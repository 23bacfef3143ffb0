#include "passes/partition.h"

#include <algorithm>
#include <map>
#include <span>

#include "graph/symbols.h"
#include "passes/dead_code.h"
#include "passes/memory_order.h"
#include "passes/rewrite.h"
#include "passes/saved_values.h"
#include "support/ranges.h"
#include "types/builtins.h"

namespace ferrite {
namespace {

Type integer(const Expr& value) { return {.kind = Type::Kind::integer, .integer = value}; }

Type packed_type(int count) { return {.dtype = DType::boolean, .sizes = {count, 64}, .strides = Shape{64, 1}}; }

/// Whether a copy with the same strides takes about as much memory, and has no two elements in one place.
bool can_be_copied(const Type& type) {
  return is_primitive(type.dtype) && product(type.sizes) != 0 && is_dense(type.sizes, type.memory_strides());
}

class Splitter {
 public:
  Splitter(const Graph& joint, const Signature& signature)
      : joint_(&joint),
        turn_(find_turn(joint)),
        argument_count_(length(signature.may_overwrite_argument)),
        result_count_(length(signature.may_overwrite_result)),
        saving_(choose_saved_values(joint, signature)),
        orders_(find_memory_orders(joint)),
        forward_(joint),
        backward_(joint, Rewriter::Inputs::none) {}

  Partition run() && {
    find_symbols();
    take_saved_values();
    write_backward();
    write_forward();
    Graph& backward = backward_.builder().graph;
    backward.inputs = std::move(saved_inputs_);
    backward.inputs.insert(backward.inputs.end(), other_inputs_.begin(), other_inputs_.end());
    return {eliminate_dead_code(std::move(forward_.builder().graph)), eliminate_dead_code(std::move(backward))};
  }

 private:
  [[nodiscard]] const Type& type(Value value) const { return joint_->types[value]; }
  [[nodiscard]] static bool is_private(const Node* producer) {
    return producer != nullptr && (producer->op == Op::draw || producer->op == Op::fetch);
  }

  void find_symbols() {
    SymbolScope scope;
    const auto note = [&](Value value) {
      for (const Binding& binding : scope.bind(type(value))) {
        const Type& own = type(value);
        if (binding.part == Binding::Part::integer) symbols_.push_back(own.integer);
        if (binding.part == Binding::Part::size) symbols_.push_back(own.sizes[binding.dimension]);
        if (binding.part == Binding::Part::stride) symbols_.push_back(own.memory_strides()[binding.dimension]);
        last_binder_ = joint_->producers[value];
      }
    };
    std::ranges::for_each(joint_->inputs, note);
    for (const Node& node : std::span(joint_->nodes).first(turn_)) {
      if (!is_private(&node)) std::ranges::for_each(node.results, note);
    }
    std::ranges::sort(symbols_, {}, [](const Expr& symbol) { return symbol.as_atom()->id; });
  }

  Tensor take(Type given) {
    Builder& builder = backward_.builder();
    return {builder, saved_inputs_.emplace_back(builder.graph.add_input(std::move(given)))};
  }

  /// The backward pass takes, in this order: symbols by number, packed integers, `handed_`, and the states of
  /// `replayed_`.
  void take_saved_values() {
    Builder& builder = backward_.builder();
    for (const Expr& symbol : symbols_) take(integer(symbol));
    for (const SavedValue& saved : saving_.values) {
      if (is_private(joint_->producer(saved.value))) packed_.push_back(saved.value);
    }
    if (!packed_.empty()) unpack_integers(take(packed_type(length(packed_))));
    for (const SavedValue& saved : saving_.values) {
      const Type& own = type(saved.value);
      if (own.kind != Type::Kind::integer) {
        take_value(saved);
      } else if (!backward_.has(saved.value)) {
        backward_.replace(saved.value, {builder, builder.call(builtin::kIdentity, {}, {{own.integer}}, {own})[0]});
      }
    }
    std::vector<Value> others = joint_->nodes[turn_].results;
    others.insert(others.end(), joint_->inputs.begin() + argument_count_, joint_->inputs.end());
    for (Value other : others) {
      backward_.replace(other, {builder, other_inputs_.emplace_back(builder.graph.add_input(type(other)))});
    }
  }

  void unpack_integers(const Tensor& packed) {
    Builder& builder = backward_.builder();
    const auto types = mapped(packed_, [&](Value value) { return type(value); });
    const std::vector<Value> integers =
        builder.call(builtin::kUnpackIntegers, {packed.value()}, {}, types, Effect::ordered);
    for (int k = 0; k < length(packed_); ++k) backward_.replace(packed_[k], {builder, integers[k]});
  }

  void take_value(const SavedValue& saved) {
    const Type& own = type(saved.value);
    const bool is_pure = own.is_tensor() && !own.in_memory();
    const Value memory = saved.home.value_or(saved.value);
    if (!backward_.has(memory)) {
      const bool is_new = is_pure && !saved.home;
      backward_.replace(memory, take(is_new ? own.with_strides(strides_for(saved.value)) : type(memory)));
      handed_.push_back(saved);
    }
    const Node* producer = joint_->producer(saved.value);
    backward_.builder().source = producer != nullptr ? producer->source : nullptr;
    if (is_pure) backward_.replace(saved.value, load(backward_[memory]));
  }

  [[nodiscard]] Shape strides_for(Value pure) const { return dense_strides(type(pure).sizes, orders_[pure]); }

  [[nodiscard]] Argument generator_of(const Node& node) const {
    const auto tensor = std::ranges::find_if(node.results, [&](Value result) { return type(result).is_tensor(); });
    return {to_string(tensor != node.results.end() ? type(*tensor).device : Device{})};
  }

  /// Any call with an effect may draw random numbers.
  void run_again(const Node& node) {
    if (!node.has_effect()) {
      backward_.copy(node);
      return;
    }
    Builder& builder = backward_.builder();
    builder.source = node.source;
    const auto exchange = [&](Value state) {
      return builder.call(builtin::kExchangeGeneratorState, {state}, {generator_of(node)}, {Type::opaque()},
                          Effect::random)[0];
    };
    replayed_.push_back(&node);
    const Value present = exchange(take(Type::opaque()).value());
    backward_.copy(node);
    exchange(present);
  }

  void write_backward() {
    const auto catch_up = [&](const std::vector<Value>& values) {
      for (const Node* node : backward_.missing_for(values)) run_again(*node);
    };
    for (int at = turn_ + 1; at < length(joint_->nodes); ++at) {
      if (!saving_.is_pinned[at]) continue;
      catch_up(joint_->nodes[at].operands);
      backward_.copy(joint_->nodes[at]);
    }
    const std::vector<Value> gradients(joint_->outputs.begin() + result_count_, joint_->outputs.end());
    catch_up(gradients);
    backward_.builder().graph.outputs = mapped(gradients, [&](Value value) { return backward_[value].value(); });
  }

  /// Each formula is stored as soon as it can be, where the store fuses with its neighbours.
  [[nodiscard]] std::multimap<int, Value> new_buffers_by_position() const {
    std::vector<int> ready_after = joint_->producers;
    for (int at = turn_ + 1; at < length(joint_->nodes); ++at) {
      if (saving_.is_pinned[at]) continue;
      int& ready = ready_after[joint_->nodes[at].result()] = std::max(last_binder_, 0);
      for (Value operand : joint_->nodes[at].operands) ready = std::max(ready, ready_after[operand]);
    }
    std::multimap<int, Value> buffers;
    for (const SavedValue& saved : handed_) {
      if (!saved.home && !type(saved.value).in_memory()) buffers.emplace(ready_after[saved.value], saved.value);
    }
    return buffers;
  }

  void write_forward() {
    Builder& builder = forward_.builder();
    const std::multimap<int, Value> due = new_buffers_by_position();
    std::map<Value, Value> buffers;
    std::map<const Node*, Value> states;
    for (const Node* node : replayed_) states.emplace(node, 0);
    auto next = due.begin();
    for (int at = 0; at <= turn_; ++at) {
      const Node& node = joint_->nodes[at];
      builder.source = node.source;
      if (const auto state = states.find(&node); state != states.end()) {
        state->second =
            builder.call(builtin::kGeneratorState, {}, {generator_of(node)}, {Type::opaque()}, Effect::random)[0];
      }
      if (at < turn_) forward_.copy(node);
      for (; next != due.end() && next->first == at; ++next) {
        const Value value = next->second;
        for (const Node* early : forward_.missing_for({value})) forward_.copy(*early);
        builder.source = joint_->producer(value)->source;
        buffers[value] = materialize(forward_[value], strides_for(value)).value();
      }
    }

    std::vector<Value> outputs =
        mapped(std::span(joint_->outputs).first(result_count_), [&](Value result) { return forward_[result].value(); });
    for (const Expr& symbol : symbols_)
      outputs.push_back(builder.call(builtin::kIdentity, {}, {{symbol}}, {integer(symbol)})[0]);
    if (!packed_.empty()) outputs.push_back(pack_integers());
    for (const SavedValue& saved : handed_)
      outputs.push_back(buffers.contains(saved.value) ? buffers[saved.value] : memory_to_hand_over(saved));
    for (const Node* node : replayed_) outputs.push_back(states[node]);
    builder.graph.outputs = std::move(outputs);
  }

  Value memory_to_hand_over(const SavedValue& saved) {
    if (saved.home) return forward_[*saved.home].value();
    const Tensor memory = forward_[saved.value];
    const Type& own = type(saved.value);
    return (can_be_copied(own) ? materialize(load(memory), own.memory_strides()) : memory).value();
  }

  /// The integers are operands too, which keeps what gives them alive and ahead.
  Value pack_integers() {
    Node pack{.op = Op::call,
              .operands = mapped(packed_, [&](Value value) { return forward_[value].value(); }),
              .name = std::string(builtin::kPackIntegers),
              .arguments = mapped(packed_, [&](Value value) { return Argument{type(value).integer}; })};
    return forward_.builder().append(std::move(pack), packed_type(length(packed_)));
  }

  const Graph* joint_;
  int turn_;
  int argument_count_;
  int result_count_;
  Saving saving_;
  std::vector<Order> orders_;
  Rewriter forward_;
  Rewriter backward_;
  std::vector<Expr> symbols_;
  int last_binder_ = Graph::kInput;  // the last node of the forward pass that binds one of `symbols_`
  std::vector<Value> packed_;
  std::vector<SavedValue> handed_;
  std::vector<const Node*> replayed_;
  std::vector<Value> saved_inputs_;
  std::vector<Value> other_inputs_;
};

}  // namespace

Partition partition(const Graph& joint, const Signature& signature) { return Splitter(joint, signature).run(); }

}  // namespace ferrite

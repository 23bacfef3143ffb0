#include "compiler/assemble.h"

#include <bit>
#include <functional>
#include <span>
#include <utility>

#include "compiler/arithmetic.h"
#include "graph/blame.h"
#include "graph/indexing.h"
#include "graph/symbols.h"
#include "support/overloaded.h"
#include "support/ranges.h"
#include "types/builtins.h"

namespace ferrite {
namespace {

namespace does = instruction;

/// Writes one graph: the whole program, or a region in it.
class Assembler {
 public:
  Assembler(const Plan& plan, const std::vector<DistinctKernel>& kernels, Program& program)
      : plan_(&plan),
        graph_(&plan.graph),
        kernels_(&kernels),
        program_(&program),
        number_(program),
        first_slot_(std::exchange(program.slot_count, program.slot_count + length(plan.graph.inputs))),
        slots_(plan.graph.types.size()),
        addresses_(plan.graph.types.size()),
        is_written_(plan.graph.types.size()) {
    for (int k = 0; k < length(graph_->inputs); ++k) slots_[graph_->inputs[k]] = input_slot(k);
    for (const Node& node : graph_->nodes) {
      if (node.op == Op::write) is_written_[holder_of(*graph_, node.operands[0])] = true;
    }
  }

  [[nodiscard]] Slot input_slot(int k) const { return first_slot_ + k; }

  /// Returns the slots of the outputs.
  std::vector<Slot> run() {
    read_symbols(graph_->inputs);
    release(plan_->memory.unused_inputs);
    for (int step = 0; step < length(plan_->schedule); ++step) {
      open_arenas(step);
      const Step& work = plan_->schedule[step];
      const auto* group = std::get_if<Group>(&work);
      const int at = group != nullptr ? group->stages.back().node : std::get<int>(work);
      blaming(graph_->nodes[at], [&] { group != nullptr ? launch(*group, step) : perform(at, step); });
      release(plan_->memory.released_after[step]);
      close_arenas(step);
    }
    std::vector<Slot> views;
    return mapped(graph_->outputs, [&](Value output) { return slot_holding(output, views); });
  }

 private:
  void emit(Instruction instruction) { program_->instructions.push_back(std::move(instruction)); }
  Slot fresh_slot() { return program_->slot_count++; }
  Slot define(Value value) { return slots_[value].emplace(fresh_slot()); }

  TensorSpec spec(Value value) {
    const Type& type = graph_->types[value];
    return {type.dtype, type.device, mapped(type.sizes, std::ref(number_)),
            mapped(type.memory_strides(), std::ref(number_))};
  }

  void release(const std::vector<Value>& values) {
    for (Value value : values) {
      if (const std::optional<Slot>& slot = slots_[value]) emit(does::Release{*slot});
    }
  }

  void read_symbols(const std::vector<Value>& values) {
    for (Value value : values) {
      for (const Binding& binding : symbols_.bind(graph_->types[value])) {
        emit(does::Read{own_slot(value), static_cast<does::Read::Part>(binding.part), binding.dimension,
                        number_.bind(binding.symbol)});
      }
    }
  }

  void open_arenas(int step) {
    for (const auto& [device, arena] : plan_->memory.arenas) {
      if (arena.first_step != step) continue;
      const does::AllocateArena allocate{fresh_slot(), device, number_(arena.bytes), number_.fresh_register()};
      arenas_.emplace(device, allocate);
      emit(allocate);
    }
  }

  void close_arenas(int step) {
    for (const auto& [device, arena] : plan_->memory.arenas) {
      if (arena.last_step == step) emit(does::Release{arenas_.at(device).slot});
    }
  }

  void allocate(Value buffer) {
    if (const std::optional<Expr>& offset = plan_->memory.scratch_offsets[buffer]) {
      addresses_[buffer] = number_.add({arenas_.at(graph_->types[buffer].device).address}, number_(*offset));
      return;
    }
    const Register address = number_.fresh_register();
    addresses_[buffer] = Number{address};
    emit(does::Allocate{define(buffer), spec(buffer), address});
  }

  [[nodiscard]] Slot own_slot(Value value) const {
    const std::optional<Slot>& slot = slots_[value];
    if (!slot) fail("%{} is used before it is made", value);
    return *slot;
  }

  Number address_of(Value buffer, const Expr& element) {
    std::optional<Number>& address = addresses_[buffer];
    if (!address) {
      address = Number{number_.fresh_register()};
      emit(does::Expose{own_slot(buffer), spec(buffer), is_written_[buffer], address->base});
    }
    return number_.add(*address, number_(element * byte_size(graph_->types[buffer].dtype)));
  }

  /// A view becomes a tensor only here, where the host needs one. Its slot is added to `views`.
  Slot slot_holding(Value value, std::vector<Slot>& views) {
    if (graph_->producer(value, Op::view) == nullptr) return own_slot(value);
    const Region region = region_of(*graph_, value);
    address_of(region.buffer, 0);  // the view counts on its base's strides
    emit(does::View{views.emplace_back(fresh_slot()), own_slot(region.buffer), spec(value), number_(region.offset)});
    return views.back();
  }

  Number scalar_word(const Argument& scalar, DType dtype) {
    const auto* real = scalar.get<double>();
    if (real == nullptr) return number_(std::get<Expr>(scalar.value));
    return {0,
            dtype == DType::f32 ? std::bit_cast<uint32_t>(static_cast<float>(*real)) : std::bit_cast<int64_t>(*real)};
  }

  void launch(const Group& group, int step) {
    const auto& [call, which] = plan_->launches.at(step);
    const DistinctKernel& kernel = (*kernels_)[which];
    for (Value buffer : values_made(*graph_, plan_->schedule[step])) allocate(buffer);
    const Node& last = graph_->nodes[group.stages.back().node];
    does::Launch launch{.buffer_count = length(call.buffers), .origin = last.source ? to_string(*last.source) : ""};
    for (const Statement& statement : call.kernel.body) {
      if (statement.kind == Statement::Kind::bind) launch.checks.push_back({statement.complaint, statement.source});
    }
    for (const BufferArgument& buffer : call.buffers)
      launch.arguments.push_back(address_of(buffer.buffer, buffer.offset));
    for (const Expr& size : call.sizes) launch.arguments.push_back(number_(size));
    for (int k = 0; k < length(call.scalars); ++k)
      launch.arguments.push_back(scalar_word(call.scalars[k], call.kernel.arguments[k]));
    if (group.device.kind == DeviceKind::cuda) describe_accesses(call, launch);
    const auto evaluated = [&](const Expr& expr) { return at_launch(call, expr); };
    for (const KernelVariant& variant : kernel.variants) {
      launch.variants.push_back({mapped(variant.conditions, evaluated), variant.alignment,
                                 kernel.first_recipe + length(launch.variants), evaluated(variant.tasks),
                                 evaluated(variant.group)});
    }
    if (kernel.launches == Launches::single) {
      emit(std::move(launch));
      return;
    }
    batch_.launches.push_back(std::move(launch));
    if (!group.is_batched_with_next) emit(std::exchange(batch_, {}));
  }

  void describe_accesses(const KernelCall& call, does::Launch& launch) {
    for (int k = 0; k < length(call.buffers); ++k) {
      const Value buffer = call.buffers[k].buffer;
      launch.accesses.push_back(
          {address_of(buffer, 0), number_(bytes_spanned(graph_->types[buffer])), call.kernel.buffers[k].is_written});
    }
    launch.points = at_launch(call, product(call.kernel.axes()));
  }

  /// Evaluates an expression over the kernel's sizes.
  Number at_launch(const KernelCall& call, const Expr& expr) {
    return number_(substitute(expr, [&](const Atom& size) { return call.sizes.at(size.id); }));
  }

  void perform(int at, int step) {
    const Node& node = graph_->nodes[at];
    if (node.op == Op::matmul) {
      multiply(node);
      return;
    }
    if (node.name == builtin::kAllocate) {
      allocate(node.result());
      return;
    }
    if (node.op == Op::draw) {
      const auto state = [&](int k) { return number_.bind(graph_->types[node.results[k]].integer.as_atom()->id); };
      emit(does::Draw{graph_->types[node.result()].device, state(0), state(1)});
      return;
    }
    std::vector<Slot> views;
    std::vector<Slot> operands;
    // A drawn integer has only a register.
    if (node.name != builtin::kPackIntegers)
      operands = mapped(node.operands, [&](Value operand) { return slot_holding(operand, views); });
    std::vector<Slot> results = mapped(node.results, [&](Value result) { return define(result); });
    if (node.op == Op::fetch) {
      emit(does::Copy{results[0], operands[0]});
    } else if (node.op == Op::invoke) {
      // The region is to free what it is the last to use, such as the tensors that a forward pass has saved.
      const auto hand_over = [&] {
        std::vector<Value> dying = plan_->memory.released_after[step];
        std::erase_if(dying, [&](Value value) { return graph_->producers[value] == at; });
        release(dying);
      };
      run_region(plan_->regions.at(at)[0], operands, results, hand_over);
    } else if (node.op == Op::cond) {
      branch(plan_->regions.at(at), operands, results);
    } else if (node.op == Op::loop) {
      loop(plan_->regions.at(at), std::move(operands), results);
    } else if (node.op == Op::repeat) {
      repeat(node, plan_->regions.at(at)[0], std::move(operands), results);
    } else {
      program_->callees.push_back(
          {node.name, mapped(node.arguments, [&](const Argument& given) { return argument(given); })});
      emit(does::ExternCall{length(program_->callees) - 1, std::move(operands), std::move(results)});
    }
    for (Slot view : views) emit(does::Release{view});
    read_symbols(node.results);
  }

  void multiply(const Node& node) {
    const auto matrix = [&](Value value) {
      const Region region = region_of(*graph_, value);
      return does::Matmul::Matrix{address_of(region.buffer, region.offset), spec(value)};
    };
    allocate(node.result());
    does::Matmul matmul{matrix(node.result()), matrix(node.operands[0]), matrix(node.operands[1])};
    if (node.operands.size() > 2) matmul.addend = matrix(node.operands[2]);
    emit(std::move(matmul));
  }

  BasicArgument<Number> argument(const Argument& given) {
    using Made = BasicArgument<Number>;
    return std::visit(Overloaded{[&](const Expr& integer) { return Made{number_(integer)}; },
                                 [&](const Argument::List& items) {
                                   return Made{mapped(items, [&](const Argument& item) { return argument(item); })};
                                 },
                                 [](const auto& other) { return Made{other}; }},
                      given.value);
  }

  [[nodiscard]] int here() const { return length(program_->instructions); }

  /// Returns the jump's position, for `land`.
  int jump_ahead(Number unless = {}) {
    emit(does::Jump{0, unless});
    return here() - 1;
  }
  void land(int jump) { std::get<does::Jump>(program_->instructions[jump]).target = here(); }

  Number truth_of(Slot slot) {
    const Register truth = number_.fresh_register();
    emit(does::Read{slot, does::Read::Part::truth, 0, truth});
    return {truth};
  }

  void branch(const std::vector<Plan>& regions, const std::vector<Slot>& operands, const std::vector<Slot>& results) {
    const std::span given = std::span(operands).subspan(1);
    const int to_second = jump_ahead(truth_of(operands[0]));
    run_region(regions[0], given, results);
    const int to_end = jump_ahead();
    land(to_second);
    run_region(regions[1], given, results);
    land(to_end);
  }

  /// Carried values live in the slots of the results.
  void start_carrying(std::vector<Slot>& operands, std::span<const Slot> carried) {
    for (int k = 0; k < length(carried); ++k) emit(does::Copy{carried[k], std::exchange(operands[k], carried[k])});
  }

  void loop(const std::vector<Plan>& regions, std::vector<Slot> operands, const std::vector<Slot>& results) {
    start_carrying(operands, results);
    const int start = here();
    const Slot goes_on = fresh_slot();
    run_region(regions[0], operands, {&goes_on, 1});
    const int to_end = jump_ahead(truth_of(goes_on));
    run_region(regions[1], operands, results);
    emit(does::Jump{start, {}});
    land(to_end);
  }

  void repeat(const Node& node, const Plan& body, std::vector<Slot> operands, const std::vector<Slot>& results) {
    const auto carried = static_cast<int>(node.exprs[0].constant());
    const auto sliced = static_cast<int>(node.exprs[1].constant());
    // What the rows need is computed ahead, since later code may share it and the loop may never run.
    std::vector<does::View> rows;
    const auto slice = [&](Value whole, Slot slot) {
      TensorSpec row = spec(whole);
      const Number step = row.strides.front();
      row.sizes.erase(row.sizes.begin());
      row.strides.erase(row.strides.begin());
      return rows.emplace_back(does::View{fresh_slot(), slot, std::move(row), step}).slot;
    };
    for (int k = carried; k < carried + sliced; ++k) {
      address_of(holder_of(*graph_, node.operands[k]), 0);  // the rows count on its strides
      operands[k] = slice(node.operands[k], operands[k]);
    }
    for (int k = carried; k < length(results); ++k) {
      emit(does::Allocate{results[k], spec(node.results[k]), number_.fresh_register()});
      operands.push_back(slice(node.results[k], results[k]));
    }
    const std::span carried_slots = std::span(results).first(carried);
    start_carrying(operands, carried_slots);
    const Number rounds = number_(graph_->types[node.operands[carried]].sizes[0]);
    const Register round = number_.fresh_register();
    emit(does::Compute{does::Compute::Op::add, round, {}, {}});

    const int start = here();
    const int to_end = jump_ahead(number_.add(rounds, number_.mul({round}, {0, -1})));
    for (does::View& row : rows) {
      row.offset = number_.mul({round}, row.offset);
      emit(row);
    }
    run_region(body, operands, carried_slots);
    emit(does::Compute{does::Compute::Op::add, round, {round}, {0, 1}});
    emit(does::Jump{start, {}});
    land(to_end);
    for (const does::View& row : rows) emit(does::Release{row.slot});
  }

  void run_region(
      const Plan& region, std::span<const Slot> operands, std::span<const Slot> results,
      const std::function<void()>& once_passed = [] {}) {
    Assembler inner(region, *kernels_, *program_);
    for (int k = 0; k < length(operands); ++k) emit(does::Copy{inner.input_slot(k), operands[k]});
    once_passed();
    const std::vector<Slot> outputs = inner.run();
    for (int k = 0; k < length(results); ++k) emit(does::Copy{results[k], outputs[k]});
    for (Slot output : outputs) emit(does::Release{output});
  }

  const Plan* plan_;
  const Graph* graph_;
  const std::vector<DistinctKernel>* kernels_;
  Program* program_;
  Arithmetic number_;
  SymbolScope symbols_;
  Slot first_slot_;
  std::vector<std::optional<Slot>> slots_;
  std::vector<std::optional<Number>> addresses_;
  std::vector<bool> is_written_;
  std::map<Device, does::AllocateArena> arenas_;
  does::Batch batch_;
};

}  // namespace

Program assemble(const Plan& plan, const std::vector<DistinctKernel>& kernels) {
  Program program;
  for (const DistinctKernel& kernel : kernels) {
    for (const KernelVariant& variant : kernel.variants) program.kernels.push_back({kernel.device, variant.recipe});
  }
  program.outputs = Assembler(plan, kernels, program).run();
  return program;
}

}  // namespace ferrite

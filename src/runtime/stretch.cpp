#include "runtime/stretch.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <span>

#include "support/overloaded.h"
#include "support/ranges.h"

namespace ferrite {
namespace {

namespace does = instruction;

/// Launching a graph costs about as much as two kernels.
constexpr int kLeastWork = 3;
/// A longer stretch holds its inputs for longer, and one address that moves spoils more.
constexpr int kMostWork = 256;

struct Definitions {
  std::vector<Register> registers;
  std::vector<Slot> slots;
};

Definitions definitions_of(const Instruction& step) {
  using D = Definitions;
  return std::visit(
      Overloaded{[](const does::Compute& it) { return D{{it.result}, {}}; },
                 [](const does::Read& it) { return D{{it.result}, {}}; },
                 [](const does::Expose& it) { return D{{it.address}, {}}; },
                 [](const does::Allocate& it) { return D{{it.address}, {it.slot}}; },
                 [](const does::AllocateArena& it) { return D{{it.address}, {it.slot}}; },
                 [](const does::View& it) { return D{{}, {it.slot}}; },
                 [](const does::Copy& it) { return D{{}, {it.slot}}; },
                 [](const does::Draw& it) { return D{{it.seed, it.offset}, {}}; },
                 [](const does::ExternCall& it) { return D{{}, it.results}; }, [](const auto&) { return D{}; }},
      step);
}

bool is_work(const Instruction& step) {
  return !launches_of(step).empty() || std::holds_alternative<does::Matmul>(step) ||
         std::holds_alternative<does::ExternCall>(step);
}

std::optional<Device> device_of(const Instruction& step, const Program& program) {
  if (!launches_of(step).empty()) return program.kernels[launches_of(step)[0].variants[0].kernel].device;
  if (const auto* matmul = std::get_if<does::Matmul>(&step)) return matmul->result.spec.device;
  if (const auto* allocate = std::get_if<does::Allocate>(&step)) return allocate->spec.device;
  if (const auto* arena = std::get_if<does::AllocateArena>(&step)) return arena->device;
  return std::nullopt;
}

/// What holds for the whole program.
struct Survey {
  std::vector<bool> is_target;
  /// Control flow assigns these slots and registers in several places, so their instructions cannot be moved.
  std::vector<bool> reassigns;
  /// By slot: the one that it is a view or a copy of.
  std::vector<Slot> roots;
  std::vector<int> first_outputs;  // by root

  explicit Survey(const Program& program)
      : is_target(program.instructions.size() + 1),
        roots(sequence(0, program.slot_count)),
        first_outputs(program.slot_count, Stretch::kNoOutput) {
    const std::vector<Definitions> all = mapped(program.instructions, definitions_of);
    std::vector<int> register_counts(program.register_count);
    std::vector<int> slot_counts(program.slot_count);
    for (const Definitions& made : all) {
      for (Register each : made.registers) ++register_counts[each];
      for (Slot each : made.slots) ++slot_counts[each];
    }
    for (const Definitions& made : all) {
      reassigns.push_back(std::ranges::any_of(made.registers, [&](Register it) { return register_counts[it] > 1; }) ||
                          std::ranges::any_of(made.slots, [&](Slot it) { return slot_counts[it] > 1; }));
    }
    for (int at = 0; at < length(all); ++at) {
      const Instruction& step = program.instructions[at];
      if (const auto* jump = std::get_if<does::Jump>(&step)) is_target[jump->target] = true;
      if (reassigns[at]) continue;
      if (const auto* view = std::get_if<does::View>(&step)) roots[view->slot] = roots[view->base];
      if (const auto* copy = std::get_if<does::Copy>(&step)) roots[copy->slot] = roots[copy->from];
    }
    for (int k = length(program.outputs) - 1; k >= 0; --k) first_outputs[roots[program.outputs[k]]] = k;
  }
};

/// Sorts the instructions of a stretch whose bounds are known.
class Sorter {
 public:
  Sorter(const Program& program, const CanRecord& can_record, const Survey& survey, Stretch& stretch)
      : program_(&program), can_record_(&can_record), survey_(&survey), stretch_(&stretch) {}

  void run() {
    find_scratch();
    for (at_ = stretch_->begin; at_ < stretch_->end; ++at_) std::visit(*this, program_->instructions[at_]);
    for (const Stretch::Preparation& step : std::views::reverse(stretch_->prologue)) {
      const auto* compute = std::get_if<does::Compute>(&program_->instructions[step.at]);
      if (compute != nullptr && fixed_.erase(compute->result) != 0) fix(std::array{compute->a, compute->b});
    }
    fixed_.erase(0);
    stretch_->sizes = {fixed_.begin(), fixed_.end()};
    stretch_->forms = {forms_.begin(), forms_.end()};
    stretch_->aligned = {aligned_.begin(), aligned_.end()};
    stretch_->scratch_addresses = {scratch_addresses_.begin(), scratch_addresses_.end()};
  }

  void operator()(const does::Compute& it) {
    const bool is_scratch = is_scratch_address(it.a) || is_scratch_address(it.b);
    if (is_scratch) fix(std::array{it.a, it.b});
    place(is_scratch, it.result);
  }
  void operator()(const does::Expose& it) {
    fix(it.spec);
    place(is_scratch(it.slot), it.address);
    if (!is_scratch(it.slot) && survey_->roots[it.slot] != it.slot) stretch_->exposed_aliases.push_back(at_);
  }
  void operator()(const does::Allocate& it) {
    fix(it.spec);
    place(is_scratch(it.slot), it.address, survey_->first_outputs[it.slot]);
  }
  void operator()(const does::AllocateArena& it) {
    fix(std::array{it.bytes});
    place(is_scratch(it.slot), it.address);
  }
  void operator()(const does::View& it) {
    fix(it.spec);
    if (is_scratch(it.slot)) fix(std::array{it.offset});
    place(is_scratch(it.slot));
    origins_[it.slot] = std::nullopt;
  }
  void operator()(const does::Copy& it) {
    place(is_scratch(it.slot));
    origins_[it.slot] = origin_of(it.from);
  }
  void operator()(const does::Draw& /*it*/) { place(false); }
  void operator()(const does::Release& it) { is_scratch(it.slot) ? place(true) : stretch_->epilogue.push_back(at_); }

  void operator()(const does::Matmul& it) {
    place(true);
    const auto matrices = it.matrices();
    for (int k = 0; k < length(matrices) && matrices.at(k) != nullptr; ++k) {
      fix(matrices.at(k)->spec);
      if (!is_scratch_address(matrices.at(k)->address)) add_port({.position = k, .matrix = matrices.at(k)});
    }
  }

  void operator()(const does::ExternCall& it) {
    place(true);
    for (const auto& argument : program_->callees[it.callee].arguments) fix(argument);
    const bool takes_copies = (*can_record_)(program_->callees[it.callee]) == Recordable::with_copies;
    for (int k = 0; k < length(it.operands); ++k) {
      if (is_scratch(it.operands[k])) continue;
      add_port({.position = k, .slot = it.operands[k], .may_be_copied = takes_copies});
      if (const std::optional<Slot> origin = origin_of(it.operands[k])) forms_.insert(*origin);
    }
    for (int k = 0; k < length(it.results); ++k) {
      if (is_scratch(it.results[k])) continue;
      add_port({.position = k, .slot = it.results[k], .kept_result = length(stretch_->kept_results)});
      stretch_->kept_results.push_back({it.results[k], survey_->first_outputs[it.results[k]]});
    }
  }

  /// Launches and batches. A read or a jump is never in a stretch.
  template <class Other>
  void operator()(const Other& /*it*/) {
    place(true);
    std::set<Register> inputs;
    for (const does::Launch& launch : launches_of(program_->instructions[at_])) {
      for (const does::Launch::Variant& variant : launch.variants) {
        fix(variant.conditions);
        fix(std::array{variant.tasks, variant.group});
      }
      for (const does::Launch::Access& access : launch.accesses) fix(std::array{access.bytes});
      for (int k = 0; k < length(launch.arguments); ++k) {
        const Number& argument = launch.arguments[k];
        if (argument.base == 0 || is_scratch_address(argument)) continue;
        inputs.insert(argument.base);
        if (k < launch.buffer_count) aligned_.insert(argument.base);
      }
    }
    stretch_->body.back().inputs = {inputs.begin(), inputs.end()};
  }

 private:
  void find_scratch() {
    std::set<Slot> alive;
    for (int at = stretch_->begin; at < stretch_->end; ++at) {
      const Instruction& step = program_->instructions[at];
      if (const auto* release = std::get_if<does::Release>(&step)) alive.erase(release->slot);
      for (Slot slot : definitions_of(step).slots) {
        alive.insert(slot);
        if (survey_->roots[slot] != slot) continue;
        scratch_roots_.insert(slot);
        origins_[slot] = std::nullopt;
      }
    }
    for (Slot slot : alive) scratch_roots_.erase(survey_->roots[slot]);
  }

  [[nodiscard]] bool is_scratch(Slot slot) const { return scratch_roots_.contains(survey_->roots[slot]); }
  [[nodiscard]] bool is_scratch_address(const Number& number) const { return scratch_addresses_.contains(number.base); }

  /// The slot that has this one's form when the stretch begins, unless the form follows from the stretch's sizes.
  [[nodiscard]] std::optional<Slot> origin_of(Slot slot) const {
    const auto found = origins_.find(slot);
    return found != origins_.end() ? found->second : slot;
  }

  void place(bool in_body, std::optional<Register> address = std::nullopt, int output = Stretch::kNoOutput) {
    if (!in_body) {
      stretch_->prologue.push_back({at_, output});
      return;
    }
    stretch_->body.push_back({at_});
    if (address) scratch_addresses_.insert(*address);
  }

  void add_port(const Stretch::Port& port) {
    stretch_->body.back().ports.push_back(length(stretch_->ports));
    stretch_->ports.push_back(port);
  }

  void fix(std::span<const Number> numbers) {
    for (const Number& number : numbers) {
      if (!is_scratch_address(number)) fixed_.insert(number.base);
    }
  }
  void fix(const TensorSpec& spec) {
    fix(spec.sizes);
    fix(spec.strides);
  }
  void fix(const BasicArgument<Number>& argument) {
    if (const auto* number = argument.get<Number>()) fix(std::span(number, 1));
    if (const auto* items = argument.get<BasicArgument<Number>::List>()) {
      for (const auto& item : *items) fix(item);
    }
  }

  const Program* program_;
  const CanRecord* can_record_;
  const Survey* survey_;
  Stretch* stretch_;
  int at_ = 0;
  std::set<Slot> scratch_roots_;
  std::map<Slot, std::optional<Slot>> origins_;
  std::set<Register> scratch_addresses_;
  std::set<Register> fixed_;
  std::set<Slot> forms_;
  std::set<Register> aligned_;
};

class Cutter {
 public:
  Cutter(const Program& program, const CanRecord& can_record)
      : program_(&program), can_record_(&can_record), survey_(program) {}

  std::vector<Stretch> run() && {
    for (int at = 0; at < length(program_->instructions); ++at) {
      const Instruction& step = program_->instructions[at];
      const std::optional<Device> device = device_of(step, *program_);
      if (survey_.reassigns[at] || needs_the_host(step) || (device && device->kind != DeviceKind::cuda)) {
        cut(at);
        begin_ = at + 1;
        continue;
      }
      const bool changes_device = device && device_ && *device != *device_;
      if (survey_.is_target[at] || changes_device || work_count_ == kMostWork) cut(at);
      if (device) device_ = device;
      if (is_work(step)) ++work_count_;
    }
    cut(length(program_->instructions));
    return std::move(stretches_);
  }

 private:
  [[nodiscard]] bool needs_the_host(const Instruction& step) const {
    if (const auto* call = std::get_if<does::ExternCall>(&step))
      return (*can_record_)(program_->callees[call->callee]) == Recordable::no;
    return std::holds_alternative<does::Read>(step) || std::holds_alternative<does::Jump>(step);
  }

  void cut(int end) {
    if (device_ && work_count_ >= kLeastWork) {
      Stretch& stretch = stretches_.emplace_back(Stretch{begin_, end, *device_, work_count_});
      Sorter(*program_, *can_record_, survey_, stretch).run();
    }
    begin_ = end;
    device_.reset();
    work_count_ = 0;
  }

  const Program* program_;
  const CanRecord* can_record_;
  Survey survey_;
  std::vector<Stretch> stretches_;
  int begin_ = 0;
  std::optional<Device> device_;
  int work_count_ = 0;
};

}  // namespace

std::vector<Slot> slots_made_by(const Instruction& step) { return definitions_of(step).slots; }

std::vector<Stretch> find_stretches(const Program& program, const CanRecord& can_record) {
  const auto is_on_gpu = [&](const Instruction& step) {
    return device_of(step, program).value_or(Device{}).kind == DeviceKind::cuda;
  };
  if (std::ranges::none_of(program.instructions, is_on_gpu)) return {};
  return Cutter(program, can_record).run();
}

}  // namespace ferrite

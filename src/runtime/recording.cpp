#include "runtime/recording.h"

#include <algorithm>
#include <utility>

#include "runtime/waves.h"
#include "support/ranges.h"

namespace ferrite {
namespace {

namespace does = instruction;

/// The most alignment that a variant of a kernel, and that a library, tells apart.
constexpr int64_t kKernelAlignment = 16;
constexpr int64_t kLibraryAlignment = 32;

std::vector<int64_t> values_of(const std::vector<Register>& list, Registers& registers) {
  return mapped(list, [&](Register each) { return registers[each]; });
}

/// The spare slot that stands in for one of a step's ports.
Slot stand_in(const Run& run, const Stretch::Step& step, int port) { return run.spare_slot(1 + port - step.ports[0]); }

/// The slots of the kept results are filled already, so the call gets others.
does::ExternCall with_spare_results(does::ExternCall call, const Stretch::Step& step, const Passage& passage) {
  for (int number : step.ports) {
    const Stretch::Port& port = passage.stretch->ports[number];
    if (port.kept_result) call.results[port.position] = stand_in(*passage.run, step, number);
  }
  return call;
}

}  // namespace

class Recording::Recorder {
 public:
  Recorder(Recording& recording, const Passage& passage)
      : recording_(&recording),
        passage_(&passage),
        run_(passage.run),
        device_(passage.stretch->device),
        capture_(run_->host().stream(device_), device_.index),
        waves_(capture_) {}

  CudaGraph record() && {
    for (const Stretch::Step& step : passage_->stretch->body) {
      const Instruction& instruction = run_->program().instructions[step.at];
      if (!launches_of(instruction).empty()) {
        launch(launches_of(instruction), step);
      } else if (const auto* product = std::get_if<does::Matmul>(&instruction)) {
        multiply(*product, step);
      } else if (const auto* call = std::get_if<does::ExternCall>(&instruction)) {
        call_library(with_spare_results(*call, step, *passage_), step);
      } else {
        if (std::holds_alternative<does::Expose>(instruction)) waves_.announce(std::nullopt);  // it may copy
        run_->perform(step.at);
      }
      for (int port : step.ports) run_->host().release(stand_in(*run_, step, port));
    }
    waves_.announce(std::nullopt);  // a capture must end with all its branches joined
    return capture_.finish();
  }

 private:
  void launch(std::span<const does::Launch> launches, const Stretch::Step& step) {
    Registers& registers = run_->registers();
    std::vector<Touch> touches;
    for (const does::Launch& each : launches) {
      for (const does::Launch::Access& access : each.accesses)
        touches.push_back({{registers(access.address), registers(access.bytes)}, access.is_written});
    }
    waves_.announce(touches);
    LaunchSite site{&step, values_of(step.inputs, registers)};
    const Detour into_graph = [&](const GridLaunch& grid) { site.nodes.push_back(capture_.add(grid)); };
    run_->perform(step.at, &into_graph);
    if (!site.inputs.empty()) recording_->launches_.push_back(std::move(site));
  }

  void multiply(does::Matmul product, const Stretch::Step& step) {
    const Registers& registers = run_->registers();
    std::optional<int> staged_result;
    for (int port : step.ports) {
      if (!recording_->staging_[port]) continue;
      const int position = passage_->stretch->ports[port].position;
      const auto address = std::bit_cast<int64_t>(
          run_->host().allocate_arena(stand_in(*run_, step, port), device_, passage_->ports[port].bytes));
      product.matrices().at(position)->address = {0, address};
      if (position == 0) staged_result = port;
      if (position != 0) copy(port, address, false);
    }
    std::vector<Touch> touches;
    for (const does::Matmul::Matrix* matrix : product.matrices()) {
      if (matrix == nullptr) continue;
      touches.push_back({{registers(matrix->address), bytes_spanned(matrix->spec, registers)}, touches.empty()});
    }
    run_->multiply(product, [&](std::optional<Extent> workspace) {
      if (workspace) touches.push_back({*workspace, true});
      waves_.announce(workspace ? std::optional(touches) : std::nullopt);
    });
    if (staged_result) copy(*staged_result, registers(product.result.address), true);
  }

  void call_library(does::ExternCall call, const Stretch::Step& step) {
    ReplayHost& host = *passage_->host;
    for (int number : step.ports) {
      const Stretch::Port& port = passage_->stretch->ports[number];
      if (port.kept_result || !recording_->staging_[number]) continue;
      const Slot spare = call.operands[port.position] = stand_in(*run_, step, number);
      host.build(spare, host.blueprint(port.slot));
      copy(number, look_at(spare).memory.address, false);
    }
    waves_.announce(std::nullopt);
    (*run_)(call);
    for (int number : step.ports) {
      const Stretch::Port& port = passage_->stretch->ports[number];
      if (!port.kept_result) continue;
      const Slot result = call.results[port.position];
      if (look_at(result).form != look_at(port.slot).form)
        rearrange(result, (*passage_->blueprints)[*port.kept_result]);
      copy(number, look_at(result).memory.address, true);
    }
  }

  void rearrange(Slot slot, const std::any& blueprint) {
    const Slot spare = run_->spare_slot(0);
    passage_->host->build(spare, blueprint);
    waves_.announce(std::nullopt);
    passage_->host->copy_elements(spare, slot);
    run_->host().copy(slot, spare);
    run_->host().release(spare);
  }

  ReplayHost::Appearance look_at(Slot slot) {
    const std::optional<ReplayHost::Appearance> found = passage_->host->inspect(slot);
    if (!found) fail("a library call gave a value that a CUDA graph cannot");
    return *found;
  }

  void copy(int port, int64_t scratch, bool is_outward) {
    const auto [address, bytes] = passage_->ports[port];
    if (bytes == 0) return;
    const DeviceCopy copy{is_outward ? address : scratch, is_outward ? scratch : address, bytes};
    waves_.announce({{{{copy.to, bytes}, true}, {{copy.from, bytes}, false}}});
    recording_->copies_.push_back({port, is_outward, copy, capture_.add(copy)});
  }

  Recording* recording_;
  const Passage* passage_;
  Run* run_;
  Device device_;
  GraphCapture capture_;
  Waves waves_;
};

bool can_stage(const Extent& port) { return port.address % kLibraryAlignment == 0; }

std::vector<int64_t> address_key(const Passage& passage, const Staging& staging) {
  std::vector<int64_t> key;
  key.reserve(staging.size() + passage.stretch->aligned.size());
  for (size_t port = 0; port < staging.size(); ++port) {
    const int64_t address = passage.ports[port].address;
    key.push_back(staging[port] ? address % kLibraryAlignment : address);
  }
  for (Register address : passage.stretch->aligned) key.push_back(passage.run->registers()[address] % kKernelAlignment);
  return key;
}

Recording::Recording(const Passage& passage, Staging staging)
    : staging_(std::move(staging)), key_(address_key(passage, staging_)) {
  scratch_ = passage.host->record([&] { graph_ = std::make_unique<CudaGraph>(Recorder(*this, passage).record()); });
  scratch_addresses_ = values_of(passage.stretch->scratch_addresses, passage.run->registers());
}

bool Recording::serves(const Passage& passage) const {
  // Most recordings that do not serve differ early.
  for (size_t port = 0; port < staging_.size(); ++port) {
    if (!staging_[port] && passage.ports[port].address != key_[port]) return false;
  }
  return address_key(passage, staging_) == key_;
}

bool Recording::replay(const Passage& passage) {
  const std::shared_ptr<void> memory = scratch_.memory.lock();
  if (!memory) return false;
  try {
    update(passage);
  } catch (const Error&) {
    return false;  // as when a copy's operand has moved to another kind of memory
  }
  graph_->launch(passage.run->host().stream(passage.stretch->device));
  passage.host->note_launch(memory.get());
  return true;
}

void Recording::update(const Passage& passage) {
  Registers& registers = passage.run->registers();
  for (size_t k = 0; k < scratch_addresses_.size(); ++k)
    registers[passage.stretch->scratch_addresses[k]] = scratch_addresses_[k];
  for (LaunchSite& site : launches_) {
    if (std::ranges::equal(site.step->inputs, site.inputs, {}, [&](Register each) { return registers[each]; }))
      continue;
    size_t next = 0;
    const Detour onto_node = [&](const GridLaunch& grid) { graph_->change(site.nodes.at(next++), grid); };
    passage.run->perform(site.step->at, &onto_node);
    site.inputs = values_of(site.step->inputs, registers);
  }
  for (CopySite& site : copies_) {
    const int64_t address = passage.ports[site.port].address;
    if (std::exchange(site.is_outward ? site.copy.to : site.copy.from, address) != address)
      graph_->change(site.node, site.copy);
  }
}

void perform_body(const Passage& passage) {
  Run& run = *passage.run;
  for (const Stretch::Step& step : passage.stretch->body) {
    const auto* call = std::get_if<does::ExternCall>(&run.program().instructions[step.at]);
    if (call == nullptr) {
      run.perform(step.at);
      continue;
    }
    run(with_spare_results(*call, step, passage));
    for (int number : step.ports) {
      const Stretch::Port& port = passage.stretch->ports[number];
      if (port.kept_result) passage.host->copy_elements(port.slot, stand_in(run, step, number));
      run.host().release(stand_in(run, step, number));
    }
  }
}

}  // namespace ferrite

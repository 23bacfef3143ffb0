#include "runtime/rehearsal.h"

#include <algorithm>
#include <map>
#include <utility>

#include "support/ranges.h"

namespace ferrite {
namespace {

namespace does = instruction;

// Microseconds of the host, and work of an H100 in one.
constexpr double kLaunchTime = 4;
constexpr double kProductTime = 12;
constexpr double kExternCallTime = 40;
constexpr double kBytesPerMicrosecond = 2.5e6;
constexpr double kHalfOperationsPerMicrosecond = 6e8;
constexpr double kOtherOperationsPerMicrosecond = 1e8;

/// A graph keeps its scratch memory, and needs its inputs and results all at once. Where the GPU takes longer than the
/// host, it only closes the gaps between kernels and frees the host, which is worth a little memory, up to a point.
constexpr double kMostGpuShare = 4;
constexpr int64_t kLittleMemory = int64_t{256} << 20;

class Watcher {
 public:
  Watcher(const Stretch& stretch, Run& run, ReplayHost& host)
      : stretch_(&stretch), run_(&run), host_(&host), blueprints_(stretch.kept_results.size()) {
    for (int k = 0; k < length(stretch.kept_results); ++k) kept_[stretch.kept_results[k].slot] = k;
  }

  Rehearsal watch() && {
    for (int at = stretch_->begin; at < stretch_->end; ++at) {
      const Instruction& step = run_->program().instructions[at];
      const auto* expose = std::get_if<does::Expose>(&step);
      const bool must_stay = expose != nullptr && std::ranges::binary_search(stretch_->exposed_aliases, at);
      const int64_t before = must_stay ? look_at(expose->slot).address : 0;
      const bool is_in_body = std::ranges::binary_search(stretch_->body, at, {}, &Stretch::Step::at);
      if (const auto* release = std::get_if<does::Release>(&step)) count_released(release->slot, is_in_body);
      run_->perform(at);
      count_made(step, is_in_body);
      if (must_stay && look_at(expose->slot).address != before) is_possible_ = false;
      if (expose != nullptr) note_form(expose->slot);
      for (const does::Launch& launch : launches_of(step)) weigh(launch);
      if (!launches_of(step).empty()) host_time_ += kLaunchTime;
      if (const auto* product = std::get_if<does::Matmul>(&step)) weigh(*product);
      if (const auto* call = std::get_if<does::ExternCall>(&step)) weigh(*call);
    }
    const int64_t extra_memory = std::max(most_scratch_, std::min(made_early_, released_late_));
    const double most_gpu_time = host_time_ * (extra_memory <= kLittleMemory ? kMostGpuShare : 1);
    return {is_possible_ && gpu_time_ <= most_gpu_time, std::move(blueprints_)};
  }

 private:
  Extent look_at(Slot slot) {
    const std::optional<ReplayHost::Appearance> found = host_->inspect(slot);
    if (!found) is_possible_ = false;
    return found ? found->memory : Extent{};
  }

  void note_form(Slot slot) {
    const auto found = kept_.find(slot);
    if (found == kept_.end()) return;
    look_at(slot);
    if (is_possible_) blueprints_[found->second] = host_->blueprint(slot);
  }

  int64_t bytes_of(Slot slot) {
    const std::optional<ReplayHost::Appearance> found = host_->inspect(slot);
    return found ? found->memory.bytes : 0;
  }

  void count_made(const Instruction& step, bool is_in_body) {
    if (std::holds_alternative<does::View>(step) || std::holds_alternative<does::Copy>(step)) return;
    for (Slot slot : slots_made_by(step)) {
      const int64_t bytes = bytes_of(slot);
      if (is_in_body && !kept_.contains(slot)) {
        scratch_by_slot_[slot] = bytes;
        most_scratch_ = std::max(most_scratch_, scratch_ += bytes);
      } else {
        made_early_ += bytes;
      }
    }
  }

  void count_released(Slot slot, bool is_in_body) {
    scratch_ -= std::exchange(scratch_by_slot_[slot], 0);
    if (!is_in_body) released_late_ += bytes_of(slot);
  }

  void move(int64_t bytes) { gpu_time_ += static_cast<double>(bytes) / kBytesPerMicrosecond; }

  void weigh(const does::Launch& launch) {
    const Registers& registers = run_->registers();
    // A gather reads little of its table.
    const int64_t most = registers(launch.points) * static_cast<int64_t>(sizeof(float));
    for (const does::Launch::Access& access : launch.accesses) move(std::min(registers(access.bytes), most));
  }

  void weigh(const does::Matmul& product) {
    const Registers& registers = run_->registers();
    for (const does::Matmul::Matrix* matrix : product.matrices()) {
      if (matrix != nullptr) move(bytes_spanned(matrix->spec, registers));
    }
    auto operations = static_cast<double>(2 * registers(product.left.spec.sizes.back()));
    for (const Number& size : product.result.spec.sizes) operations *= static_cast<double>(registers(size));
    gpu_time_ += operations /
                 (is_half(product.result.spec.dtype) ? kHalfOperationsPerMicrosecond : kOtherOperationsPerMicrosecond);
    host_time_ += kProductTime;
  }

  void weigh(const does::ExternCall& call) {
    for (Slot operand : call.operands) move(look_at(operand).bytes);
    for (Slot result : call.results) {
      move(bytes_of(result));
      note_form(result);
    }
    host_time_ += kExternCallTime;
  }

  const Stretch* stretch_;
  Run* run_;
  ReplayHost* host_;
  std::map<Slot, int> kept_;
  std::vector<std::any> blueprints_;
  std::map<Slot, int64_t> scratch_by_slot_;
  int64_t scratch_ = 0;
  int64_t most_scratch_ = 0;
  int64_t made_early_ = 0;
  int64_t released_late_ = 0;
  bool is_possible_ = true;
  double host_time_ = 0;
  double gpu_time_ = 0;
};

}  // namespace

Rehearsal rehearse(const Stretch& stretch, Run& run, ReplayHost& host) { return Watcher(stretch, run, host).watch(); }

}  // namespace ferrite

#include "runtime/executable.h"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "symbolic/division.h"

namespace ferrite {
namespace {

class Run {
 public:
  Run(const Executable& executable, Host& host)
      : executable_(&executable), host_(&host), registers_(executable.program().register_count) {}

  void to_end() {
    const std::vector<Instruction>& instructions = executable_->program().instructions;
    while (next_ < instructions.size()) std::visit(*this, instructions[next_++]);
  }

  void operator()(const instruction::Compute& it) {
    registers_[it.result] = compute(it.op, registers_(it.a), registers_(it.b));
  }
  void operator()(const instruction::Read& it) { registers_[it.result] = host_->read(it); }
  void operator()(const instruction::Expose& it) { set_address(it.address, host_->expose(it, registers_)); }
  void operator()(const instruction::Allocate& it) { set_address(it.address, host_->allocate(it, registers_)); }
  void operator()(const instruction::AllocateArena& it) {
    set_address(it.address, host_->allocate_arena(it.slot, it.device, registers_(it.bytes)));
  }
  void operator()(const instruction::Release& it) { host_->release(it.slot); }
  void operator()(const instruction::View& it) { host_->view(it, registers_); }
  void operator()(const instruction::Copy& it) { host_->copy(it.slot, it.from); }
  void operator()(const instruction::Matmul& it) { host_->matmul(it, registers_); }
  void operator()(const instruction::ExternCall& it) { host_->call(it, registers_); }

  void operator()(const instruction::Draw& it) {
    const RandomState state = host_->draw(it.device);
    registers_[it.seed] = state.seed;
    registers_[it.offset] = state.offset;
  }

  void operator()(const instruction::Jump& it) {
    if (registers_(it.unless) != 0) return;
    if (std::cmp_less(it.target, next_)) host_->end_round();
    next_ = it.target;
  }

  void operator()(const instruction::Launch& it) {
    arguments_.resize(it.arguments.size());
    const auto [kernel, request] = prepare(it, arguments_);
    if (request.tasks <= 0) return;
    const instruction::Launch* const launch = &it;
    explaining_errors({&launch, 1}, [&] { executable_->kernel(kernel).launch(request); });
  }

  void operator()(const instruction::Batch& it) {
    struct Members {
      std::vector<const instruction::Launch*> launches;
      std::vector<LaunchRequest> requests;
    };
    std::map<int, Members> by_kernel;
    const size_t words = it.launches.front().arguments.size();
    arguments_.resize(it.launches.size() * words);
    for (size_t k = 0; k < it.launches.size(); ++k) {
      const auto [kernel, request] = prepare(it.launches[k], std::span(arguments_).subspan(k * words, words));
      if (request.tasks <= 0) continue;
      by_kernel[kernel].launches.push_back(&it.launches[k]);
      by_kernel[kernel].requests.push_back(request);
    }
    for (const auto& [kernel, members] : by_kernel) {
      explaining_errors(members.launches, [&] { executable_->kernel(kernel).launch_batch(members.requests); });
    }
  }

 private:
  /// Fills `arguments`, and returns the number of the kernel that serves them.
  std::pair<int, LaunchRequest> prepare(const instruction::Launch& launch, std::span<int64_t> arguments) {
    std::ranges::transform(launch.arguments, arguments.begin(), std::cref(registers_));
    const instruction::Launch::Variant& variant = choose_variant(launch, arguments);
    const Device device = executable_->program().kernels[variant.kernel].device;
    void* const stream = device.kind == DeviceKind::cpu ? nullptr : host_->stream(device);
    return {variant.kernel,
            {arguments, registers_(variant.tasks), registers_(variant.group), host_->parallel_for(), stream}};
  }

  template <class Work>
  static void explaining_errors(std::span<const instruction::Launch* const> launches, Work work) {
    try {
      work();
    } catch (const IndexError& error) {
      const auto& [complaint, origin] = launches[error.launch]->checks.at(error.fault.check);
      if (!complaint.empty()) fail("{}\n  in {}", format(complaint, error.fault.index, error.fault.limit), origin);
      throw IndexError(format("{}\n  in {}", error.what(), origin));
    } catch (const Error& error) {
      fail("Ferrite could not run a kernel: {}\n  in {}", error.what(), launches.front()->origin);
    }
  }

  static int64_t compute(instruction::Compute::Op op, int64_t a, int64_t b) {
    using Op = instruction::Compute::Op;
    if (op == Op::add) return static_cast<int64_t>(static_cast<uint64_t>(a) + b);
    if (op == Op::mul) return static_cast<int64_t>(static_cast<uint64_t>(a) * b);
    if (op == Op::floor_div) return floor_div(a, b);
    return op == Op::min ? std::min(a, b) : std::max(a, b);
  }

  void set_address(Register at, void* address) { registers_[at] = std::bit_cast<int64_t>(address); }

  [[nodiscard]] const instruction::Launch::Variant& choose_variant(const instruction::Launch& launch,
                                                                   std::span<const int64_t> arguments) const {
    int64_t address_bits = 0;
    for (int k = 0; k < launch.buffer_count; ++k) address_bits |= arguments[k];
    const auto serves = [&](const instruction::Launch::Variant& variant) {
      return (address_bits & (variant.alignment - 1)) == 0 &&
             std::ranges::all_of(variant.conditions,
                                 [&](const Number& condition) { return registers_(condition) >= 0; });
    };
    return *std::find_if(launch.variants.begin(), launch.variants.end() - 1, serves);
  }

  const Executable* executable_;
  Host* host_;
  Registers registers_;
  std::vector<int64_t> arguments_;
  size_t next_ = 0;
};

}  // namespace

Executable::Executable(Program program, BuildKernel build)
    : program_(std::move(program)), build_(std::move(build)), code_(program_.kernels.size()) {}

const LoadedKernel& Executable::kernel(int number) const {
  Code& code = code_[number];
  if (const LoadedKernel* ready = code.ready.load(std::memory_order_acquire)) return *ready;
  // Threads that race each build it. A lock would stay locked in a process that is forked meanwhile.
  std::shared_ptr<const LoadedKernel> built = build_(program_.kernels[number]);
  const LoadedKernel* winner = nullptr;
  if (!code.ready.compare_exchange_strong(winner, built.get(), std::memory_order_acq_rel)) return *winner;
  code.owner = std::move(built);
  return *code.owner;
}

void Executable::run(Host& host) const { Run(*this, host).to_end(); }

}  // namespace ferrite

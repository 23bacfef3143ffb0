#include "runtime/run.h"

#include <algorithm>
#include <bit>
#include <map>

#include "runtime/cuda_blas.h"
#include "support/ranges.h"
#include "symbolic/division.h"

namespace ferrite {
namespace {

template <class Work>
void explaining_errors(std::span<const instruction::Launch* const> launches, Work work) {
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

int64_t compute(instruction::Compute::Op op, int64_t a, int64_t b) {
  using Op = instruction::Compute::Op;
  if (op == Op::add) return static_cast<int64_t>(static_cast<uint64_t>(a) + b);
  if (op == Op::mul) return static_cast<int64_t>(static_cast<uint64_t>(a) * b);
  if (op == Op::floor_div) return floor_div(a, b);
  return op == Op::min ? std::min(a, b) : std::max(a, b);
}

}  // namespace

Run::Run(const Executable& executable, Host& host)
    : executable_(&executable), host_(&host), registers_(executable.program().register_count) {}

int Run::perform(int at, const Detour* detour) {
  detour_ = detour;
  next_ = at + 1;
  std::visit(*this, program().instructions[at]);
  return next_;
}

bool Run::is_cpu_launch(int at) const {
  const auto* launch = std::get_if<instruction::Launch>(&program().instructions[at]);
  return launch != nullptr && program().kernels[launch->variants.front().kernel].device.kind == DeviceKind::cpu;
}

int Run::perform_cpu_launches(int at, const std::function<bool(int)>& may_take) {
  std::vector<const instruction::Launch*> launches;
  std::vector<const LoadedKernel*> kernels;
  std::vector<LaunchRequest> requests;
  std::vector<std::vector<int64_t>> arguments;
  std::vector<Slot> released;
  for (; at < length(program().instructions) && may_take(at); ++at) {
    const Instruction& step = program().instructions[at];
    if (is_cpu_launch(at)) {
      const auto& launch = std::get<instruction::Launch>(step);
      const auto [kernel, request] = prepare(launch, arguments.emplace_back(launch.arguments.size()));
      if (request.tasks <= 0) continue;
      launches.push_back(&launch);
      explaining_errors({&launches.back(), 1}, [&] { kernels.push_back(&executable_->kernel(kernel)); });
      requests.push_back(request);
    } else if (const auto* release = std::get_if<instruction::Release>(&step)) {
      released.push_back(release->slot);
    } else if (std::holds_alternative<instruction::Compute>(step) ||
               std::holds_alternative<instruction::Expose>(step) ||
               (std::holds_alternative<instruction::Allocate>(step) && released.empty())) {
      // An allocation waits for the memory that it may reuse.
      perform(at);
    } else {
      break;
    }
  }
  if (!requests.empty()) explaining_errors(launches, [&] { launch_in_turn(kernels, requests); });
  for (const Slot slot : released) host_->release(slot);
  return at;
}

void Run::multiply(const instruction::Matmul& product, const std::function<void(std::optional<Extent>)>& announce) {
  const Device device = product.result.spec.device;
  const std::optional<BlasSettings> settings = device.kind == DeviceKind::cuda ? host_->blas_settings() : std::nullopt;
  if (BlasPlan* plan = settings ? find_blas_plan(product, registers_, *settings) : nullptr) {
    const int64_t bytes = plan->workspace_bytes();
    void* const workspace = bytes > 0 ? host_->allocate_arena(spare_slot(0), device, bytes) : nullptr;
    if (announce) announce(Extent{std::bit_cast<int64_t>(workspace), bytes});
    const bool is_launched = plan->launch(product, registers_, workspace, host_->stream(device));
    if (bytes > 0) host_->release(spare_slot(0));
    if (is_launched) return;
  }
  if (announce) announce(std::nullopt);
  host_->matmul(product, registers_);
}

void Run::operator()(const instruction::Compute& it) {
  registers_[it.result] = compute(it.op, registers_(it.a), registers_(it.b));
}

void Run::operator()(const instruction::Draw& it) {
  const RandomState state = host_->draw(it.device);
  registers_[it.seed] = state.seed;
  registers_[it.offset] = state.offset;
}

void Run::operator()(const instruction::Jump& it) {
  if (registers_(it.unless) != 0) return;
  if (it.target < next_) host_->end_round();
  next_ = it.target;
}

void Run::operator()(const instruction::Launch& it) {
  arguments_.resize(it.arguments.size());
  const auto [kernel, request] = prepare(it, arguments_);
  if (request.tasks <= 0) return;
  const instruction::Launch* const launch = &it;
  explaining_errors({&launch, 1}, [&] { executable_->kernel(kernel).launch(request); });
}

void Run::operator()(const instruction::Batch& it) {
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

std::pair<int, LaunchRequest> Run::prepare(const instruction::Launch& launch, std::span<int64_t> arguments) {
  std::ranges::transform(launch.arguments, arguments.begin(), std::cref(registers_));
  const instruction::Launch::Variant& variant = choose_variant(launch, arguments);
  const Device device = executable_->program().kernels[variant.kernel].device;
  const bool is_on_cpu = device.kind == DeviceKind::cpu;
  return {variant.kernel,
          {arguments, registers_(variant.tasks), registers_(variant.group),
           is_on_cpu ? host_->thread_pool() : ThreadPool(), is_on_cpu ? nullptr : host_->stream(device), detour_}};
}

const instruction::Launch::Variant& Run::choose_variant(const instruction::Launch& launch,
                                                        std::span<const int64_t> arguments) const {
  int64_t address_bits = 0;
  for (int k = 0; k < launch.buffer_count; ++k) address_bits |= arguments[k];
  const auto serves = [&](const instruction::Launch::Variant& variant) {
    return (address_bits & (variant.alignment - 1)) == 0 &&
           std::ranges::all_of(variant.conditions, [&](const Number& condition) { return registers_(condition) >= 0; });
  };
  return *std::find_if(launch.variants.begin(), launch.variants.end() - 1, serves);
}

}  // namespace ferrite

#include "bridge/torch_program.h"

#include <ATen/Parallel.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/ops/addmm.h>
#include <ATen/ops/bmm.h>
#include <ATen/ops/empty_strided.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/mm.h>
#include <c10/core/GradMode.h>
#include <torch/csrc/stable/c/shim.h>

#include <bit>
#include <chrono>
#include <map>

#include "bridge/allocation.h"
#include "bridge/builtins.h"
#include "bridge/cpu_arena.h"
#include "bridge/interruptible.h"
#include "bridge/library_settings.h"
#include "bridge/python_values.h"
#include "bridge/random_draws.h"
#include "bridge/recordable.h"
#include "bridge/replay_memory.h"
#include "bridge/scalar_types.h"
#include "bridge/streams.h"
#include "bridge/torch_replay.h"
#include "bridge/triton_call.h"
#include "support/ranges.h"
#include "types/builtins.h"

namespace ferrite {
namespace {

at::DimVector evaluated(const std::vector<Number>& numbers, const Registers& registers) {
  at::DimVector values;
  for (const Number& number : numbers) values.push_back(registers(number));
  return values;
}

at::TensorOptions options_of(const TensorSpec& spec) {
  return at::dtype(to_torch(spec.dtype)).device(to_torch(spec.device));
}

bool lies_as(const at::Tensor& tensor, at::IntArrayRef strides) {
  for (int64_t d = 0; d < tensor.dim(); ++d) {
    if (tensor.size(d) > 1 && tensor.stride(d) != strides[d]) return tensor.numel() == 0;
  }
  return !tensor.is_neg() && !tensor._is_zerotensor();
}

/// A copy with the given strides. Where one is zero, the elements along it are equal, and the first stands for all.
at::Tensor restrided(const at::Tensor& tensor, at::IntArrayRef strides) {
  at::Tensor copy = at::empty_strided(tensor.sizes(), strides, tensor.options());
  at::Tensor to = copy;
  at::Tensor from = tensor;
  for (int64_t d = 0; d < tensor.dim(); ++d) {
    if (strides[d] != 0) continue;
    to = to.slice(d, 0, 1);
    from = from.slice(d, 0, 1);
  }
  to.copy_(from);
  return copy;
}

void run_on_pool(int64_t begin, int64_t end, int64_t grain, void (*body)(int64_t, int64_t, void*), void* context) {
  check(torch_parallel_for(begin, end, grain, body, context) == AOTI_TORCH_SUCCESS, "PyTorch's thread pool failed");
}

class TorchHost final : public Host {
 public:
  TorchHost(const std::vector<BoundCall>& calls, std::vector<c10::IValue>& slots, int input_count, int handed_out,
            bool calls_triton)
      : calls_(&calls),
        slots_(&slots),
        input_count_(input_count),
        handed_out_(handed_out),
        calls_triton_(calls_triton) {}

  int64_t read(const instruction::Read& what) override {
    using Part = instruction::Read::Part;
    const c10::IValue& held = value(what.slot);
    if (what.part == Part::truth) return (held.isTensor() ? held.toTensor().item() : held.toScalar()).toBool() ? 1 : 0;
    if (what.part == Part::integer) {
      const c10::Scalar number = held.isTensor() ? held.toTensor().item() : held.toScalar();
      return held.isTensor() && number.isFloatingPoint() ? std::bit_cast<int64_t>(number.toDouble()) : number.toLong();
    }
    return what.part == Part::size ? held.toTensor().size(what.dimension) : held.toTensor().stride(what.dimension);
  }

  void* expose(const instruction::Expose& what, const Registers& registers) override {
    at::Tensor& tensor = value(what.slot).toTensor();
    const at::DimVector sizes = evaluated(what.spec.sizes, registers);
    const at::DimVector strides = evaluated(what.spec.strides, registers);
    TORCH_CHECK(tensor.defined(), "Ferrite expected a tensor of sizes ", at::IntArrayRef(sizes), " and got None");
    TORCH_CHECK(tensor.sizes() == at::IntArrayRef(sizes) && tensor.scalar_type() == to_torch(what.spec.dtype) &&
                    tensor.device() == to_torch(what.spec.device),
                "Ferrite expected a ", to_torch(what.spec.dtype), " tensor of sizes ", at::IntArrayRef(sizes), " on ",
                to_torch(what.spec.device), " and got ", tensor.scalar_type(), " ", tensor.sizes(), " on ",
                tensor.device(), ". If a custom operator made it, its fake kernel disagrees with its real one.");
    TORCH_CHECK(tensor.has_storage(),
                "Ferrite got a tensor without memory of its own, such as a batched gradient. Instead of vectorize=True "
                "or is_grads_batched=True, use torch.func.jacrev or vmap inside the compiled function.");
    if (!lies_as(tensor, strides)) {
      TORCH_CHECK(!what.is_written || what.slot >= input_count_, "Ferrite expected to write to strides ",
                  at::IntArrayRef(strides), " and got ", tensor.strides());
      tensor = restrided(tensor, strides);
    }
    // Only a write may unshare a copy-on-write tensor.
    void* address = what.is_written ? tensor.mutable_data_ptr() : const_cast<void*>(tensor.const_data_ptr());
    TORCH_CHECK(address != nullptr || tensor.numel() == 0, "Ferrite got a tensor that has no data");
    return address;
  }

  void* allocate(const instruction::Allocate& what, const Registers& registers) override {
    const TensorSpec& spec = what.spec;
    value(what.slot) = allocate_tensor(evaluated(spec.sizes, registers), evaluated(spec.strides, registers),
                                       to_torch(spec.dtype), to_torch(spec.device));
    return value(what.slot).toTensor().mutable_data_ptr();
  }

  void* allocate_arena(Slot slot, Device device, int64_t bytes) override {
    if (device.kind == DeviceKind::cpu) return cpu_arenas_.try_emplace(slot, bytes).first->second.address();
    value(slot) = allocate_tensor({bytes}, {1}, at::kByte, to_torch(device));
    return value(slot).toTensor().mutable_data_ptr();
  }

  void view(const instruction::View& what, const Registers& registers) override {
    const at::Tensor& base = value(what.base).toTensor();
    auto view = c10::make_intrusive<c10::TensorImpl>(c10::TensorImpl::VIEW, c10::Storage(base.storage()),
                                                     base.key_set(), base.dtype());
    view->set_sizes_and_strides(evaluated(what.spec.sizes, registers), evaluated(what.spec.strides, registers),
                                base.storage_offset() + registers(what.offset));
    // So that autograd notices a write to the base of a saved view.
    if (!base.is_inference()) view->set_version_counter(base.unsafeGetTensorImpl()->version_counter());
    value(what.slot) = at::Tensor(std::move(view));
  }

  void copy(Slot slot, Slot from) override { value(slot) = value(from); }

  void release(Slot slot) override {
    value(slot) = c10::IValue();
    cpu_arenas_.erase(slot);
  }

  void end_round() override {
    const auto now = std::chrono::steady_clock::now();
    if (!last_look_) last_look_ = now;
    if (now - *last_look_ < std::chrono::milliseconds(100)) return;
    last_look_ = now;
    raise_if_interrupted();
  }

  RandomState draw(Device device) override { return draws_.next(device); }

  void matmul(const instruction::Matmul& what, const Registers& registers) override {
    check(!ReplayMemory::is_recording(),
          "PyTorch must compute a matrix product, and would keep its workspace for good");
    const at::AutoDispatchBelowADInplaceOrView below_autograd;
    const auto borrow = [&](const instruction::Matmul::Matrix& matrix) {
      const at::DimVector sizes = evaluated(matrix.spec.sizes, registers);
      const at::DimVector strides = evaluated(matrix.spec.strides, registers);
      return at::for_blob(std::bit_cast<void*>(registers(matrix.address)), sizes)
          .strides(strides)
          .options(options_of(matrix.spec))
          .target_device(to_torch(matrix.spec.device))
          .make_tensor();
    };
    at::Tensor result = borrow(what.result);
    if (what.addend) {
      at::addmm_out(result, borrow(*what.addend), borrow(what.left), borrow(what.right));
    } else if (result.dim() == 2) {
      at::mm_out(result, borrow(what.left), borrow(what.right));
    } else {
      at::bmm_out(result, borrow(what.left), borrow(what.right));
    }
  }

  void call(const instruction::ExternCall& what, const Registers& registers) override {
    c10::SmallVector<c10::IValue*> operands;
    for (Slot slot : what.operands) operands.push_back(&value(slot));
    std::vector<c10::IValue> results = (*calls_)[what.callee]({operands.data(), operands.size()}, registers);
    check(results.size() >= what.results.size(), "an operator gave {} results, and {} when traced", results.size(),
          what.results.size());
    for (int k = 0; k < length(what.results); ++k) value(what.results[k]) = std::move(results[k]);
  }

  ThreadPool thread_pool() override { return {run_on_pool, at::in_parallel_region() ? 1 : at::get_num_threads()}; }

  void* stream(Device device) override { return current_stream(device).native_handle(); }

  std::optional<BlasSettings> blas_settings() override { return current_blas_settings(); }

  ReplayHost* replay_host(Device device) override {
    if (calls_triton_ && triton_has_launch_hooks()) return nullptr;
    replay_host_ = make_replay_host(*slots_, handed_out_, device);
    return replay_host_.get();
  }

 private:
  c10::IValue& value(Slot slot) { return (*slots_)[slot]; }

  const std::vector<BoundCall>* calls_;
  std::vector<c10::IValue>* slots_;
  int input_count_;
  int handed_out_;
  bool calls_triton_;
  RandomDraws draws_;
  std::unique_ptr<ReplayHost> replay_host_;
  std::map<Slot, CpuArena> cpu_arenas_;
  std::optional<std::chrono::steady_clock::time_point> last_look_;  // for Ctrl-C, which takes the GIL
};

BoundCall bind_callee(const Callee& callee) {
  if (callee.name == kTritonCallee) return bind_triton_call(callee);
  if (callee.name.starts_with("python:")) return bind_python_call(callee);
  return callee.name.starts_with(builtin::kPrefix) ? bind_builtin(callee) : bind_operator(callee);
}

}  // namespace

TorchProgram::TorchProgram(std::unique_ptr<Executable> executable)
    : executable_(std::move(executable)),
      calls_(mapped(program().callees, bind_callee)),
      calls_triton_(std::ranges::count(program().callees, kTritonCallee, &Callee::name) > 0) {
  executable_->allow_replay(is_recordable);
}

std::vector<c10::IValue> TorchProgram::run(std::vector<c10::IValue> arguments, std::span<const c10::IValue> constants,
                                           int handed_out) const {
  // The graph already holds autograd's work and autocast's casts.
  const c10::NoGradGuard no_grad;
  const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
  std::vector<c10::IValue> slots(executable_->slot_count());
  const int input_count = length(arguments) + length(constants);
  check(input_count <= program().slot_count, "the graph takes fewer than {} arguments", arguments.size());
  std::ranges::copy(constants, std::ranges::move(arguments, slots.begin()).out);
  TorchHost host(calls_, slots, input_count, handed_out, calls_triton_);
  try {
    executable_->run(host);
  } catch (const IndexError& error) {
    C10_THROW_ERROR(IndexError, error.what());
  }
  return mapped(program().outputs, [&](Slot output) { return slots[output]; });
}

}  // namespace ferrite

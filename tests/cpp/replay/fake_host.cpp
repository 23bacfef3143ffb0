#include "replay/fake_host.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "fake_driver/driver.h"
#include "support/ranges.h"

namespace ferrite::fake {

std::shared_ptr<uint64_t> Pool::take(int64_t count) {
  constexpr size_t kAlignment = 256;
  std::vector<uint64_t*>& free = blocks_->free[count];
  if (free.empty()) {
    std::vector<uint64_t>& block = blocks_->all.emplace_back(count + kAlignment);
    void* start = block.data();
    size_t room = block.size() * sizeof(uint64_t);
    free.push_back(static_cast<uint64_t*>(std::align(kAlignment, count * sizeof(uint64_t), start, room)));
  }
  uint64_t* const taken = free.back();
  free.pop_back();
  return {taken, [blocks = blocks_, count](uint64_t* first) {
            std::fill_n(first, count, 0xDEAD);
            blocks->free[count].push_back(first);
          }};
}

class Machine::RunHost final : public Host, public ReplayHost {
 public:
  RunHost(Machine& machine, const Program& program, std::vector<Vector>& slots, int handed_out)
      : machine_(&machine), program_(&program), slots_(&slots), handed_out_(handed_out), pool_(&machine.user_pool_) {}

  int64_t read(const instruction::Read& what) override { return at(what.slot).count; }
  void* expose(const instruction::Expose& what, const Registers& /*registers*/) override {
    return at(what.slot).first.get();
  }
  void* allocate(const instruction::Allocate& what, const Registers& registers) override {
    return make(what.slot, registers(what.spec.sizes[0]));
  }
  void* allocate_arena(Slot slot, Device /*device*/, int64_t bytes) override { return make(slot, bytes / kWord); }
  void view(const instruction::View& what, const Registers& registers) override {
    const std::shared_ptr<uint64_t>& base = at(what.base).first;
    at(what.slot) = {{base, base.get() + registers(what.offset)}, registers(what.spec.sizes[0])};
  }
  void copy(Slot slot, Slot from) override { at(slot) = at(from); }
  void release(Slot slot) override { at(slot) = {}; }
  void end_round() override {}
  RandomState draw(Device /*device*/) override { return {7, ++machine_->draws_}; }

  void matmul(const instruction::Matmul& what, const Registers& registers) override {
    const auto place = [&](const auto& matrix) { return std::bit_cast<uint64_t*>(registers(matrix.address)); };
    launch(place(what.result), place(what.left), place(what.right), registers(what.result.spec.sizes[0]));
  }

  void call(const instruction::ExternCall& what, const Registers& /*registers*/) override {
    check(stream_ == nullptr || program_->callees[what.callee].name == "recordable", "cannot wait in a capture");
    const Vector& a = at(what.operands[0]);
    launch(make(what.results[0], a.count), a.first.get(), at(what.operands[1]).first.get(), a.count);
  }

  ThreadPool thread_pool() override { return {}; }
  void* stream(Device /*device*/) override { return stream_; }
  std::optional<BlasSettings> blas_settings() override { return std::nullopt; }
  ReplayHost* replay_host(Device /*device*/) override { return this; }

  int64_t library_settings() override { return 0; }
  std::optional<Appearance> inspect(Slot slot) override {
    return Appearance{{std::bit_cast<int64_t>(at(slot).first.get()), at(slot).count * kWord}, at(slot).count};
  }
  std::any blueprint(Slot slot) override { return at(slot).count; }
  void build(Slot slot, const std::any& blueprint) override { make(slot, std::any_cast<int64_t>(blueprint)); }
  void copy_elements(Slot to, Slot from) override { std::ranges::copy(at(from).elements(), at(to).first.get()); }
  bool hands_out(int number) override { return number < handed_out_; }
  void allocate_steadily(const std::function<void()>& work) override {
    if (!machine_->has_steady_memory) throw std::bad_alloc();
    with(machine_->steady_pool_, nullptr, work);
  }
  Scratch record(const std::function<void()>& work) override {
    with(*machine_->scratch_pool_, this, work);
    return {nullptr, machine_->scratch_pool_};
  }
  void note_launch(void* /*scratch_memory*/) override {}

 private:
  static constexpr int64_t kWord = sizeof(uint64_t);

  Vector& at(Slot slot) { return slots_->at(slot); }
  uint64_t* make(Slot slot, int64_t count) { return (at(slot) = {pool_->take(count), count}).first.get(); }

  void launch(uint64_t* out, const uint64_t* a, const uint64_t* b, int64_t count) {
    enqueue(stream_,
            [=] { std::transform(a, a + count, b, out, [](uint64_t x, uint64_t y) { return mix(x, y, 1); }); });
  }

  void with(Pool& pool, void* stream, const std::function<void()>& work) {
    const std::shared_ptr<void> restore(nullptr, [this](void*) {
      pool_ = &machine_->user_pool_;
      stream_ = nullptr;
    });
    pool_ = &pool;
    stream_ = stream;
    work();
  }

  Machine* machine_;
  const Program* program_;
  std::vector<Vector>* slots_;
  int handed_out_;
  Pool* pool_;
  void* stream_ = nullptr;
};

std::vector<Vector> Machine::run(const Executable& executable, std::vector<Vector> inputs, int handed_out) {
  inputs.resize(executable.slot_count());
  RunHost host(*this, executable.program(), inputs, handed_out);
  executable.run(host);
  return mapped(executable.program().outputs, [&](Slot output) { return inputs[output]; });
}

std::unique_ptr<Executable> load(Program program, bool replays) {
  auto executable = std::make_unique<Executable>(
      std::move(program), [](const KernelRecipe& kernel) { return load_cuda_kernel(kernel.recipe, 0); });
  if (!replays) return executable;
  executable->allow_replay(
      [](const Callee& callee) { return callee.name == "waits" ? Recordable::no : Recordable::with_copies; });
  return executable;
}

}  // namespace ferrite::fake

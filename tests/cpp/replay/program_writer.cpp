#include "replay/program_writer.h"

#include <utility>

#include "support/ranges.h"

namespace ferrite::fake {
namespace {

namespace does = instruction;

constexpr Device kGpu{DeviceKind::cuda, 0};

}  // namespace

ProgramWriter::ProgramWriter(int input_count) {
  program_.kernels = {{kGpu, "single"}, {kGpu, "batched"}};
  for (int k = 0; k < input_count; ++k) define();
  const Number count{fresh_register()};
  bytes_ = {fresh_register()};
  spec_ = {DType::i64, kGpu, {count}, {{0, 1}}};
  emit(does::Read{0, does::Read::Part::size, 0, count.base}, {0});
  emit(does::Compute{does::Compute::Op::mul, bytes_.base, count, {0, sizeof(int64_t)}}, {});
}

int ProgramWriter::kernel(int a, int b) {
  const int out = allocate();
  emit(launch(0, out, a, b, {0, out}), {out, a, b});
  return out;
}

int ProgramWriter::random_kernel(int a, int b) {
  const does::Draw draw{kGpu, fresh_register(), fresh_register()};
  emit(draw, {});
  const int out = allocate();
  emit(launch(0, out, a, b, {draw.offset}), {out, a, b});
  return out;
}

int ProgramWriter::batch(int a, int b) {
  const int first = allocate();
  const int second = allocate();
  emit(does::Batch{{launch(1, first, a, a, {}), launch(1, second, a, b, {})}}, {first, second, a, b});
  return second;
}

int ProgramWriter::product(int a, int b) {
  const int out = allocate();
  emit(does::Matmul{{address_of(out), spec_}, {address_of(a), spec_}, {address_of(b), spec_}}, {out, a, b});
  return out;
}

int ProgramWriter::call(const std::string& name, int a, int b) {
  const int out = define();
  program_.callees.push_back({name});
  emit(does::ExternCall{length(program_.callees) - 1, {values_[a].slot, values_[b].slot}, {values_[out].slot}},
       {out, a, b});
  return out;
}

int ProgramWriter::through_arena(int a, int b) {
  const Register bytes = fresh_register();
  const Register start = fresh_register();
  const Register middle = fresh_register();
  const int first = define(Number{start});
  emit(does::Compute{does::Compute::Op::add, bytes, bytes_, bytes_}, {});
  emit(does::AllocateArena{values_[first].slot, kGpu, {bytes}, start}, {});
  emit(does::Compute{does::Compute::Op::add, middle, {start}, bytes_}, {});
  const int second = define(Number{middle});
  emit(launch(0, first, a, b, {}), {a, b});
  emit(launch(0, second, b, a, {}), {a, b});
  kernel(first, second);
  return forget(first, value_count() - 1);
}

int ProgramWriter::loop(int a, int b) {
  address_of(b);
  const int carried = define();
  const Register left = fresh_register();
  emit(does::Copy{values_[carried].slot, values_[a].slot}, {a});
  emit(does::Compute{does::Compute::Op::add, left, {0, 3}, {}}, {});
  const int start = length(program_.instructions);
  emit(does::Jump{0, {left}}, {});
  const int given = define();
  emit(does::Copy{values_[given].slot, values_[carried].slot}, {});
  const int next = kernel(product(kernel(given, b), b), given);
  emit(does::Copy{values_[carried].slot, values_[next].slot}, {next});
  emit(does::Compute{does::Compute::Op::add, left, {left}, {0, -1}}, {});
  emit(does::Jump{start, {}}, {});
  std::get<does::Jump>(program_.instructions[start]).target = length(program_.instructions);
  const int result = define();
  emit(does::Copy{values_[result].slot, values_[carried].slot}, {carried, b});
  return forget(carried, result);
}

int ProgramWriter::forget(int first, int result) {
  hidden_.insert(hidden_.end(), values_.begin() + first, values_.begin() + result);
  values_.erase(values_.begin() + first, values_.begin() + result);
  return first;
}

int ProgramWriter::view(int a) {
  const int out = define(address_of(a));
  emit(does::View{values_[out].slot, values_[a].slot, spec_, {}}, {out, a});
  return out;
}

void ProgramWriter::overwrite(int a, int b) { emit(launch(0, a, a, b, {}), {a, b}); }

Program ProgramWriter::finish(const std::vector<int>& outputs) && {
  const std::vector<Instruction> steps = std::exchange(program_.instructions, {});
  values_.insert(values_.end(), hidden_.begin(), hidden_.end());
  std::vector<int> places;
  for (size_t at = 0; at < steps.size(); ++at) {
    places.push_back(length(program_.instructions));
    program_.instructions.push_back(steps[at]);
    for (int value = 0; value < value_count(); ++value) {
      if (values_[value].last_use == at && !contains(outputs, value))
        program_.instructions.emplace_back(does::Release{values_[value].slot});
    }
  }
  for (Instruction& step : program_.instructions) {
    if (auto* jump = std::get_if<does::Jump>(&step)) jump->target = places[jump->target];
  }
  program_.outputs = mapped(outputs, [&](int value) { return values_[value].slot; });
  return std::move(program_);
}

int ProgramWriter::define(std::optional<Number> address) {
  values_.push_back({program_.slot_count++, address, program_.instructions.size()});
  return value_count() - 1;
}

int ProgramWriter::allocate() {
  const Register address = fresh_register();
  const int value = define(Number{address});
  emit(does::Allocate{values_[value].slot, spec_, address}, {});
  return value;
}

Number ProgramWriter::address_of(int value) {
  std::optional<Number>& address = values_[value].address;
  if (!address) {
    address = Number{fresh_register()};
    emit(does::Expose{values_[value].slot, spec_, false, address->base}, {value});
  }
  return *address;
}

does::Launch ProgramWriter::launch(int kernel, int out, int a, int b, Number scalar) {
  does::Launch made{.buffer_count = 3, .variants = {{{}, 1, kernel, {0, 1}, {0, 1}}}, .points = spec_.sizes[0]};
  for (int value : {out, a, b}) {
    made.accesses.push_back({address_of(value), bytes_, made.accesses.empty()});
    made.arguments.push_back(address_of(value));
  }
  made.arguments.insert(made.arguments.end(), {spec_.sizes[0], scalar});
  return made;
}

void ProgramWriter::emit(Instruction step, const std::vector<int>& used) {
  for (int value : used) values_[value].last_use = program_.instructions.size();
  program_.instructions.push_back(std::move(step));
}

}  // namespace ferrite::fake

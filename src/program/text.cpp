#include "program/text.h"

#include <array>

#include "support/format.h"
#include "support/ranges.h"

namespace ferrite {

// NOLINTNEXTLINE(misc-use-anonymous-namespace): `format` would not find it there
static std::string to_string(const Number& number) {
  if (number.base == 0) return to_string(number.addend);
  return number.addend == 0 ? format("r{}", number.base) : format("r{}+{}", number.base, number.addend);
}

// NOLINTNEXTLINE(misc-use-anonymous-namespace): `format` would not find it there
static std::string to_string(const TensorSpec& spec) {
  return format("{}[{}]{{{}}}@{}", spec.dtype, join(spec.sizes), join(spec.strides), spec.device);
}

namespace {

std::string slots(const std::vector<Slot>& list) {
  return join(list, ", ", [](Slot slot) { return format("t{}", slot); });
}

struct Printer {
  const Program* program;

  std::string operator()(const instruction::Compute& it) const {
    const char* name =
        std::to_array<const char*>({"add", "mul", "floor_div", "min", "max"}).at(static_cast<size_t>(it.op));
    return format("r{} = {} {}, {}", it.result, name, it.a, it.b);
  }
  std::string operator()(const instruction::Read& it) const {
    if (it.part == instruction::Read::Part::integer) return format("r{} = t{}", it.result, it.slot);
    if (it.part == instruction::Read::Part::truth) return format("r{} = t{} is true", it.result, it.slot);
    return format("r{} = t{}.{}({})", it.result, it.slot, it.part == instruction::Read::Part::size ? "size" : "stride",
                  it.dimension);
  }
  std::string operator()(const instruction::Expose& it) const {
    return format("r{} = expose t{} as {}", it.address, it.slot, it.spec);
  }
  std::string operator()(const instruction::Allocate& it) const {
    return format("t{}, r{} = allocate {}", it.slot, it.address, it.spec);
  }
  std::string operator()(const instruction::AllocateArena& it) const {
    return format("t{}, r{} = arena of {} bytes @{}", it.slot, it.address, it.bytes, it.device);
  }
  std::string operator()(const instruction::Release& it) const { return format("release t{}", it.slot); }
  std::string operator()(const instruction::View& it) const {
    return format("t{} = view t{} from {} as {}", it.slot, it.base, it.offset, it.spec);
  }
  std::string operator()(const instruction::Copy& it) const { return format("t{} = t{}", it.slot, it.from); }
  std::string operator()(const instruction::Draw& it) const {
    return format("r{}, r{} = draw @{}", it.seed, it.offset, it.device);
  }
  std::string operator()(const instruction::Launch& it) const {
    const auto name = [](const instruction::Launch::Variant& variant) { return format("k{}", variant.kernel); };
    return format("launch {} ({})  # {}", join(it.variants, " or ", name), join(it.arguments), as_comment(it.origin));
  }
  std::string operator()(const instruction::Batch& it) const {
    return "batch" +
           join(it.launches, "", [&](const instruction::Launch& launch) { return "\n        " + (*this)(launch); });
  }
  std::string operator()(const instruction::Matmul& it) const {
    const auto matrix = [](const instruction::Matmul::Matrix& m) { return format("{} as {}", m.address, m.spec); };
    return format("matmul {} = {} * {}{}", matrix(it.result), matrix(it.left), matrix(it.right),
                  it.addend ? " + " + matrix(*it.addend) : "");
  }
  std::string operator()(const instruction::ExternCall& it) const {
    return format("({}) = {}({})", slots(it.results), program->callees[it.callee].name, slots(it.operands));
  }
  std::string operator()(const instruction::Jump& it) const {
    return format("jump to {}{}", it.target, it.unless.base != 0 ? format(" unless {}", it.unless) : "");
  }
};

}  // namespace

std::string describe(const Program& program) {
  std::string text;
  for (int at = 0; at < length(program.instructions); ++at) {
    text += format("{:>4}  {}\n", at, std::visit(Printer{&program}, program.instructions[at]));
  }
  return text + format("return {}\n", slots(program.outputs));
}

}  // namespace ferrite

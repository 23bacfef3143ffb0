#include "program/archive.h"

#include <algorithm>

#include "support/archive.h"

namespace ferrite {

FERRITE_ARCHIVE_FIELDS(Device, kind, index)
FERRITE_ARCHIVE_FIELDS(OperandRef, position)
FERRITE_ARCHIVE_FIELDS(Number, base, addend)
FERRITE_ARCHIVE_FIELDS(BasicArgument<Number>, value)
FERRITE_ARCHIVE_FIELDS(TensorSpec, dtype, device, sizes, strides)
FERRITE_ARCHIVE_FIELDS(Callee, name, arguments)
FERRITE_ARCHIVE_FIELDS(KernelRecipe, device, recipe)
FERRITE_ARCHIVE_FIELDS(Program, register_count, slot_count, instructions, outputs, callees, kernels, may_replay)

namespace instruction {

FERRITE_ARCHIVE_FIELDS(Compute, op, result, a, b)
FERRITE_ARCHIVE_FIELDS(Read, slot, part, dimension, result)
FERRITE_ARCHIVE_FIELDS(Expose, slot, spec, is_written, address)
FERRITE_ARCHIVE_FIELDS(Allocate, slot, spec, address)
FERRITE_ARCHIVE_FIELDS(AllocateArena, slot, device, bytes, address)
FERRITE_ARCHIVE_FIELDS(Release, slot)
FERRITE_ARCHIVE_FIELDS(View, slot, base, spec, offset)
FERRITE_ARCHIVE_FIELDS(Copy, slot, from)
FERRITE_ARCHIVE_FIELDS(Draw, device, seed, offset)
FERRITE_ARCHIVE_FIELDS(Launch::Variant, conditions, alignment, kernel, tasks, group)
FERRITE_ARCHIVE_FIELDS(Launch::Check, complaint, origin)
FERRITE_ARCHIVE_FIELDS(Launch::Access, address, bytes, is_written)
FERRITE_ARCHIVE_FIELDS(Launch, arguments, buffer_count, variants, accesses, points, origin, checks)
FERRITE_ARCHIVE_FIELDS(Batch, launches)
FERRITE_ARCHIVE_FIELDS(Matmul::Matrix, address, spec)
FERRITE_ARCHIVE_FIELDS(Matmul, result, left, right, addend)
FERRITE_ARCHIVE_FIELDS(ExternCall, callee, operands, results)
FERRITE_ARCHIVE_FIELDS(Jump, target, unless)

}  // namespace instruction

std::string to_bytes(const Program& program) { return archived(program); }

Program program_from_bytes(const std::string& bytes) { return unarchived<Program>(bytes); }

void relocate(Program& program, const std::map<std::string, std::string>& moved) {
  const auto update = [&](std::string& origin) {
    constexpr std::string_view kBeforeLocation = " at ";
    const size_t at = origin.find(kBeforeLocation);
    if (at == std::string::npos) return;
    const size_t start = at + kBeforeLocation.size();
    if (const auto found = moved.find(origin.substr(start)); found != moved.end())
      origin = origin.substr(0, start) + found->second;
  };
  const auto update_launch = [&](instruction::Launch& launch) {
    update(launch.origin);
    for (instruction::Launch::Check& check : launch.checks) update(check.origin);
  };
  for (Instruction& step : program.instructions) {
    if (auto* launch = std::get_if<instruction::Launch>(&step)) update_launch(*launch);
    if (auto* batch = std::get_if<instruction::Batch>(&step)) std::ranges::for_each(batch->launches, update_launch);
  }
}

}  // namespace ferrite

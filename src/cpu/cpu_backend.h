#pragma once
#include <memory>
#include <optional>

#include "cpu/processor.h"
#include "kernel/backend.h"
#include "program/cpu_code.h"

namespace ferrite {

/// The widest set that this processor runs. An x86 processor without AVX2, FMA and F16C has none.
std::optional<InstructionSet> host_instruction_set(bool allows_avx512 = true);
bool host_has_amx();

/// Compiles for `set`, whatever the host is. A kernel's results do not depend on how its tasks are shared out.
///
///     Kernel ─ plan.h ─► Plan ─ loop_nest.h ─► LLVM IR ─ code_generator.h ─► ELF object ─ link.h ─► code
std::unique_ptr<Backend> make_cpu_backend(InstructionSet set);
std::unique_ptr<Backend> make_cpu_backend(const cpu::Processor& processor);

}  // namespace ferrite

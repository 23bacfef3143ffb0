#include "cpu/code_generator.h"

#include <llvm-c/Target.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/ErrorHandling.h>
#include <llvm/Target/TargetMachine.h>

#include <tuple>

#include "support/error.h"

namespace ferrite::cpu {
namespace {

class LlvmError : public Error {
 public:
  explicit LlvmError(std::string_view reason) : Error(format("LLVM failed: {}", reason)) {}
};

void throw_if_error(const llvm::DiagnosticInfo* diagnostic, void* /*context*/) {
  if (diagnostic->getSeverity() != llvm::DS_Error) return;
  std::string text;
  llvm::raw_string_ostream stream(text);
  llvm::DiagnosticPrinterRawOStream printer(stream);
  diagnostic->print(printer);
  throw LlvmError(text);
}

/// Our copy of LLVM is private, so its global state is ours to set.
void initialize_llvm() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
  llvm::install_fatal_error_handler([](void*, const char* reason, bool) { throw LlvmError(reason); });
}

/// Everything of LLVM's that one compilation touches.
struct Compilation {
  std::unique_ptr<llvm::TargetMachine> machine;
  llvm::LLVMContext context;
  llvm::Module module{"ferrite", context};
  llvm::SmallString<0> text;
  llvm::raw_svector_ostream stream{text};
  std::unique_ptr<llvm::legacy::PassManager> passes;

  void run(const Processor& processor, const std::function<void(Builder&)>& emit, Output output) {
    context.setDiagnosticHandlerCallBack(throw_if_error);
    module.setTargetTriple(processor.triple);
    module.setDataLayout(machine->createDataLayout());
    Builder builder(module, processor);
    emit(builder);
    builder.finish();
    // The code generator trusts its input, and would crash on a mistake of ours.
    if (llvm::verifyModule(module, &stream)) fail("invalid LLVM IR: {}", std::string_view(text.str()));

    passes = std::make_unique<llvm::legacy::PassManager>();
    const auto type =
        output == Output::object ? llvm::CodeGenFileType::ObjectFile : llvm::CodeGenFileType::AssemblyFile;
    check(!machine->addPassesToEmitFile(*passes, stream, nullptr, type), "LLVM cannot emit code for {}", processor.set);
    passes->run(module);
    passes.reset();
  }
};

}  // namespace

CodeGenerator::CodeGenerator(const Processor& processor) : processor_(processor) {}

CodeGenerator::~CodeGenerator() = default;

std::unique_ptr<llvm::TargetMachine> CodeGenerator::take_machine() const {
  if (const std::scoped_lock lock(mutex_); !idle_machines_.empty()) {
    std::unique_ptr<llvm::TargetMachine> machine = std::move(idle_machines_.back());
    idle_machines_.pop_back();
    return machine;
  }
  static std::once_flag initialized;
  std::call_once(initialized, initialize_llvm);
  std::string problem;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(processor_.triple, problem);
  check(target != nullptr, "LLVM has no target {}: {}", processor_.triple, problem);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return std::unique_ptr<llvm::TargetMachine>(
      target->createTargetMachine(processor_.triple, "generic", processor_.features, options, llvm::Reloc::PIC_,
                                  llvm::CodeModel::Small, llvm::CodeGenOptLevel::Less));
}

std::string CodeGenerator::generate(const std::function<void(Builder&)>& emit, Output output) const {
  auto compilation = std::make_unique<Compilation>();
  compilation->machine = take_machine();
  try {
    compilation->run(processor_, emit, output);
  } catch (const LlvmError&) {
    // LLVM is built without exceptions, so this one skipped its clean-ups. Destroying what it left could crash.
    std::ignore = compilation.release();
    throw;
  }
  const std::scoped_lock lock(mutex_);
  idle_machines_.push_back(std::move(compilation->machine));
  return std::string(compilation->text);
}

}  // namespace ferrite::cpu

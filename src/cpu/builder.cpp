#include "cpu/builder.h"

#include <llvm/Analysis/InstSimplifyFolder.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include <algorithm>

#include "support/error.h"
#include "support/ranges.h"

namespace ferrite::cpu {
namespace {

constexpr int kWidestLoadBytes = kMostLanes * sizeof(double);

using IrBuilder = llvm::IRBuilder<llvm::InstSimplifyFolder>;

DType in_memory(DType dtype) { return dtype == DType::boolean ? DType::u8 : dtype; }
int bit_size(DType dtype) { return dtype == DType::boolean ? 1 : 8 * byte_size(dtype); }
llvm::Align alignment_of(DType dtype) { return llvm::Align(byte_size(dtype)); }

llvm::Value* float_operation(IrBuilder& ir, ScalarOp op, std::span<llvm::Value* const> in) {
  const auto intrinsic = [&](llvm::Intrinsic::ID id) {
    return ir.CreateIntrinsic(id, {in[0]->getType()}, {in.data(), in.size()});
  };
  switch (op) {
    case ScalarOp::neg:
      return ir.CreateFNeg(in[0]);
    case ScalarOp::abs:
      return intrinsic(llvm::Intrinsic::fabs);
    case ScalarOp::floor:
      return intrinsic(llvm::Intrinsic::floor);
    case ScalarOp::ceil:
      return intrinsic(llvm::Intrinsic::ceil);
    case ScalarOp::trunc:
      return intrinsic(llvm::Intrinsic::trunc);
    case ScalarOp::round:
      return intrinsic(llvm::Intrinsic::roundeven);
    case ScalarOp::sqrt:
      return intrinsic(llvm::Intrinsic::sqrt);
    case ScalarOp::fma:
      return intrinsic(llvm::Intrinsic::fma);
    case ScalarOp::add:
      return ir.CreateFAdd(in[0], in[1]);
    case ScalarOp::sub:
      return ir.CreateFSub(in[0], in[1]);
    case ScalarOp::mul:
      return ir.CreateFMul(in[0], in[1]);
    case ScalarOp::div:
      return ir.CreateFDiv(in[0], in[1]);
    case ScalarOp::min:
      return ir.CreateSelect(ir.CreateFCmpOLT(in[1], in[0]), in[1], in[0]);
    case ScalarOp::max:
      return ir.CreateSelect(ir.CreateFCmpOGT(in[1], in[0]), in[1], in[0]);
    case ScalarOp::eq:
      return ir.CreateFCmpOEQ(in[0], in[1]);
    case ScalarOp::ne:
      return ir.CreateFCmpUNE(in[0], in[1]);
    case ScalarOp::lt:
      return ir.CreateFCmpOLT(in[0], in[1]);
    case ScalarOp::le:
      return ir.CreateFCmpOLE(in[0], in[1]);
    default:
      fail("no instruction does {} on floats", op);
  }
}

llvm::Value* integer_operation(IrBuilder& ir, ScalarOp op, std::span<llvm::Value* const> in, bool is_signed) {
  using llvm::CmpInst;
  namespace intrinsic = llvm::Intrinsic;
  switch (op) {
    case ScalarOp::neg:
      return ir.CreateNeg(in[0]);
    case ScalarOp::abs:
      return is_signed ? ir.CreateBinaryIntrinsic(intrinsic::abs, in[0], ir.getFalse()) : in[0];
    case ScalarOp::bit_not:
      return ir.CreateNot(in[0]);
    case ScalarOp::add:
      return ir.CreateAdd(in[0], in[1]);
    case ScalarOp::sub:
      return ir.CreateSub(in[0], in[1]);
    case ScalarOp::mul:
      return ir.CreateMul(in[0], in[1]);
    case ScalarOp::div:
      return is_signed ? ir.CreateSDiv(in[0], in[1]) : ir.CreateUDiv(in[0], in[1]);
    case ScalarOp::min:
      return ir.CreateBinaryIntrinsic(is_signed ? intrinsic::smin : intrinsic::umin, in[0], in[1]);
    case ScalarOp::max:
      return ir.CreateBinaryIntrinsic(is_signed ? intrinsic::smax : intrinsic::umax, in[0], in[1]);
    case ScalarOp::bit_and:
      return ir.CreateAnd(in[0], in[1]);
    case ScalarOp::bit_or:
      return ir.CreateOr(in[0], in[1]);
    case ScalarOp::bit_xor:
      return ir.CreateXor(in[0], in[1]);
    case ScalarOp::shift_left:
      return ir.CreateShl(in[0], in[1]);
    case ScalarOp::shift_right:
      return is_signed ? ir.CreateAShr(in[0], in[1]) : ir.CreateLShr(in[0], in[1]);
    case ScalarOp::eq:
      return ir.CreateICmpEQ(in[0], in[1]);
    case ScalarOp::ne:
      return ir.CreateICmpNE(in[0], in[1]);
    case ScalarOp::lt:
      return ir.CreateICmp(is_signed ? CmpInst::ICMP_SLT : CmpInst::ICMP_ULT, in[0], in[1]);
    case ScalarOp::le:
      return ir.CreateICmp(is_signed ? CmpInst::ICMP_SLE : CmpInst::ICMP_ULE, in[0], in[1]);
    default:
      fail("no instruction does {} on integers", op);
  }
}

}  // namespace

struct Builder::State {
  explicit State(llvm::Module& module) : ir(module.getContext(), llvm::InstSimplifyFolder(module.getDataLayout())) {}

  static llvm::Type* vector_of(llvm::Type* element, int lanes) {
    return lanes == 1 ? element : llvm::FixedVectorType::get(element, lanes);
  }

  llvm::Type* type(DType dtype, int lanes = 1) {
    if (dtype == DType::f32) return vector_of(ir.getFloatTy(), lanes);
    return vector_of(dtype == DType::f64 ? ir.getDoubleTy() : ir.getIntNTy(bit_size(dtype)), lanes);
  }

  llvm::BasicBlock* new_block() { return llvm::BasicBlock::Create(ir.getContext(), "", function); }

  llvm::AllocaInst* allocate(llvm::Type* type) const {
    llvm::BasicBlock& entry = function->getEntryBlock();
    return llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
  }

  IrBuilder ir;
  llvm::Function* function = nullptr;
  llvm::GlobalVariable* zeros = nullptr;
  std::vector<llvm::AllocaInst*> variables;
};

Value Variable::get() const {
  Builder::State& state = *builder->state_;
  return {builder, state.ir.CreateLoad(state.type(dtype, lanes), slot), dtype, lanes};
}

void Variable::set(Value value) const { builder->state_->ir.CreateStore(builder->broadcast(value, lanes).ir, slot); }

Builder::Builder(llvm::Module& module, const Processor& processor)
    : processor_(processor), state_(std::make_unique<State>(module)) {
  IrBuilder& ir = state_->ir;
  auto* type = llvm::FunctionType::get(
      ir.getInt32Ty(), {ir.getPtrTy(), ir.getPtrTy(), ir.getInt64Ty(), ir.getInt64Ty(), ir.getPtrTy(), ir.getPtrTy()},
      false);
  llvm::Function* function = llvm::Function::Create(type, llvm::Function::ExternalLinkage, "kernel", module);
  function->setDoesNotThrow();
  // Tiles can take many pages of stack, and must not step over its guard page.
  function->addFnAttr("probe-stack", "inline-asm");
  function->addFnAttr("tune-cpu", processor.tuning);
  for (const char* name : {"prefer-vector-width", "min-legal-vector-width"}) {
    function->addFnAttr(name, std::to_string(8 * processor.vector_bytes));
  }
  state_->function = function;
  ir.SetInsertPoint(state_->new_block());
  parameters_ = {.arguments = {function->getArg(0), DType::i64},
                 .helpers = {function->getArg(1), DType::i64},
                 .begin = {this, function->getArg(2), DType::i64},
                 .end = {this, function->getArg(3), DType::i64},
                 .fault = {function->getArg(4), DType::i64},
                 .workspace = {function->getArg(5), DType::u8}};
}

Builder::~Builder() = default;

void Builder::finish() {
  state_->ir.CreateRet(state_->ir.getInt32(0));
  llvm::DominatorTree dominators(*state_->function);
  llvm::PromoteMemToReg(state_->variables, dominators);
}

Value Builder::constant(Literal literal, DType dtype) {
  llvm::Type* type = state_->type(dtype);
  if (type->isFloatingPointTy()) {
    const double real = std::visit([](auto number) { return static_cast<double>(number); }, literal);
    return {this, llvm::ConstantFP::get(type, real), dtype};
  }
  const llvm::APInt bits = llvm::APInt(64, std::get<int64_t>(literal)).trunc(bit_size(dtype));
  return {this, llvm::ConstantInt::get(type, bits), dtype};
}

Value Builder::lane_numbers(int lanes, DType dtype) {
  if (lanes == 1) return constant(0, dtype);
  return {this, state_->ir.CreateStepVector(state_->type(dtype, lanes)), dtype, lanes};
}

bool Builder::is_constant(Value value) { return llvm::isa<llvm::Constant>(value.ir); }

std::optional<int64_t> Builder::as_integer(Value value) {
  const auto* integer = llvm::dyn_cast<llvm::ConstantInt>(value.ir);
  return integer == nullptr ? std::nullopt : std::optional(integer->getSExtValue());
}

Value Builder::apply(ScalarOp op, std::vector<Value> operands) {
  IrBuilder& ir = state_->ir;
  const int lanes = std::ranges::max(operands, {}, &Value::lanes).lanes;
  const DType dtype = operands.back().dtype;
  const std::vector<llvm::Value*> in = mapped(operands, [&](Value each) { return broadcast(each, lanes).ir; });
  if (op == ScalarOp::select) return {this, ir.CreateSelect(in[0], in[1], in[2]), dtype, lanes};
  llvm::Value* result =
      is_float(dtype) ? float_operation(ir, op, in) : integer_operation(ir, op, in, !is_unsigned(dtype));
  return {this, result, result_type(op, {&dtype, 1}), lanes};
}

Value Builder::shift_left(Value value, int bits) {
  value.ir = state_->ir.CreateShl(value.ir, bits);
  return value;
}

Value Builder::shift_right(Value value, int bits) {
  value.ir = is_unsigned(value.dtype) ? state_->ir.CreateLShr(value.ir, bits) : state_->ir.CreateAShr(value.ir, bits);
  return value;
}

Value Builder::convert(Value value, DType to) {
  if (value.dtype == to) return value;
  IrBuilder& ir = state_->ir;
  llvm::Type* halves = State::vector_of(ir.getHalfTy(), value.lanes);
  llvm::Value* source = value.dtype == DType::f16 ? ir.CreateBitCast(value.ir, halves) : value.ir;
  llvm::Type* type = to == DType::f16 ? halves : state_->type(to, value.lanes);
  llvm::Value* result = ir.CreateCast(
      llvm::CastInst::getCastOpcode(source, !is_unsigned(value.dtype), type, !is_unsigned(to)), source, type);
  if (is_float(value.dtype) && !is_float(to)) result = ir.CreateFreeze(result);
  return {this, ir.CreateBitCast(result, state_->type(to, value.lanes)), to, value.lanes};
}

Value Builder::reinterpret(Value value, DType to) {
  const int lanes = value.lanes * bit_size(value.dtype) / bit_size(to);
  return {this, state_->ir.CreateBitCast(value.ir, state_->type(to, lanes)), to, lanes};
}

Value Builder::add_bf16_products(Value sums, Value a, Value b) {
  IrBuilder& ir = state_->ir;
  llvm::Type* pairs = State::vector_of(ir.getBFloatTy(), 2 * sums.lanes);
  sums.ir = ir.CreateIntrinsic(llvm::Intrinsic::x86_avx512bf16_dpbf16ps_512, {},
                               {sums.ir, ir.CreateBitCast(a.ir, pairs), ir.CreateBitCast(b.ir, pairs)});
  return sums;
}

Value Builder::call(Pointer function, std::span<const Value> operands) {
  Value result = operands.front();
  llvm::Type* type = result.ir->getType();
  auto* signature = llvm::FunctionType::get(type, std::vector(operands.size(), type), false);
  result.ir = state_->ir.CreateCall(signature, load_pointer(function, DType::u8).ir,
                                    mapped(operands, [](Value each) { return each.ir; }));
  return result;
}

Value Builder::broadcast(Value value, int lanes) {
  if (value.lanes == lanes) return value;
  check(value.is_uniform(), "{} lanes cannot be broadcast to {}", value.lanes, lanes);
  return {this, state_->ir.CreateVectorSplat(lanes, value.ir), value.dtype, lanes};
}

Value Builder::shuffle(Value a, Value b, std::span<const int> picks) {
  IrBuilder& ir = state_->ir;
  const auto as_vector = [&](Value value) { return value.is_uniform() ? ir.CreateVectorSplat(1, value.ir) : value.ir; };
  llvm::Value* first = as_vector(a);
  llvm::Value* picked = ir.CreateShuffleVector(first, as_vector(b), {picks.data(), picks.size()});
  return {this, picks.size() == 1 ? ir.CreateExtractElement(picked, uint64_t{0}) : picked, a.dtype, length(picks)};
}

Value Builder::any(Value mask) {
  IrBuilder& ir = state_->ir;
  return {this, ir.CreateIsNotNull(ir.CreateBitCast(mask.ir, ir.getIntNTy(mask.lanes))), DType::boolean};
}

Pointer Builder::stack_array(DType dtype, int64_t count) {
  llvm::AllocaInst* array = state_->allocate(llvm::ArrayType::get(state_->type(in_memory(dtype)), count));
  array->setAlignment(llvm::Align(kCacheLineBytes));
  return {array, dtype};
}

Pointer Builder::zeros(DType dtype) {
  if (state_->zeros == nullptr) {
    auto* type = llvm::ArrayType::get(state_->ir.getInt8Ty(), kWidestLoadBytes);
    state_->zeros = llvm::cast<llvm::GlobalVariable>(state_->function->getParent()->getOrInsertGlobal("zeros", type));
    state_->zeros->setInitializer(llvm::Constant::getNullValue(type));
    state_->zeros->setConstant(true);
    state_->zeros->setLinkage(llvm::GlobalValue::PrivateLinkage);
    state_->zeros->setAlignment(llvm::Align(kCacheLineBytes));
  }
  return {state_->zeros, dtype};
}

Pointer Builder::load_pointer(Pointer word, DType dtype) {
  return {state_->ir.CreateLoad(state_->ir.getPtrTy(), word.ir), dtype};
}

Pointer Builder::offset(Pointer base, Value elements) {
  return {state_->ir.CreateGEP(state_->type(in_memory(base.dtype)), base.ir, elements.ir), base.dtype};
}

Pointer Builder::select(Value condition, Pointer if_true, Pointer if_false) {
  return {state_->ir.CreateSelect(condition.ir, if_true.ir, if_false.ir), if_true.dtype};
}

Value Builder::load(Pointer address, int lanes, std::optional<Value> mask) {
  IrBuilder& ir = state_->ir;
  llvm::Type* type = state_->type(in_memory(address.dtype), lanes);
  const llvm::Align alignment = alignment_of(address.dtype);
  llvm::Value* loaded = nullptr;
  if (mask) {
    loaded = ir.CreateMaskedLoad(type, address.ir, alignment, mask->ir, llvm::Constant::getNullValue(type));
  } else {
    loaded = ir.CreateAlignedLoad(type, address.ir, alignment);
  }
  return {this, address.dtype == DType::boolean ? ir.CreateIsNotNull(loaded) : loaded, address.dtype, lanes};
}

void Builder::store(Pointer address, Value value, std::optional<Value> mask) {
  llvm::Value* stored = convert(value, in_memory(value.dtype)).ir;
  if (mask) {
    state_->ir.CreateMaskedStore(stored, address.ir, alignment_of(value.dtype), mask->ir);
  } else {
    state_->ir.CreateAlignedStore(stored, address.ir, alignment_of(value.dtype));
  }
}

Value Builder::gather(Pointer addresses, int lanes, std::optional<Value> mask) {
  IrBuilder& ir = state_->ir;
  llvm::Type* type = state_->type(in_memory(addresses.dtype), lanes);
  llvm::Value* loaded = ir.CreateMaskedGather(type, addresses.ir, alignment_of(addresses.dtype),
                                              mask ? mask->ir : nullptr, llvm::Constant::getNullValue(type));
  return {this, addresses.dtype == DType::boolean ? ir.CreateIsNotNull(loaded) : loaded, addresses.dtype, lanes};
}

void Builder::scatter(Pointer addresses, Value value) {
  state_->ir.CreateMaskedScatter(convert(value, in_memory(value.dtype)).ir, addresses.ir, alignment_of(value.dtype));
}

void Builder::prefetch(Pointer address, int cache_level) {
  IrBuilder& ir = state_->ir;
  llvm::Value* const for_reading = ir.getInt32(0);
  llvm::Value* const locality = ir.getInt32(4 - cache_level);
  llvm::Value* const is_data = ir.getInt32(1);
  ir.CreateIntrinsic(llvm::Intrinsic::prefetch, {ir.getPtrTy()}, {address.ir, for_reading, locality, is_data});
}

Variable Builder::variable(Value initial) {
  state_->variables.push_back(state_->allocate(initial.ir->getType()));
  const Variable variable{this, state_->variables.back(), initial.dtype, initial.lanes};
  variable.set(initial);
  return variable;
}

void Builder::when(Value condition, const Block& then, const Block& otherwise) {
  branch(condition, then, otherwise, false);
}

void Builder::rarely(Value condition, const Block& then) { branch(condition, then, {}, true); }

void Builder::branch(Value condition, const Block& then, const Block& otherwise, bool is_rare) {
  if (const std::optional<int64_t> known = as_integer(condition)) {
    if (const Block& taken = *known != 0 ? then : otherwise) taken();
    return;
  }
  IrBuilder& ir = state_->ir;
  llvm::BasicBlock* yes = state_->new_block();
  llvm::BasicBlock* after = state_->new_block();
  llvm::BasicBlock* no = otherwise ? state_->new_block() : after;
  ir.CreateCondBr(condition.ir, yes, no,
                  is_rare ? llvm::MDBuilder(ir.getContext()).createUnlikelyBranchWeights() : nullptr);
  const auto fill = [&](llvm::BasicBlock* block, const Block& emit) {
    ir.SetInsertPoint(block);
    emit();
    if (ir.GetInsertBlock()->getTerminator() == nullptr) ir.CreateBr(after);
  };
  fill(yes, then);
  if (otherwise) fill(no, otherwise);
  ir.SetInsertPoint(after);
}

void Builder::repeat(const std::function<Value()>& body) {
  IrBuilder& ir = state_->ir;
  llvm::BasicBlock* top = state_->new_block();
  ir.CreateBr(top);
  ir.SetInsertPoint(top);
  const Value again = body();
  llvm::BasicBlock* after = state_->new_block();
  ir.CreateCondBr(again.ir, top, after);
  ir.SetInsertPoint(after);
}

void Builder::return_failure() {
  state_->ir.CreateRet(state_->ir.getInt32(1));
  state_->ir.SetInsertPoint(state_->new_block());
}

}  // namespace ferrite::cpu

#include "kernel/verify.h"

#include <algorithm>
#include <array>

#include "kernel/dependence.h"
#include "support/error.h"
#include "support/ranges.h"
#include "symbolic/text.h"

namespace ferrite {
namespace {

using Kind = Statement::Kind;

void verify_symbols(const Expr& expr, const Shape& extents, int size_count) {
  for_each_atom(expr, [&](const Atom& atom) {
    if (atom.is_index()) {
      check(atom.id < length(extents) && atom.left == extents[atom.id], "i{} is no index here", atom.id);
    } else if (atom.is_symbol()) {
      check(atom.id < size_count, "{} is not among the {} sizes", Expr(atom), size_count);
    }
  });
}

void verify_fold(const Kernel& kernel, const Statement& fold) {
  for_each_atom(fold.exprs[0], [&](const Atom& atom) {
    const bool is_inner = atom.id >= length(kernel.outer) && atom.id < length(kernel.axes());
    check(!atom.is_index() || is_inner, "a fold's offset varies along i{}, which is no inner axis", atom.id);
  });
}

void verify_access(const Kernel& kernel, const Statement& access) {
  check(access.slot < length(kernel.buffers), "there is no buffer b{}", access.slot);
  const Buffer& buffer = kernel.buffers[access.slot];
  check(buffer.dtype == access.dtype, "b{} holds {}, not {}", access.slot, buffer.dtype, access.dtype);
  if (access.kind == Kind::store) {
    check(buffer.is_written, "b{} is read-only", access.slot);
    if (!access.accumulates()) return;
    check_reduction(access.op, access.dtype);
    if (kernel.is_fold(access)) {
      verify_fold(kernel, access);
    } else {
      check(byte_size(access.dtype) >= 4, "a store cannot combine {} values", access.dtype);
    }
  } else {
    check(!buffer.is_written || kernel.inner.empty(), "a reduction may not load b{}, which it stores", access.slot);
  }
}

void verify_types(const Kernel& kernel, const Statement& statement) {
  const std::vector<DType> operands = mapped(statement.operands, [&](int at) { return kernel.body[at].dtype; });
  const auto expect = [&](const std::vector<DType>& types, size_t exprs, DType result) {
    check(operands == types, "the operands are ({}), not ({})", join(operands), join(types));
    check(statement.exprs.size() == exprs, "there are {} expressions, not {}", statement.exprs.size(), exprs);
    check(statement.dtype == result, "the result is {}, not {}", statement.dtype, result);
  };
  switch (statement.kind) {
    case Kind::constant:
      check(!is_half(statement.dtype) && is_float(statement.dtype) == std::holds_alternative<double>(statement.literal),
            "this is no {} constant", statement.dtype);
      break;
    case Kind::argument:
      check(statement.slot < length(kernel.arguments), "there is no argument a{}", statement.slot);
      check(contains(std::array{DType::i64, DType::f32, DType::f64}, statement.dtype), "arguments are i64, f32 or f64");
      expect({}, 0, kernel.arguments[statement.slot]);
      break;
    case Kind::index:
      expect({}, 1, DType::i64);
      break;
    case Kind::in_range:
      expect({}, std::max<size_t>(1, statement.exprs.size()), DType::boolean);
      break;
    case Kind::load:
      expect({}, 1, statement.dtype);
      verify_access(kernel, statement);
      break;
    case Kind::map:
      check_types(statement.op, operands, statement.dtype);
      break;
    case Kind::reduce:
    case Kind::scan:
      if (statement.is_product()) {
        expect(std::vector(2, contains(operands, DType::bf16) ? DType::bf16 : DType::f32), 0, DType::f32);
      } else {
        expect({statement.dtype}, 0, statement.dtype);
        check_reduction(statement.op, statement.dtype);
      }
      check(!kernel.inner.empty(), "there is no inner axis to reduce");
      break;
    case Kind::random:
      expect({DType::i64, DType::i64}, 1, statement.dtype == DType::u32 ? DType::u32 : DType::f32);
      check(std::ranges::all_of(statement.operands, [&](int at) { return kernel.body[at].kind == Kind::argument; }),
            "seed and offset are arguments");
      break;
    case Kind::bind:
      expect({DType::i64}, 1, DType::i64);
      break;
    case Kind::store:
      expect({statement.dtype}, 1, statement.dtype);
      verify_access(kernel, statement);
      break;
  }
}

void verify_statement(const Kernel& kernel, int at, Shape& extents) {
  const Statement& statement = kernel.body[at];
  const auto is_value = [&](int used) { return used >= 0 && used < at && kernel.body[used].kind != Kind::store; };
  check(std::ranges::all_of(statement.operands, is_value), "an operand is not defined above");
  if (statement.mask) {
    check(statement.kind == Kind::load || statement.kind == Kind::bind, "only load and bind take a mask");
    check(is_value(*statement.mask) && kernel.body[*statement.mask].dtype == DType::boolean, "the mask is no bool");
  }
  check(at == 0 || kernel.body[at - 1].kind != Kind::store || statement.kind == Kind::store, "it follows a store");
  for (const Expr& expr : statement.exprs) verify_symbols(expr, extents, kernel.size_count);
  verify_types(kernel, statement);
  if (statement.kind == Kind::bind) {
    check(statement.slot == length(extents), "the next free index is i{}", extents.size());
    check(!has_index(statement.exprs[0]), "the limit varies");
    extents.push_back(statement.exprs[0]);
  }
}

void verify_product(const Kernel& kernel) {
  const std::vector<Dependence> dependences = find_dependences(kernel);
  int sums = 0;
  for (int at = 0; at < length(kernel.body); ++at) {
    const Kind kind = kernel.body[at].kind;
    if (kind == Kind::reduce || kind == Kind::scan) ++sums;
    check(!dependences[at].per_element || (kind != Kind::store && kind != Kind::bind),
          "invalid kernel: statement {} has an effect for each term of a product", at);
  }
  check(sums == 1 && kernel.parts == 0, "invalid kernel: a product shares it with another reduction");
}

}  // namespace

void verify(const Kernel& kernel) {
  Shape extents = kernel.axes();
  check(length(extents) <= kMaxAxes, "a kernel has at most {} axes", kMaxAxes);
  for (const Expr& extent : extents) verify_symbols(extent, {}, kernel.size_count);
  for (int at = 0; at < length(kernel.body); ++at) {
    try {
      verify_statement(kernel, at, extents);
    } catch (const Error& error) {
      fail("invalid kernel: statement {}: {}", at, error.what());
    }
  }
  if (kernel.is_product()) verify_product(kernel);
  check(kernel.inner.empty() || kernel.has(Kind::reduce) || kernel.has(Kind::scan) || kernel.has(Kind::bind) ||
            kernel.parts > 0,
        "invalid kernel: inner axes, but no reduce, scan or bind");
  check(kernel.parts == 0 || (kernel.parts > 0 && !kernel.inner.empty() && product(kernel.inner).is_constant()),
        "invalid kernel: parts take rows of a constant length");
  check(!kernel.is_ordered() || (kernel.inner.size() == 1 && kernel.inner[0] != 1),
        "invalid kernel: an order takes one inner axis of several points");
}

}  // namespace ferrite

#include "kernel/text.h"

#include <array>
#include <map>

#include "kernel/verify.h"
#include "support/error.h"
#include "support/named_enum.h"
#include "support/ranges.h"
#include "symbolic/text.h"

namespace ferrite {

using Kind = Statement::Kind;

// NOLINTNEXTLINE(misc-use-anonymous-namespace): `format` would not find it there
static std::string to_string(Kind kind) {
  constexpr auto kNames = std::to_array<const char*>(
      {"constant", "argument", "index", "in_range", "load", "map", "reduce", "scan", "random", "bind", "store"});
  return kNames.at(static_cast<size_t>(kind));
}

namespace {

std::string print_operation(const Statement& statement) {
  const std::string operands = join(statement.operands, ", ", [](int value) { return format("%{}", value); });
  const std::string exprs = join(statement.exprs);
  switch (statement.kind) {
    case Kind::constant:
      return std::visit([](auto value) { return format("constant {}", value); }, statement.literal);
    case Kind::argument:
      return format("argument a{}", statement.slot);
    case Kind::index:
    case Kind::in_range:
      return format("{} [{}]", statement.kind, exprs);
    case Kind::load:
      return format("load b{}[{}]", statement.slot, exprs);
    case Kind::map:
      return format("{} {}", statement.op, operands);
    case Kind::reduce:
    case Kind::scan:
      return format("{} {} {}", statement.kind, statement.op, operands);
    case Kind::random:
      return format("random {} [{}]", operands, exprs);
    case Kind::bind:
      return format("bind {} as i{} < {}", operands, statement.slot, exprs);
    case Kind::store:
      break;
  }
  const std::string combiner = statement.accumulates() ? to_string(statement.op) + " " : "";
  return format("store {}b{}[{}], {}", combiner, statement.slot, exprs, operands);
}

std::string print(const Kernel& kernel, bool with_sources) {
  const auto print_buffer = [](const Buffer& buffer) {
    return (buffer.is_written ? "out " : "") + to_string(buffer.dtype);
  };
  std::string text =
      format("kernel buffers [{}] sizes {} arguments [{}] outer [{}] inner [{}]{} {{\n",
             join(kernel.buffers, ", ", print_buffer), kernel.size_count, join(kernel.arguments), join(kernel.outer),
             join(kernel.inner), kernel.parts > 0 ? format(" parts {}", kernel.parts) : "");
  std::string_view source;
  for (int at = 0; at < length(kernel.body); ++at) {
    const Statement& statement = kernel.body[at];
    if (with_sources && !statement.source.empty() && statement.source != source) {
      source = statement.source;
      text += format("  # {}\n", as_comment(source));
    }
    text += statement.kind == Kind::store ? "  " : format("  %{}: {} = ", at, statement.dtype);
    text += print_operation(statement) + (statement.mask ? format(" if %{}\n", *statement.mask) : "\n");
  }
  return text + "}\n";
}

class Parser {
 public:
  explicit Parser(std::string_view text) : in_(text) {}

  Kernel kernel() && {
    header();
    extents_ = kernel_.axes();
    while (!in_.accept("}")) kernel_.body.push_back(in_.accept("store") ? store() : definition());
    in_.expect_end();
    return std::move(kernel_);
  }

 private:
  DType dtype() { return parse_enum(in_, DType::f64, "an element type"); }

  void open_list(std::string_view name) {
    in_.expect(name);
    in_.expect("[");
  }

  void header() {
    in_.expect("kernel");
    open_list("buffers");
    in_.list_until("]", [&] {
      const bool is_written = in_.accept("out");
      kernel_.buffers.push_back({dtype(), is_written});
    });
    in_.expect("sizes");
    kernel_.size_count = static_cast<int>(in_.integer());
    open_list("arguments");
    in_.list_until("]", [&] { kernel_.arguments.push_back(dtype()); });
    open_list("outer");
    kernel_.outer = parse_exprs(in_, "]");
    open_list("inner");
    kernel_.inner = parse_exprs(in_, "]");
    if (in_.accept("parts")) kernel_.parts = static_cast<int>(in_.integer());
    in_.expect("{");
  }

  int value() {
    Scanner start = in_;
    const auto found = positions_.find(in_.numbered('%'));
    if (found == positions_.end()) start.fail_expecting("a value that is defined above");
    return found->second;
  }

  std::vector<int> values() {
    std::vector<int> found{value()};
    while (in_.accept(",")) found.push_back(value());
    return found;
  }

  std::vector<Expr> bracketed() {
    std::vector<Expr> exprs;
    in_.expect("[");
    in_.list_until("]", [&] { exprs.push_back(parse_expr(in_, extents_)); });
    return exprs;
  }

  Statement store() {
    Statement statement{.kind = Kind::store};
    accept_enum(in_, kLastScalarOp, statement.op);
    statement.slot = in_.numbered('b');
    statement.exprs = bracketed();
    in_.expect(",");
    statement.operands = {value()};
    statement.dtype = kernel_.body[statement.operands[0]].dtype;
    return statement;
  }

  Statement definition() {
    const int name = in_.numbered('%');
    in_.expect(":");
    Statement statement{.kind = Kind::map, .dtype = dtype()};
    in_.expect("=");
    accept_enum(in_, Kind::bind, statement.kind);
    operation(statement);
    if (in_.accept("if")) statement.mask = value();
    check(positions_.emplace(name, length(kernel_.body)).second, "%{} is defined twice", name);
    return statement;
  }

  void operation(Statement& statement) {
    switch (statement.kind) {
      case Kind::constant:
        statement.literal = in_.at_real() ? Literal(in_.real()) : Literal(in_.integer());
        return;
      case Kind::argument:
        statement.slot = in_.numbered('a');
        return;
      case Kind::map:
      case Kind::reduce:
      case Kind::scan:
        statement.op = parse_enum(in_, kLastScalarOp, "an operation");
        statement.operands = values();
        return;
      case Kind::bind:
        statement.operands = {value()};
        in_.expect("as");
        statement.slot = in_.numbered('i');
        in_.expect("<");
        statement.exprs = {extents_.emplace_back(parse_expr(in_))};
        return;
      case Kind::load:
        statement.slot = in_.numbered('b');
        break;
      case Kind::random:
        statement.operands = values();
        break;
      default:
        break;
    }
    statement.exprs = bracketed();
  }

  Scanner in_;
  Kernel kernel_;
  Shape extents_;
  std::map<int, int> positions_;
};

}  // namespace

std::string to_string(const Kernel& kernel) { return print(kernel, false); }

std::string annotated(const Kernel& kernel) { return print(kernel, true); }

Kernel parse_kernel(std::string_view text) {
  Kernel kernel = Parser(text).kernel();
  verify(kernel);
  return kernel;
}

}  // namespace ferrite

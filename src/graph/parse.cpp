#include <map>

#include "graph/text.h"
#include "graph/verify.h"
#include "support/error.h"
#include "support/named_enum.h"
#include "support/ranges.h"
#include "symbolic/text.h"

namespace ferrite {
namespace {

Type parse_type(Scanner& in) {
  if (in.accept("opaque")) return Type::opaque();
  Type type;
  if (in.accept("int")) {
    in.expect("(");
    type = {.kind = Type::Kind::integer, .integer = parse_expr(in)};
    in.expect(")");
  } else {
    type.dtype = parse_enum(in, DType::other, "a type");
    in.expect("[");
    type.sizes = parse_exprs(in, "]");
    if (in.accept("{")) type.strides = parse_exprs(in, "}");
  }
  if (in.accept("@")) {
    in.expect("cuda");
    in.expect(":");
    type.device = {DeviceKind::cuda, static_cast<int>(in.integer())};
  }
  return type;
}

Argument parse_argument(Scanner& in) {
  if (in.accept("none")) return {};
  if (in.accept("true")) return {true};
  if (in.accept("false")) return {false};
  if (in.peek() == '"') return {in.quoted()};
  if (in.peek() == '$') return {OperandRef{in.numbered('$')}};
  if (in.at_real()) return {in.real()};
  if (!in.accept("[")) return {parse_expr(in)};
  Argument::List items;
  in.list_until("]", [&] { items.push_back(parse_argument(in)); });
  return {std::move(items)};
}

class Parser {
 public:
  explicit Parser(Scanner& in) : in_(&in) {}

  Graph graph() && {
    in_->expect("graph");
    in_->expect("(");
    in_->list_until(")", [&] {
      auto [name, type] = definition();
      define(name, graph_.add_input(std::move(type)));
    });
    in_->expect("{");
    while (!in_->accept("return")) node();
    graph_.outputs = uses();
    in_->expect("}");
    return std::move(graph_);
  }

 private:
  std::pair<int, Type> definition() {
    const int name = in_->numbered('%');
    in_->expect(":");
    return {name, parse_type(*in_)};
  }

  void define(int name, Value value) { check(values_.emplace(name, value).second, "%{} is defined twice", name); }

  /// A name that a colon follows begins the next node.
  [[nodiscard]] bool at_use() const {
    Scanner ahead = *in_;
    if (ahead.peek() != '%') return false;
    ahead.numbered('%');
    return ahead.peek() != ':';
  }

  std::vector<Value> uses() {
    std::vector<Value> used;
    for (bool more = at_use(); more; more = in_->accept(",")) {
      Scanner start = *in_;
      const auto found = values_.find(in_->numbered('%'));
      if (found == values_.end()) start.fail_expecting("a value that is defined above");
      used.push_back(found->second);
    }
    return used;
  }

  /// An index carries its extent, and that of a gathered index comes later in the list, so the list is read twice.
  std::vector<Expr> exprs(const Node& node, const std::vector<Type>& results) {
    const bool writes = node.op == Op::write && node.operands.size() >= 2;
    Shape extents = results.empty() ? Shape() : results[0].sizes;
    if (writes) extents = graph_.types[node.operands[1]].sizes;
    const int gathered = writes || node.op == Op::gather ? std::max(0, length(node.operands) - (writes ? 2 : 1)) : 0;
    const auto read = [&](Scanner& in) {
      std::vector<Expr> list;
      in.list_until("]", [&] { list.push_back(parse_expr(in, extents)); });
      return list;
    };
    if (gathered > 0) {
      extents.resize(extents.size() + gathered, Expr::size(0));
      Scanner ahead = *in_;
      const std::vector<Expr> list = read(ahead);
      if (length(list) < gathered) in_->fail_expecting("a limit for each index");
      std::copy(list.end() - gathered, list.end(), extents.end() - gathered);
    }
    return read(*in_);
  }

  void node() {
    std::vector<int> names;
    std::vector<Type> results;
    if (in_->peek() == '%') {
      in_->list_until("=", [&] { std::tie(names.emplace_back(), results.emplace_back()) = definition(); });
    }
    Node node{.op = Op::map};
    if (!accept_enum(*in_, Op::repeat, node.op) || node.combines()) {
      node.function = parse_enum(*in_, kLastScalarOp, "an operation");
    }
    if (node.op == Op::write) accept_enum(*in_, kLastScalarOp, node.function);
    if (node.op == Op::call || in_->peek() == '"') node.name = in_->quoted();
    node.operands = uses();
    if (in_->accept("[")) node.exprs = exprs(node, results);
    if (in_->accept("(")) in_->list_until(")", [&] { node.arguments.push_back(parse_argument(*in_)); });
    if (in_->accept("!")) node.effect = parse_enum(*in_, Effect::mutating, "an effect");
    node.may_alias = in_->accept("may_alias");
    while (in_->peek_word() == "graph") node.regions.push_back(Parser(*in_).graph());
    const Node& added = graph_.append(std::move(node), std::move(results));
    for (size_t k = 0; k < names.size(); ++k) define(names[k], added.results[k]);
  }

  Scanner* in_;
  Graph graph_;
  std::map<int, Value> values_;
};

}  // namespace

Graph parse_graph(std::string_view text) {
  Scanner in(text);
  Graph graph = Parser(in).graph();
  in.expect_end();
  verify(graph);
  return graph;
}

}  // namespace ferrite

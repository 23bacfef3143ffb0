#include "graph/verify.h"

#include <algorithm>

#include "graph/blame.h"
#include "graph/indexing.h"
#include "graph/symbols.h"
#include "graph/text.h"
#include "support/ranges.h"
#include "symbolic/text.h"

namespace ferrite {
namespace {

template <class Symbolic>
void require_bound(const SymbolScope& scope, const Symbolic& used) {
  check(scope.binds_all_of(used), "{} has a symbol that nothing binds", used);
}

void require_usable_outside(const Type& type) {
  check(!type.is_tensor() || type.in_memory(), "{} is not in memory", type);
}

class NodeVerifier {
 public:
  NodeVerifier(const Graph& graph, const Node& node, const SymbolScope& scope)
      : graph_(&graph), node_(&node), scope_(&scope) {}

  void run() const {
    check(node_->regions.empty() || node_->op >= Op::call, "it takes no regions");
    check(!node_->is_pure() || node_->effect == Effect::none, "a pure node has no effect");
    if (node_->op <= Op::matmul) {
      check(node_->results.size() == 1, "it has {} results, not one", node_->results.size());
      require_tensor(result(), !node_->is_pure());
    }
    if (node_->is_pure()) {
      pure();
    } else {
      impure();
    }
  }

 private:
  [[nodiscard]] const Type& operand(int k) const { return graph_->types[node_->operands[k]]; }
  [[nodiscard]] const Type& result() const { return graph_->types[node_->result()]; }

  static void require_tensor(const Type& type, bool in_memory) {
    check(type.is_tensor() && type.in_memory() == in_memory && is_primitive(type.dtype),
          "expected a {} tensor, found {}", in_memory ? "stored" : "pure", type);
  }

  static void require_type(const Type& found, const Type& expected) {
    check(found == expected, "expected {}, found {}", expected, found);
  }

  void require_operands(int least, int most) const {
    const int count = length(node_->operands);
    check(count >= least && count <= most, "it cannot take {} operands", count);
  }

  void require_same_elements(const Type& a, const Type& b) const {
    check(a.dtype == b.dtype && a.device == b.device, "{} cannot give {} from {}", node_->op, b, a);
  }

  void require_exprs(const Shape& extents) const {
    for (const Expr& expr : node_->exprs) {
      require_bound(*scope_, expr);
      for_each_atom(expr, [&](const Atom& atom) {
        check(!atom.is_index() || (atom.id < length(extents) && atom.left == extents[atom.id]),
              "i{} does not range over this node's sizes", atom.id);
      });
    }
  }

  void require_one_expr(const Shape& extents) const {
    check(node_->exprs.size() == 1, "it takes one expression");
    require_exprs(extents);
  }

  void indexed(const Type& elements) const {
    const Indexing indexing = indexing_of(*graph_, *node_);
    require_same_elements(operand(0), elements);
    check(indexing.limits.size() == indexing.indices.size(), "{} limits are given for {} indices",
          indexing.limits.size(), indexing.indices.size());
    for (Value index : indexing.indices) {
      require_type(graph_->types[index], {.dtype = DType::i64, .device = elements.device, .sizes = indexing.domain});
    }
    Shape extents = indexing.domain;
    extents.insert(extents.end(), indexing.limits.begin(), indexing.limits.end());
    require_exprs(extents);
  }

  void constant() const {
    require_operands(0, 1);
    check(node_->operands.empty() || operand(0).kind == Type::Kind::integer, "its operand is an integer");
    check(node_->arguments.size() == 1, "it takes one argument");
    const Argument& value = node_->arguments[0];
    const DType dtype = result().dtype;
    const Expr* integer = value.get<Expr>();
    const bool fits = is_float(dtype) ? value.get<double>() != nullptr && !is_half(dtype)
                                      : integer != nullptr && (integer->is_constant() || dtype == DType::i64);
    check(fits, "{} is no {} constant", value, dtype);
    argument(value);
  }

  void map() const {
    require_operands(1, 3);
    const auto dtypes = mapped(node_->operands, [&](Value value) { return graph_->types[value].dtype; });
    check_types(node_->function, dtypes, result().dtype);
    for (int k = 0; k < length(dtypes); ++k) {
      require_type(operand(k), {.dtype = dtypes[k], .device = result().device, .sizes = result().sizes});
    }
  }

  void reduce() const {
    require_operands(1, 1);
    check_reduction(node_->function, result().dtype);
    Type expected = operand(0);
    for (int d : reduced_dimensions(*node_)) {
      check(d >= 0 && d < expected.rank(), "{} has no dimension {}", operand(0), d);
      if (node_->op == Op::reduce) expected.sizes[d] = 1;
    }
    check(node_->op == Op::reduce || node_->exprs.size() == 1, "it takes one dimension");
    require_type(result(), expected);
  }

  void fold() const {
    require_operands(1, 1);
    check_reduction(node_->function, result().dtype);
    Type expected = operand(0);
    check(expected.rank() == 2 && result().rank() == 2, "it takes a matrix and gives one");
    const Expr parts = expected.sizes[0] = result().sizes[0];
    check(parts.is_constant() && parts.constant() > 0, "it cannot give {} parts", parts);
    require_type(result(), expected);
  }

  void contract() const {
    require_operands(2, 2);
    const int rank = result().rank();
    check(node_->function == ScalarOp::fma && result().dtype == DType::f32 && (rank == 2 || rank == 3) &&
              operand(0).rank() == rank,
          "it multiplies and adds matrices, in f32");
    Type left = result();
    left.dtype = operand(0).dtype == DType::bf16 ? DType::bf16 : DType::f32;
    Type right = left;
    left.sizes[rank - 1] = right.sizes[rank - 2] = operand(0).sizes.back();
    require_type(operand(0), left);
    require_type(operand(1), right);
  }

  void pure() const {
    if (node_->op != Op::random && node_->op != Op::constant) {
      for (Value value : node_->operands) require_tensor(graph_->types[value], node_->op == Op::load);
    }
    switch (node_->op) {
      case Op::constant:
        constant();
        break;
      case Op::iota:
        require_operands(0, 0);
        require_one_expr(result().sizes);
        check(result().dtype == DType::i64, "it gives i64");
        break;
      case Op::random:
        require_operands(2, 2);
        require_one_expr(result().sizes);
        check(operand(0).kind == Type::Kind::integer && operand(1).kind == Type::Kind::integer &&
                  (result().dtype == DType::f32 || result().dtype == DType::u32),
              "it takes two integers and gives f32 or u32");
        break;
      case Op::map:
        map();
        break;
      case Op::reduce:
      case Op::scan:
        reduce();
        break;
      case Op::fold:
        fold();
        break;
      case Op::contract:
        contract();
        break;
      case Op::load:
        require_operands(1, 1);
        require_type(result(), operand(0).pure());
        break;
      case Op::overlay:
        require_operands(2, 2);
        require_type(operand(1), result());
        indexed(result());
        break;
      default:
        require_operands(1, node_->op == Op::gather ? length(node_->operands) : 1);
        indexed(result());
    }
  }

  void matmul() const {
    require_operands(2, 3);
    const int rank = result().rank();
    for (Value value : node_->operands) {
      require_tensor(graph_->types[value], true);
      require_same_elements(graph_->types[value], result());
    }
    check((rank == 2 || rank == 3) && operand(0).rank() == rank && operand(1).rank() == rank,
          "{} times {} does not give {}", operand(0), operand(1), result());
  }

  void argument(const Argument& given) const {
    if (const auto* integer = given.get<Expr>()) require_bound(*scope_, *integer);
    if (const auto* used = given.get<OperandRef>()) {
      check(used->position < length(node_->operands), "there is no operand ${}", used->position);
    }
    if (const auto* items = given.get<Argument::List>()) {
      for (const Argument& item : *items) argument(item);
    }
  }

  void require_regions(int inputs, const std::vector<int>& outputs) const {
    check(node_->regions.size() == outputs.size(),
          outputs.size() == 1 ? "it takes one region" : "it takes two regions");
    for (int k = 0; k < length(outputs); ++k) {
      const Graph& region = node_->regions[k];
      check(length(region.inputs) == inputs && length(region.outputs) == outputs[k],
            "a region does not match its operands and results");
    }
  }

  void repeat() const {
    check(node_->exprs.size() == 2 && std::ranges::all_of(node_->exprs, &Expr::is_constant), "it takes two counts");
    const auto carried = static_cast<int>(node_->exprs[0].constant());
    const auto sliced = static_cast<int>(node_->exprs[1].constant());
    check(
        carried >= 0 && carried <= length(node_->results) && sliced > 0 && carried + sliced <= length(node_->operands),
        "it cannot carry {} operands and slice {}", carried, sliced);
    require_regions(length(node_->operands) + length(node_->results) - carried, {carried});
    const auto require_rows = [&](const Type& type) {
      require_tensor(type, true);
      check(type.rank() > 0, "{} has no rows", type);
    };
    for (int k = carried; k < carried + sliced; ++k) require_rows(operand(k));
    for (int k = carried; k < length(node_->results); ++k) require_rows(graph_->types[node_->results[k]]);
  }

  void control_flow() const {
    const int operands = length(node_->operands);
    const int results = length(node_->results);
    if (node_->op == Op::invoke) require_regions(operands, {results});
    if (node_->op == Op::cond) require_regions(operands - 1, {results, results});
    if (node_->op == Op::repeat) repeat();
    if (node_->op == Op::loop) {
      require_operands(results, operands);
      require_regions(operands, {1, results});
    }
    for (const Graph& region : node_->regions) verify(region);
  }

  void impure() const {
    switch (node_->op) {
      case Op::materialize:
        require_operands(1, 1);
        require_type(operand(0), result().pure());
        break;
      case Op::view:
        require_operands(1, 1);
        require_tensor(operand(0), true);
        require_same_elements(operand(0), result());
        require_one_expr({});
        break;
      case Op::matmul:
        matmul();
        break;
      case Op::write:
        require_operands(2, length(node_->operands));
        require_tensor(operand(0), true);
        require_tensor(operand(1), false);
        indexed(operand(1));
        if (node_->function != ScalarOp::cast) check_reduction(node_->function, operand(1).dtype);
        break;
      case Op::fetch:
        require_operands(1, 1);
        require_tensor(operand(0), true);
        check(operand(0).rank() == 0 && operand(0).device == Device{} && node_->results.size() == 1 &&
                  result().kind == Type::Kind::integer,
              "it gives one integer from one element on the CPU");
        break;
      case Op::draw:
        check(node_->results.size() == 2 && node_->effect == Effect::random, "it gives two integers, at random");
        break;
      default:
        for (const auto* values : {&node_->operands, &node_->results}) {
          for (Value value : *values) require_usable_outside(graph_->types[value]);
        }
        for (const Argument& given : node_->arguments) argument(given);
        control_flow();
    }
  }

  const Graph* graph_;
  const Node* node_;
  const SymbolScope* scope_;
};

/// Returns whether any symbol is new.
bool define(const Graph& graph, const std::vector<Value>& values, SymbolScope& scope) {
  bool binds = false;
  for (Value value : values) {
    const Type& type = graph.types[value];
    check(!type.in_memory() || type.memory_strides().size() == type.sizes.size(), "{} lacks a stride per size", type);
    binds |= !scope.bind(type).empty();
  }
  for (Value value : values) require_bound(scope, graph.types[value]);
  return binds;
}

void verify_node(const Graph& graph, int at, SymbolScope& scope) {
  const Node& node = graph.nodes[at];
  try {
    for (Value operand : node.operands) {
      check(operand >= 0 && operand < length(graph.types) && graph.producers[operand] < at, "%{} is not defined above",
            operand);
    }
    const bool binds = define(graph, node.results, scope);
    check(!binds || node.op == Op::draw || node.op == Op::fetch || node.effect >= Effect::ordered,
          "it binds a symbol but is not ordered");
    NodeVerifier(graph, node, scope).run();
  } catch (const Error& error) {
    fail("invalid graph: node {} ({}): {}", at, node.op, error.what());
  }
}

}  // namespace

void verify(const Graph& graph) {
  SymbolScope scope;
  define(graph, graph.inputs, scope);
  for (int at = 0; at < length(graph.nodes); ++at) blaming(graph.nodes[at], [&] { verify_node(graph, at, scope); });
  for (const auto* values : {&graph.inputs, &graph.outputs}) {
    for (Value value : *values) require_usable_outside(graph.types.at(value));
  }
}

}  // namespace ferrite

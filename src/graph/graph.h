#pragma once
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "symbolic/shape.h"
#include "types/argument.h"
#include "types/device.h"
#include "types/scalar_op.h"

namespace ferrite {

/// The number of a value in its graph: `%3`.
using Value = int;
using Argument = BasicArgument<Expr>;

/// A tensor with strides is *in memory*: it can be viewed, written, and passed to a library. One without is *pure*: an
/// immutable formula for its elements, which the compiler may compute anywhere, any number of times.
///
/// A symbol is bound by the first input or result that has it as a whole size, stride or integer.
struct Type {
  enum class Kind : uint8_t { tensor, integer, opaque };

  Kind kind = Kind::tensor;
  DType dtype = DType::other;
  Device device;
  Shape sizes;
  std::optional<Shape> strides;
  Expr integer;  // of an opaque value, a number by which the front end knows it

  static Type opaque(int number = 0) { return {.kind = Kind::opaque, .integer = number}; }

  [[nodiscard]] bool is_tensor() const { return kind == Kind::tensor; }
  [[nodiscard]] bool in_memory() const { return strides.has_value(); }
  [[nodiscard]] const Shape& memory_strides() const;
  [[nodiscard]] int rank() const { return static_cast<int>(sizes.size()); }
  [[nodiscard]] Type pure() const { return {.dtype = dtype, .device = device, .sizes = sizes}; }
  [[nodiscard]] Type with_strides(Shape given) const {
    return {.dtype = dtype, .device = device, .sizes = sizes, .strides = std::move(given)};
  }
  bool operator==(const Type&) const = default;
};

/// Unless said otherwise, `exprs` are over the coordinates `i0, i1, ...` of the result.
enum class Op : uint8_t {
  // Pure results.
  constant,  // `arguments[0]` everywhere; an integer operand keeps a `fetch` ahead; with a `name`, never part of the
             // code
  iota,      // `exprs[0]`
  random,    // u32 bits or an f32 in [0, 1), for position `exprs[0]` in the stream of the integers (seed, offset)
  map,       // `function` of equally sized operands
  reindex,   // operand 0 at coordinates `exprs`
  overlay,   // like reindex where none of the further `exprs` is negative; elsewhere operand 1
  gather,    // like reindex, with one more index for each further operand, checked against one further expr;
             // a `name` is the message of a failed check
  reduce,    // operand 0 combined by `function` over the dimensions `exprs`, which keep size 1
  scan,      // each element combined by `function` with all before it along dimension `exprs[0]`
  fold,      // the rows of a matrix combined by `function` in runs: result row p takes the p-th run of
             // ceil(rows / result rows), which may be short or empty
  contract,  // the f32 matrix product of two operands, both f32 or both bf16, batched at rank 3; `function` is fma
  load,      // what the memory of operand 0 holds at this point of the graph
  // Results in memory.
  materialize,  // a new buffer that holds operand 0
  view,         // the memory of operand 0, from element `exprs[0]` on
  matmul,       // a new buffer that holds operand 0 times operand 1, batched at rank 3, plus an optional operand 2
  // The rest.
  write,  // stores operand 1 into operand 0; `exprs` and further operands are a gather's, over operand 1's coordinates.
  // A `function` combines it with what is there. With the argument `true`, elements that meet take turns in order.
  draw,   // a new (seed, offset) from the generator of the device in its results' type
  fetch,  // the one element of a CPU tensor, as an integer: a float gives the bits of its f64
  call,   // the host's operator `name`, on `arguments`
  // With regions. Results that are *carried* start as the first operands, and each round's outputs replace them.
  invoke,  // runs region 0
  cond,    // runs region 0 if operand 0 is true, else region 1, on the further operands
  loop,    // runs region 1 for as long as region 0 gives true; all results are carried
  repeat,  // runs region 0 for each row of the `exprs[1]` operands that follow the `exprs[0]` carried ones. It gets
           // that row of these, and after all operands that row of each further result, which it fills.
};

/// What a node does besides giving results. One with an effect is never dropped, nor moved past another.
enum class Effect : uint8_t {
  none,
  random,    // advances a generator
  ordered,   // checks, prints, communicates or binds a symbol: nothing at all moves past it
  mutating,  // as `ordered`, and may write to its operands
};

struct Source {
  std::string op;        // the operator that the node came from
  std::string location;  // the user's file, line and code
  int checkpoint = 0;    // the number of the activation checkpoint that it lies in, if any
  bool is_kept = false;  // it must not be computed again for the backward pass
};

struct Graph;

struct Node {
  Op op;
  ScalarOp function = ScalarOp::cast;
  std::vector<Value> operands;
  std::vector<Expr> exprs;
  std::vector<Value> results;
  std::string name;
  std::vector<Argument> arguments;
  std::vector<Graph> regions;  // closed: they see only their own inputs and symbols
  Effect effect = Effect::none;
  bool may_alias = false;  // a call's results may share memory with its operands
  std::shared_ptr<const Source> source;

  [[nodiscard]] bool is_pure() const { return op <= Op::load; }
  [[nodiscard]] bool combines() const { return op >= Op::reduce && op <= Op::contract; }
  [[nodiscard]] bool has_effect() const { return effect != Effect::none || op == Op::write; }
  [[nodiscard]] Value result() const { return results.front(); }
};

/// A list of nodes in SSA form. Imported graphs hold only calls; lowering turns most of them into primitives.
struct Graph {
  static constexpr int kInput = -1;

  std::vector<Value> inputs;
  std::vector<Node> nodes;
  std::vector<Value> outputs;
  std::vector<Type> types;     // by value
  std::vector<int> producers;  // by value: the position of its node, or kInput

  Value add_input(Type type);
  /// Appends `node`, with new results of the given types.
  const Node& append(Node node, std::vector<Type> result_types);
  Value append(Node node, Type result_type);

  /// The node that gives `value`, or null for an input.
  [[nodiscard]] const Node* producer(Value value) const {
    return producers[value] == kInput ? nullptr : &nodes[producers[value]];
  }
  /// The same, if that node is an `op`.
  [[nodiscard]] const Node* producer(Value value, Op op) const {
    const Node* node = producer(value);
    return node != nullptr && node->op == op ? node : nullptr;
  }
};

}  // namespace ferrite

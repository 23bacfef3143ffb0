#pragma once
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "graph/graph.h"

namespace ferrite {

/// An element of a buffer, as a function of a group's axes. The offset is unknown where it depends on data.
struct Access {
  Value buffer;
  std::optional<Expr> offset;
};

/// A `materialize` or `write` node, placed in a group's loop.
struct Stage {
  int node;
  /// The coordinates that each point of the loop works on: those of the stored value or, for a reduction, of its
  /// operand.
  Index index;
  Access store;
  std::vector<Access> loads;
  std::vector<Value> integers;  // results of `draw` and `fetch`
  bool is_stored = true;        // false if only its own group uses the result
};

/// The stages of one kernel, in graph order. They loop over rows `i0` and, where they reduce, scan or write in order,
/// columns `i1`.
struct Group {
  Device device;
  Expr rows;
  std::optional<Expr> columns;
  Expr position;  // of the point (i0, i1), counted in memory order
  std::vector<Stage> stages;
  bool is_batched_with_next = false;  // the two are independent, and run as one launch
  int parts = 0;                      // of its folds, if it has any
  bool is_product = false;            // its columns are those of a `contract`
};

/// What runs, in order: groups, and the positions of nodes that are neither pure nor stages nor views.
using Step = std::variant<Group, int>;
using Schedule = std::vector<Step>;

/// The buffers and other values that `step` reads or writes but does not make.
std::vector<Value> values_used(const Graph& graph, const Step& step);
/// The new values that `step` leaves behind.
std::vector<Value> values_made(const Graph& graph, const Step& step);
bool writes_in_place(const Graph& graph, const Group& group);
/// Whether `buffer` holds the result of a fold.
bool holds_parts(const Graph& graph, Value buffer);
bool is_batched_with_next(const Step& step);

std::string describe(const Graph& graph, const Schedule& schedule);

}  // namespace ferrite

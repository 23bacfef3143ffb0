#include "kernel/dependence.h"

#include <algorithm>

#include "support/ranges.h"

namespace ferrite {
namespace {

using Kind = Statement::Kind;

/// `roots` and the per-element statements that they need, in body order.
std::vector<int> with_element_uses(const std::vector<int>& roots, const std::vector<Dependence>& dependences) {
  std::vector<bool> needed(dependences.size());
  for (int root : roots) needed[root] = true;
  std::vector<int> found;
  for (int at = length(dependences) - 1; at >= 0; --at) {
    if (!needed[at]) continue;
    found.push_back(at);
    for (int used : dependences[at].uses) needed[used] = needed[used] || dependences[used].per_element;
  }
  std::ranges::reverse(found);
  return found;
}

}  // namespace

std::vector<Dependence> find_dependences(const Kernel& kernel) {
  const int axis_count = length(kernel.outer) + length(kernel.inner);
  uint64_t inner_axes = 0;
  for (int axis = length(kernel.outer); axis < axis_count; ++axis) inner_axes |= uint64_t{1} << axis;
  std::vector<int> binds;
  std::vector<Dependence> all;
  for (const Statement& statement : kernel.body) {
    Dependence own{.uses = statement.operands};
    if (statement.mask) own.uses.push_back(*statement.mask);
    for (const Expr& expr : statement.exprs) {
      for_each_atom(expr, [&](const Atom& atom) {
        if (!atom.is_index()) return;
        if (atom.id < axis_count) {
          own.axes |= uint64_t{1} << atom.id;
        } else {
          own.uses.push_back(binds[atom.id - axis_count]);
        }
      });
    }
    for (int used : own.uses) {
      own.axes |= all[used].axes;
      own.depth = std::max(own.depth, all[used].depth);
    }
    if (statement.kind == Kind::reduce) {
      own.axes &= ~inner_axes;
      ++own.depth;
    }
    if (statement.kind == Kind::scan || statement.accumulates()) own.axes |= inner_axes;
    own.per_element = (own.axes & inner_axes) != 0;
    if (statement.kind == Kind::bind) binds.push_back(length(all));
    all.push_back(std::move(own));
  }
  return all;
}

std::vector<Sweep> plan_sweeps(const Kernel& kernel, const std::vector<Dependence>& dependences) {
  std::vector<Sweep> sweeps(1);
  for (int at = 0; at < length(kernel.body); ++at) {
    const Dependence& own = dependences[at];
    const Kind kind = kernel.body[at].kind;
    // A bind counts as an effect: it checks its index even where nothing uses it.
    const bool is_root = kind == Kind::reduce || (own.per_element && (kind == Kind::store || kind == Kind::bind));
    const int sweep = kind == Kind::reduce ? own.depth - 1 : own.depth;
    sweeps.resize(std::max(length(sweeps), sweep + (is_root ? 2 : 1)));
    if (is_root) {
      sweeps[sweep].each_element.push_back(at);
    } else if (!own.per_element) {
      sweeps[sweep].before.push_back(at);
    }
  }
  for (Sweep& sweep : sweeps) sweep.each_element = with_element_uses(sweep.each_element, dependences);
  return sweeps;
}

int count_sweeps(const Kernel& kernel) { return length(plan_sweeps(kernel, find_dependences(kernel))) - 1; }

bool reduces_columns(const Kernel& kernel) {
  if (kernel.outer.empty() || kernel.inner.empty() || kernel.parts > 0) return false;
  const int last_outer = length(kernel.outer) - 1;
  const std::vector<int> inner_axes = sequence(last_outer + 1, length(kernel.axes()));
  int lead = 0;
  for (const Statement& statement : kernel.body) {
    if (statement.kind != Kind::load && statement.kind != Kind::store) continue;
    const Expr& offset = statement.exprs[0];
    const bool is_full = has_index(offset, last_outer) &&
                         std::ranges::any_of(inner_axes, [&](int axis) { return has_index(offset, axis); });
    if (is_full) lead += byte_size(statement.dtype) * (stride_along(offset, last_outer) == 1 ? 1 : -1);
  }
  return lead > 0;
}

}  // namespace ferrite

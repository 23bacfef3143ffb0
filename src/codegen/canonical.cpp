#include "codegen/canonical.h"

#include <algorithm>
#include <limits>
#include <set>
#include <utility>

#include "support/ranges.h"
#include "symbolic/bounds.h"
#include "symbolic/division.h"
#include "symbolic/translate.h"

namespace ferrite {
namespace {

using Kind = Statement::Kind;
using Replacement = std::function<Expr(const Atom&)>;

/// The alignment that makes a difference to a GPU kernel. To a CPU kernel none does.
constexpr int kVectorBytes = 16;
/// A CPU's vectors had better run on across a shorter last axis.
constexpr int kShortestCpuAxis = 8;

void replace_symbols(Kernel& kernel, const Replacement& replacement) {
  for (Statement& statement : kernel.body) {
    for (Expr& expr : statement.exprs) expr = substitute(expr, replacement);
  }
}

/// Replaces an axis by `pieces`, which may be none.
Kernel with_axis_replaced(Kernel kernel, int axis, const Shape& pieces) {
  const int shift = length(pieces) - 1;
  Expr position;
  for (int k = 0; k < length(pieces); ++k) position = position * pieces[k] + Expr::index(axis + k, pieces[k]);
  replace_symbols(kernel, [&](const Atom& atom) {
    if (!atom.is_index() || atom.id < axis) return Expr(atom);
    return atom.id == axis ? position : Expr::index(atom.id + shift, atom.left);
  });
  for (Statement& statement : kernel.body) {
    if (statement.kind == Kind::bind) statement.slot += shift;
  }
  const bool is_outer = axis < length(kernel.outer);
  Shape& extents = is_outer ? kernel.outer : kernel.inner;
  const int at = is_outer ? axis : axis - length(kernel.outer);
  extents.insert(extents.erase(extents.begin() + at), pieces.begin(), pieces.end());
  return kernel;
}

std::set<Atom> varying_divisions(const Kernel& kernel) {
  std::set<Atom> divisions;
  for (const Statement& statement : kernel.body) {
    for (const Expr& expr : statement.exprs) {
      for_each_atom(expr, [&](const Atom& atom) {
        if (atom.kind == Atom::Kind::floor_div && has_index(atom.left)) divisions.insert(atom);
      });
    }
  }
  return divisions;
}

/// Whether the last outer axis serves only to repeat loaded elements, as it does for the statistics of a few channels.
bool only_repeats_loads(const Kernel& kernel) {
  const int last = length(kernel.outer) - 1;
  const Expr& extent = kernel.outer[last];
  return std::ranges::all_of(kernel.body, [&](const Statement& statement) {
    return std::ranges::all_of(statement.exprs, [&](const Expr& expr) {
      const std::optional<Expr> fast = stride_along(expr, last);
      const std::optional<Expr> slow = stride_along(expr, last - 1);
      return fast && (slow == *fast * extent || (statement.kind == Kind::load && *fast == 0 && slow == 1));
    });
  });
}

/// How many steps along `axis` change `division` by one.
std::optional<Expr> period_along(const Atom& division, int axis, Device device) {
  const std::optional<Expr> stride = stride_along(division.left, axis);
  std::optional<Expr> period = stride ? exact_quotient(division.right, *stride) : std::nullopt;
  if (!stride || !period) return std::nullopt;
  // Indices are divided only by sizes, which are not negative even where that cannot be proved, as for `s0 - 2`.
  if (provably_nonnegative(*period) || (device.kind == DeviceKind::cpu && provably_nonnegative(*stride))) return period;
  return provably_nonnegative(-*period) ? std::optional(-*period) : std::nullopt;
}

Kernel fully_split(Kernel kernel, Device device);

bool split_one_axis(Kernel& kernel, Device device) {
  const Shape axes = kernel.is_ordered() ? kernel.outer : kernel.axes();
  std::vector<Atom> divisions = mapped(varying_divisions(kernel), std::identity());
  // From the outside in, each split leaves one division fewer even if the sizes are sums, which do not cancel.
  if (device.kind == DeviceKind::cpu)
    std::ranges::stable_sort(divisions, std::greater(), [](const Atom& each) { return estimate(each.right); });
  for (const Atom& division : divisions) {
    for (int axis = 0; axis < length(axes); ++axis) {
      const std::optional<Expr> fast = period_along(division, axis, device);
      const std::optional<Expr> slow = fast ? exact_quotient(axes[axis], *fast) : std::nullopt;
      if (!fast || !slow || *fast == 1 || *slow == 1) continue;
      Kernel split = with_axis_replaced(kernel, axis, {*slow, *fast});
      if (varying_divisions(split).size() >= divisions.size()) continue;
      if (device.kind == DeviceKind::cpu && axis + 1 == length(kernel.outer) && !kernel.is_product() &&
          fast->is_constant() && fast->constant() < kShortestCpuAxis && only_repeats_loads(fully_split(split, device)))
        continue;
      kernel = std::move(split);
      return true;
    }
  }
  return false;
}

Kernel fully_split(Kernel kernel, Device device) {
  while (split_one_axis(kernel, device)) {
  }
  return kernel;
}

bool is_access(const Statement& statement) { return statement.kind == Kind::load || statement.kind == Kind::store; }

void move_offsets_into_addresses(KernelCall& call, Device device) {
  std::vector<int64_t> least(call.buffers.size(), std::numeric_limits<int64_t>::max());
  for (const Statement& statement : call.kernel.body) {
    if (is_access(statement)) least[statement.slot] = std::min(least[statement.slot], statement.exprs[0].constant());
  }
  for (Statement& statement : call.kernel.body) {
    if (!is_access(statement)) continue;
    const int64_t unit = device.kind == DeviceKind::cpu ? 1 : kVectorBytes / byte_size(statement.dtype);
    const int64_t moved = std::max<int64_t>(0, least[statement.slot]) / unit * unit;
    call.buffers[statement.slot].offset = moved;
    statement.exprs[0] = statement.exprs[0] - moved;
  }
}

void renumber_symbols(KernelCall& call) {
  Replacement renumbered = [&](const Atom& atom) {
    if (atom.is_index()) return Expr::index(atom.id, substitute(atom.left, renumbered));
    const Expr symbol(atom);
    const auto id = static_cast<int>(std::ranges::find(call.sizes, symbol) - call.sizes.begin());
    if (id == length(call.sizes)) call.sizes.push_back(symbol);
    return Expr(Atom{atom.kind, id});
  };
  for (Shape* extents : {&call.kernel.outer, &call.kernel.inner}) {
    for (Expr& extent : *extents) extent = substitute(extent, renumbered);
  }
  replace_symbols(call.kernel, renumbered);
  call.kernel.size_count = length(call.sizes);
}

}  // namespace

void canonicalize(KernelCall& call, Device device) {
  if (call.kernel.outer[0] == 1) call.kernel = with_axis_replaced(std::move(call.kernel), 0, {});
  call.kernel = fully_split(std::move(call.kernel), device);
  move_offsets_into_addresses(call, device);
  renumber_symbols(call);
}

std::optional<KernelCall> for_any_length(KernelCall call) {
  Kernel& kernel = call.kernel;
  if (kernel.outer.size() != 1 || !kernel.inner.empty() || !kernel.outer[0].is_constant() ||
      !varying_divisions(kernel).empty()) {
    return std::nullopt;
  }
  const Expr count = Expr::size(kernel.size_count++);
  call.sizes.push_back(std::exchange(kernel.outer[0], count));
  replace_symbols(
      kernel, [&](const Atom& atom) { return atom.is_index() && atom.id == 0 ? Expr::index(0, count) : Expr(atom); });
  return call;
}

}  // namespace ferrite

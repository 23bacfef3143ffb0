#pragma once
#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "symbolic/shape.h"
#include "types/scalar_op.h"

namespace ferrite {

/// One step of a kernel's body. Its value is named by its position: `%3`.
struct Statement {
  enum class Kind : uint8_t {
    constant,  // `literal`; never of a half type
    argument,  // scalar argument `slot`
    index,     // `exprs[0]`, as an i64
    in_range,  // whether no one of `exprs` is negative
    load,      // element `exprs[0]` of buffer `slot`; zero, and no access, where `mask` is false
    map,       // `op` of `operands`
    reduce,    // `operands[0]` combined by `op` over all inner axes, in any fixed order; with `fma`, the
               // f32 sum of the products of two operands, both f32 or both bf16
    scan,      // likewise, over the elements of the one inner axis up to this one
    random,    // a u32, or an f32 in [0, 1), for position `exprs[0]` from the i64 `operands` seed and offset: see
               // philox.h
    bind,      // makes the i64 `operands[0]` index `i<slot>`; where `mask` holds, it must be in [0, `exprs[0]`)
    store,     // `operands[0]` to element `exprs[0]` of buffer `slot`; with an `op`, combined with what is there
  };

  Kind kind;
  DType dtype;
  ScalarOp op = ScalarOp::cast;
  std::vector<int> operands;
  std::vector<Expr> exprs;
  int slot = 0;
  Literal literal;
  std::optional<int> mask;
  // No part of the kernel's identity: the user's line, and any message of a bind that is no index error.
  std::string source;
  std::string complaint;

  [[nodiscard]] bool accumulates() const { return kind == Kind::store && op != ScalarOp::cast; }
  [[nodiscard]] bool is_product() const { return kind == Kind::reduce && op == ScalarOp::fma; }
};

struct Buffer {
  DType dtype;
  bool is_written = false;
};

/// One fused kernel: a straight-line body, run for every point of `outer` and `inner`.
///
/// The axes are `i0, i1, ...`: first the outer ones, whose points are independent, then the inner ones, which
/// reductions and scans combine. Each list runs from slow to fast. A plain store whose offset does not vary along the
/// inner axes happens once per outer point, also if there is no inner point.
///
/// Stores end the body. A written buffer overlaps no other buffer. If it is loaded too, the kernel has no inner axis
/// and each point loads only elements that no other point stores.
///
/// Stores through bound indices may meet. On the CPU only those of one outer point may, and they take turns in the
/// order of the one inner axis. On a GPU the kernel has no inner axis; they combine atomically, or any one wins.
///
/// With `parts`, the outer points form that many runs of ceil(points / parts), and a store with an `op` is a *fold*: it
/// combines its values over the outer points of a run, in any fixed order, and not with what is in memory. Its offset
/// varies along the inner axes alone, and run p adds p times the number of inner points. Only GPUs take such kernels.
///
/// A kernel with a product has no other reduction, scan or fold, and only the product's operands vary along its inner
/// axes. Only CPUs take such kernels.
///
/// A launch passes 8-byte words: each buffer's address, then each size (`s<k>` or `n<k>`), then each scalar argument
/// in the low bytes of its word.
struct Kernel {
  Shape outer;
  Shape inner;
  int parts = 0;
  std::vector<Buffer> buffers;
  int size_count = 0;
  std::vector<DType> arguments;
  std::vector<Statement> body;

  [[nodiscard]] bool has(Statement::Kind kind) const {
    return std::ranges::find(body, kind, &Statement::kind) != body.end();
  }
  /// Whether the inner points must be taken in order, because of a scan or of stores that may meet.
  [[nodiscard]] bool is_ordered() const {
    return has(Statement::Kind::scan) || (!inner.empty() && !has(Statement::Kind::reduce) && parts == 0);
  }
  [[nodiscard]] bool is_product() const { return std::ranges::any_of(body, &Statement::is_product); }
  [[nodiscard]] bool is_fold(const Statement& statement) const { return parts > 0 && statement.accumulates(); }

  /// The extents of `i0, i1, ...`, without those of bound indices.
  [[nodiscard]] Shape axes() const {
    Shape all = outer;
    all.insert(all.end(), inner.begin(), inner.end());
    return all;
  }
};

}  // namespace ferrite

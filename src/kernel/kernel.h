#pragma once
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
    reduce,    // `operands[0]` combined by `op` over all inner axes, in any fixed order
    random,    // an f32 in [0, 1) for position `exprs[0]`, from the i64 `operands` seed and offset: see philox.h
    bind,      // makes the i64 `operands[0]` index `i<slot>`; where `mask` holds, it must be in [0, `exprs[0]`)
    store,     // `operands[0]` to element `exprs[0]` of buffer `slot`
  };

  Kind kind;
  DType dtype;
  ScalarOp op = ScalarOp::cast;
  std::vector<int> operands;
  std::vector<Expr> exprs;
  int slot = 0;
  Literal literal;
  std::optional<int> mask;
  std::string source;  // the user's line; no part of the kernel's identity
};

struct Buffer {
  DType dtype;
  bool is_written = false;
};

/// One fused kernel: a straight-line body, run for every point of `outer` and `inner`.
///
/// The axes are `i0, i1, ...`: first the outer ones, whose points are independent, then the inner ones, which
/// reductions combine. Each list runs from slow to fast. A kernel with no `reduce` has no inner axis. A store whose
/// offset does not vary along the inner axes happens once per outer point, also if there is no inner point.
///
/// Stores end the body. A written buffer overlaps no other buffer. If it is loaded too, the kernel has no inner axis
/// and each point loads only elements that no other point stores.
///
/// A launch passes 8-byte words: each buffer's address, then each size (`s<k>` or `n<k>`), then each scalar argument
/// in the low bytes of its word.
struct Kernel {
  Shape outer;
  Shape inner;
  std::vector<Buffer> buffers;
  int size_count = 0;
  std::vector<DType> arguments;
  std::vector<Statement> body;

  /// The extents of `i0, i1, ...`, without those of bound indices.
  [[nodiscard]] Shape axes() const {
    Shape all = outer;
    all.insert(all.end(), inner.begin(), inner.end());
    return all;
  }
};

}  // namespace ferrite

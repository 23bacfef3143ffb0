#pragma once
#include <cstdint>

#include "cpu/notation.h"
#include "support/error.h"

namespace ferrite::cpu {

/// Rows of elements in memory.
struct Matrix {
  Pointer start;
  int64_t pitch = 0;

  [[nodiscard]] Pointer at(Value row, Operand auto column) const {
    return row.builder->offset(start, (row * pitch) + column);
  }
  [[nodiscard]] Matrix from(Value row, Operand auto column) const { return {at(row, column), pitch}; }
  /// The same memory, with elements of another type.
  [[nodiscard]] Matrix as(DType dtype) const {
    return {{start.ir, dtype}, pitch * byte_size(start.dtype) / byte_size(dtype)};
  }
};

/// Shares out the memory that the runtime keeps for each thread.
class Workspace {
 public:
  explicit Workspace(Builder& builder) : builder_(&builder) {}

  Matrix dense(DType dtype, int64_t rows, int64_t columns) {
    const Pointer start = builder_->offset(builder_->parameters().workspace, builder_->constant(used_));
    used_ += in_lines(rows * columns * byte_size(dtype)) * kCacheLineBytes;
    check(used_ <= kWorkspaceBytes, "a kernel needs {} bytes of workspace", used_);
    return {{start.ir, dtype}, columns};
  }

  /// With room for the idle lanes of a masked step. An odd number of lines in a row spreads rows over the cache's sets.
  Matrix padded(DType dtype, int64_t rows, int64_t columns) {
    const int64_t lines = in_lines((columns + builder_->processor().lanes(DType::f32)) * byte_size(dtype)) | 1;
    return dense(dtype, rows, lines * kCacheLineBytes / byte_size(dtype));
  }

 private:
  static int64_t in_lines(int64_t bytes) { return (bytes + kCacheLineBytes - 1) / kCacheLineBytes; }

  Builder* builder_;
  int64_t used_ = 0;
};

}  // namespace ferrite::cpu

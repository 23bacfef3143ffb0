#pragma once
#include <optional>

#include "cpu/builder.h"
#include "cpu/product.h"

namespace ferrite::cpu {

/// A product with few rows, whose factors both run along the depth. Each sum takes whole vectors of both, so nothing
/// is packed, and the columns' factor is read once, at the speed of memory.
struct DotProducts {
  Product product;
  /// It serves sizes where this is not negative.
  Expr condition;
  Expr tasks;
  Expr group;
  /// An estimate for one batch entry.
  double cycles;
};

std::optional<DotProducts> plan_dot_products(const Kernel& kernel, const Processor& processor);

void emit_dot_products(Builder& builder, const Kernel& kernel, const DotProducts& plan);

}  // namespace ferrite::cpu

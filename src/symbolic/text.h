#pragma once
#include <span>
#include <string>

#include "support/scanner.h"
#include "symbolic/expr.h"

namespace ferrite {

/// For example `64*i0 + (i1 + 1)/2 - min(s0, 8)`. `/` rounds down; `%` is read too.
std::string to_string(const Expr& expr);

/// `extents[k]` is the extent of `i<k>`.
Expr parse_expr(Scanner& in, std::span<const Expr> extents = {});

/// Reads expressions up to and including `close`.
std::vector<Expr> parse_exprs(Scanner& in, std::string_view close);

}  // namespace ferrite

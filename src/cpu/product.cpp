#include "cpu/product.h"

#include <algorithm>
#include <utility>

#include "cpu/access.h"
#include "support/ranges.h"
#include "symbolic/translate.h"

namespace ferrite::cpu {
namespace {

using Kind = Statement::Kind;

class Analysis {
 public:
  explicit Analysis(const Kernel& kernel) : kernel_(&kernel), extents_(kernel.axes()) {
    product_.dependences = find_dependences(kernel);
    product_.sum = static_cast<int>(std::ranges::find_if(kernel.body, &Statement::is_product) - kernel.body.begin());
  }

  Product run() && {
    const std::vector<int>& operands = kernel_->body[product_.sum].operands;
    const auto [rows, columns] = sort_outer_axes(operands[0], operands[1]);
    product_.rows = factor(operands[0], rows);
    product_.columns = factor(operands[1], columns);

    std::vector<int> effects = sequence(0, length(kernel_->body));
    std::erase_if(effects, [&](int at) { return !contains(std::array{Kind::store, Kind::bind}, kind_of(at)); });
    product_.epilogue = with_uses(effects);
    for (const int at : product_.epilogue) {
      if (product_.dependences[at].depth == 0) product_.ahead_of_sum.push_back(at);
    }
    product_.result_rows = joined(rows, product_.epilogue);
    product_.result_columns = joined(columns, product_.epilogue);
    product_.is_stored_transposed = columns.axes.empty() || filled_lanes(effects, product_.result_rows) >
                                                                filled_lanes(effects, product_.result_columns);
    return product_.is_stored_transposed ? product_.transposed() : std::move(product_);
  }

 private:
  [[nodiscard]] Kind kind_of(int at) const { return kernel_->body[at].kind; }

  [[nodiscard]] FlatAxis flat(std::vector<int> axes) const {
    std::ranges::sort(axes);
    return {axes, mapped(axes, [&](int axis) { return extents_[axis]; })};
  }

  /// Sets the batch, and gives the two sides.
  std::pair<FlatAxis, FlatAxis> sort_outer_axes(int left, int right) {
    std::vector<int> both;
    std::vector<int> rows;
    std::vector<int> columns;
    std::vector<int> neither;
    for (int axis = 0; axis < length(kernel_->outer); ++axis) {
      const bool in_right = product_.dependences[right].varies_along(axis);
      if (product_.dependences[left].varies_along(axis)) {
        (in_right ? both : rows).push_back(axis);
      } else {
        (in_right ? columns : neither).push_back(axis);
      }
    }
    product_.batch = flat(both);
    // These are the side of a factor that is broadcast along it.
    for (const int axis : neither) {
      (estimate(flat(rows).extent()) <= estimate(flat(columns).extent()) ? rows : columns).push_back(axis);
    }
    return {flat(rows), flat(columns)};
  }

  /// `roots` and all that they need, short of the sum, in body order.
  [[nodiscard]] std::vector<int> with_uses(std::vector<int> roots) const {
    for (int at = length(kernel_->body) - 1; at >= 0; --at) {
      if (at == product_.sum || !contains(roots, at)) continue;
      const std::vector<int>& uses = product_.dependences[at].uses;
      roots.insert(roots.end(), uses.begin(), uses.end());
    }
    std::ranges::sort(roots);
    roots.erase(std::ranges::unique(roots).begin(), roots.end());
    return roots;
  }

  [[nodiscard]] FlatAxis joined(const FlatAxis& axis, const std::vector<int>& statements) const {
    std::vector<Expr> exprs;
    for (const int at : statements) {
      // Offsets with bound indices are computed in as few bits as the extents allow.
      if (kind_of(at) == Kind::bind) return axis;
      exprs.insert(exprs.end(), kernel_->body[at].exprs.begin(), kernel_->body[at].exprs.end());
    }
    return axis.joined_for(exprs);
  }

  /// How many lanes of a vector `along` an axis are filled at once by those of `statements` that access memory and
  /// vary `across` the other.
  [[nodiscard]] int64_t filled_lanes(const std::vector<int>& statements, const FlatAxis& along,
                                     const FlatAxis& across = {}) const {
    constexpr int64_t kLanes = 16;
    int64_t filled = 0;
    for (const int at : statements) {
      const Statement& access = kernel_->body[at];
      if ((access.kind != Kind::load && access.kind != Kind::store) || along.axes.empty() ||
          (!across.axes.empty() && !has_index(access.exprs[0], across.axes.back())))
        continue;
      const Expr stride = stride_along(access.exprs[0], along.axes.back()).value_or(0);
      if (stride.is_constant() && stride.constant() > 0 && stride.constant() <= kWidestDenseStride)
        filled += std::min(estimate(along.extents.back()), 2 * kLanes / (stride.constant() + 1));
    }
    return filled;
  }

  [[nodiscard]] Factor factor(int value, const FlatAxis& own_side) const {
    const std::vector<int> statements = with_uses({value});
    const FlatAxis side = joined(own_side, statements);
    const FlatAxis depth = joined(flat(sequence(length(kernel_->outer), length(extents_))), statements);
    return {.value = value,
            .statements = statements,
            .side = side,
            .depth = depth,
            .runs_along_depth = filled_lanes(statements, depth, side) >= filled_lanes(statements, side, depth)};
  }

  const Kernel* kernel_;
  Shape extents_;
  Product product_{};
};

}  // namespace

Product Product::transposed() const {
  Product other = *this;
  std::swap(other.rows, other.columns);
  std::swap(other.result_rows, other.result_columns);
  other.is_stored_transposed = !is_stored_transposed;
  return other;
}

Product analyse_product(const Kernel& kernel) { return Analysis(kernel).run(); }

const Statement* plain_load(const Kernel& kernel, const Factor& factor) {
  const Statement& statement = kernel.body[factor.value];
  return statement.kind == Kind::load && factor.statements.size() == 1 ? &statement : nullptr;
}

const Statement* padded_load(const Kernel& kernel, const Factor& factor) {
  const Statement& choice = kernel.body[factor.value];
  if (choice.kind != Kind::map || choice.op != ScalarOp::select) return plain_load(kernel, factor);
  const Statement& load = kernel.body[choice.operands[1]];
  const Statement* padding = &kernel.body[choice.operands[2]];
  if (padding->kind == Kind::map && padding->op == ScalarOp::cast) padding = &kernel.body[padding->operands[0]];
  const bool is_padded = load.kind == Kind::load && load.mask == choice.operands[0] &&
                         kernel.body[choice.operands[0]].kind == Kind::in_range && padding->kind == Kind::constant &&
                         padding->literal == Literal(0.0);
  return is_padded ? &load : nullptr;
}

}  // namespace ferrite::cpu

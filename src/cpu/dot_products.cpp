#include "cpu/dot_products.h"

#include <algorithm>

#include "cpu/costs.h"
#include "cpu/epilogue.h"
#include "cpu/operations.h"
#include "symbolic/division.h"
#include "symbolic/translate.h"

namespace ferrite::cpu {
namespace {

constexpr int kMostRows = 16;
/// Where the number of rows is symbolic, tiles take over from here.
constexpr int kMostSymbolicRows = 8;
constexpr int kTaskColumns = 16;
/// Whose sums wait for the epilogue together.
constexpr int kBlockColumns = 256;
constexpr int kTileColumns = 4;
/// Adding up the lanes of one sum.
constexpr double kFoldingCycles = 2;

/// Lane k of the result is the sum of the lanes of `values[k]`. Their number is a power of two, up to their lanes.
Value sum_each(std::vector<Value> values) {
  const int count = length(values);
  const auto neighbours_added = [](Value a, Value b, int lanes) {
    return shuffle(a, b, lanes, [](int lane) { return 2 * lane; }) +
           shuffle(a, b, lanes, [](int lane) { return (2 * lane) + 1; });
  };
  while (values.size() > 1) {
    values = mapped(sequence(0, length(values) / 2),
                    [&](size_t k) { return neighbours_added(values[2 * k], values[(2 * k) + 1], values[0].lanes); });
  }
  Value sums = values[0];
  while (sums.lanes > count) sums = neighbours_added(sums, sums, sums.lanes / 2);
  return sums;
}

class DotEmitter {
 public:
  DotEmitter(Builder& builder, const Kernel& kernel, const Product& product)
      : builder_(&builder),
        product_(&product),
        entry_(builder, kernel, product.dependences),
        workspace_(builder),
        epilogue_(workspace_, kernel, product, kMostRows, kBlockColumns),
        sums_(workspace_.padded(DType::f32, kMostRows, kBlockColumns)),
        depth_{sequence(length(kernel.outer), length(kernel.axes())), kernel.inner} {
    const Expr rows = product.rows.side.extent();
    const int most = builder.processor().registers / 2 / kTileColumns;
    tile_rows_ = rows.is_constant() ? static_cast<int>(ceil_div(rows, ceil_div(rows, most)).constant()) : most;
  }

  void emit() {
    for (const auto* statements : {&product_->rows.statements, &product_->columns.statements, &product_->ahead_of_sum})
      entry_.run(*statements);
    const Value end = builder_->parameters().end;
    const Value columns = number(product_->columns.side.extent());
    const Value tasks_of_batch = number(ceil_div(product_->columns.side.extent(), kTaskColumns));
    const Variable task = builder_->variable(builder_->parameters().begin);
    builder_->repeat([&] {
      const Value batch = unsigned_quotient(task.get(), tasks_of_batch);
      const Value from = task.get() - (batch * tasks_of_batch);
      const Value taken = min(min(end - task.get(), tasks_of_batch - from), kBlockColumns / kTaskColumns);
      const Value first = from * kTaskColumns;
      multiply_block(product_->batch.at(entry_, batch),
                     {first, min(columns - first, taken * kTaskColumns), kTaskColumns});
      task.set(task.get() + taken);
      return task.get() < end;
    });
  }

 private:
  [[nodiscard]] Value number(const Expr& expr) const { return entry_.indices().uniform(expr); }

  void multiply_block(const Point& point, const Piece& columns) {
    const Value zero = builder_->constant(0);
    const Value rows = number(product_->rows.side.extent());
    loop_at_least_once(zero, columns.count, kTileColumns, [&](Value column) {
      loop_at_least_once(zero, rows, tile_rows_, [&](Value row) {
        multiply_tile(point, row, columns.begin + column, sums_.from(row, column));
      });
    });
    epilogue_.run(point, sums_, {zero, rows, 0}, columns);
  }

  /// The places of `count` points of a factor's side. Those past its end repeat the last.
  [[nodiscard]] std::vector<Point> places(const Point& point, const Factor& factor, Value first, int count) const {
    const bool may_overrun = known_factor(factor.side.extent()) % count != 0;
    return mapped(sequence(0, count), [&](int k) {
      Point place = factor.side.at(point, may_overrun ? min(first + k, number(factor.side.extent() - 1)) : first + k);
      place.run(factor.statements);
      return place;
    });
  }

  [[nodiscard]] Value element(const Point& place, const Factor& factor, const Step& step) const {
    Point inside = place.across(depth_.axes.back(), step);
    inside.run(factor.statements);
    const Value value = broadcast(compute(ScalarOp::cast, {inside.value(factor.value)}, DType::f32), step.lanes);
    return step.active ? select(*step.active, value, 0.0) : value;
  }

  void multiply_tile(const Point& point, Value first_row, Value first_column, const Matrix& to) {
    const Value zeros = broadcast(builder_->constant(0.0, DType::f32), builder_->processor().lanes(DType::f32));
    const auto sums = mapped(sequence(0, tile_rows_), [&](int /*row*/) {
      return mapped(sequence(0, kTileColumns), [&](int /*column*/) { return builder_->variable(zeros); });
    });
    const auto along = [&](const Run& run) {
      const std::vector<Point> rows = places(run.outside, product_->rows, first_row, tile_rows_);
      const std::vector<Point> columns = places(run.outside, product_->columns, first_column, kTileColumns);
      for_each_step(run.indices, 1, [&](const Step& step, Value /*skipped*/) {
        const auto right = mapped(columns, [&](const Point& place) { return element(place, product_->columns, step); });
        for (int row = 0; row < tile_rows_; ++row) {
          const Value left = element(rows[row], product_->rows, step);
          for (int k = 0; k < kTileColumns; ++k) sums[row][k].set(fma(left, right[k], sums[row][k].get()));
        }
      });
    };
    const Value depth = number(depth_.extent());
    builder_->when(depth > 0, [&] { for_each_run(point, depth_, {like(depth, 0), depth, 0}, along); });
    for (int row = 0; row < tile_rows_; ++row) {
      builder_->store(to.at(builder_->constant(row), 0),
                      sum_each(mapped(sums[row], [](const Variable& sum) { return sum.get(); })));
    }
  }

  Builder* builder_;
  const Product* product_;
  Point entry_;
  Workspace workspace_;
  Epilogue epilogue_;
  Matrix sums_;
  FlatAxis depth_;
  int tile_rows_;
};

/// A symbolic side may be short.
int64_t fewest(const Factor& factor) {
  const Expr extent = factor.side.extent();
  return extent.is_constant() ? extent.constant() : kMostSymbolicRows;
}

}  // namespace

std::optional<DotProducts> plan_dot_products(const Kernel& kernel, const Processor& processor) {
  Product product = analyse_product(kernel);
  if (fewest(product.columns) < fewest(product.rows)) product = product.transposed();
  const int64_t rows = fewest(product.rows);
  if (rows == 0 || rows > kMostRows || !product.rows.runs_along_depth || !product.columns.runs_along_depth)
    return std::nullopt;
  const Expr columns = product.columns.side.extent();
  const Expr steps = ceil_div(kernel.inner.back(), processor.lanes(DType::f32)) *
                     ferrite::product(std::span(kernel.inner).first(kernel.inner.size() - 1));
  const Expr own_rows = product.rows.side.extent();
  DotProducts plan{.condition = rows - own_rows,
                   .tasks = min(own_rows, 1) * product.batch.extent() * ceil_div(columns, kTaskColumns),
                   .group = ceil_div(2 * kCyclesForAThread, kTaskColumns * (rows + 2) * (steps + 1)),
                   .cycles = static_cast<double>(rows * estimate(columns)) *
                             ((static_cast<double>(estimate(steps)) / 2) + kFoldingCycles)};
  plan.product = std::move(product);
  return plan;
}

void emit_dot_products(Builder& builder, const Kernel& kernel, const DotProducts& plan) {
  if (plan.tasks != 0) DotEmitter(builder, kernel, plan.product).emit();
}

}  // namespace ferrite::cpu

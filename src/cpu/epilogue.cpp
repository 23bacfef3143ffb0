#include "cpu/epilogue.h"

#include "cpu/transpose.h"
#include "symbolic/translate.h"

namespace ferrite::cpu {

Epilogue::Epilogue(Workspace& workspace, const Kernel& kernel, const Product& product, int64_t most_rows,
                   int64_t most_columns)
    : product_(&product) {
  // NOLINTNEXTLINE(readability-suspicious-call-argument): that is what transposing means
  if (product.is_stored_transposed) transposed_ = workspace.padded(DType::f32, most_columns, most_rows);
  constexpr int64_t kCachedElements = int64_t{128} * 1024;
  if (estimate(ferrite::product(kernel.outer)) <= kCachedElements || kernel.has(Statement::Kind::bind) ||
      product.result_rows.axes.empty() || product.result_columns.axes.empty())
    return;
  for (const int at : product.epilogue) {
    const Statement& access = kernel.body[at];
    if (access.kind != Statement::Kind::load && access.kind != Statement::Kind::store) continue;
    const Expr down = stride_along(access.exprs[0], product.result_rows.axes.back()).value_or(0);
    const Expr across = stride_along(access.exprs[0], product.result_columns.axes.back()).value_or(0);
    if (down != 0 && across != 0 && (product.is_stored_transposed ? down : across) == 1)
      streams_.emplace_back(&access, down * most_rows);
  }
}

/// These lines arrive while the next group's sums are computed.
void Epilogue::prefetch(const Point& point) const {
  for (const auto& [access, distance] : streams_) {
    const Value ahead = point.indices().uniform(distance);
    for (int lane = 0; lane < point.step().lanes; lane += kCacheLineBytes / byte_size(access->dtype))
      ahead.builder->prefetch(ahead.builder->offset(point.address(*access), ahead + lane), 2);
  }
}

void Epilogue::run(const Point& point, const Matrix& sums, const Piece& rows, const Piece& columns) const {
  const Product& product = *product_;
  const auto finish = [&](const Matrix& from, const Rectangle& rectangle) {
    for_each_step(point, rectangle, 2, [&](Point& inside, Value row, Value column) {
      inside.define(product.sum, row.builder->load(from.at(row, column), inside.step().lanes));
      inside.run(product.epilogue);
      prefetch(inside);
    });
  };
  if (product.is_stored_transposed) {
    transpose_squares(sums, transposed_, columns.count, rows.count);
    finish(transposed_, {product.result_columns, columns, product.result_rows, rows, product.ahead_of_sum});
  } else {
    finish(sums, {product.result_rows, rows, product.result_columns, columns, product.ahead_of_sum});
  }
}

}  // namespace ferrite::cpu

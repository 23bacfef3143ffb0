#include "cpu/epilogue.h"

#include "cpu/transpose.h"

namespace ferrite::cpu {

Epilogue::Epilogue(Workspace& workspace, const Product& product, int64_t most_rows, int64_t most_columns)
    : product_(&product) {
  if (product.is_stored_transposed) transposed_ = workspace.padded(DType::f32, most_columns, most_rows);
}

void Epilogue::run(const Point& point, const Matrix& sums, const Piece& rows, const Piece& columns) const {
  const Product& product = *product_;
  const auto finish = [&](const Matrix& from, const Rectangle& rectangle) {
    for_each_step(point, rectangle, 2, [&](Point& inside, Value row, Value column) {
      inside.define(product.sum, row.builder->load(from.at(row, column), inside.step().lanes));
      inside.run(product.epilogue);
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

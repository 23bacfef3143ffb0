#include "cpu/microkernel.h"

#include <vector>

namespace ferrite::cpu {

Prefetch prefetch_along(Pointer first, Value row_stride, int elements) {
  return [=](Value step) {
    return step.builder->offset(first, ((step & (kRowsInTurn - 1)) * row_stride) + (step * elements));
  };
}

Prefetch prefetch_across(Pointer first, Value row_stride, Value row_length, Value line) {
  const Pointer top =
      line.builder->offset(first, min(line * (kCacheLineBytes / byte_size(first.dtype)), row_length - 1));
  return [=](Value step) { return step.builder->offset(top, step * row_stride); };
}

void multiply(const Tile& tile) {
  Builder& builder = *tile.words.builder;
  const int lanes = builder.processor().lanes(DType::f32);
  const std::vector<int> rows = sequence(0, tile.height);
  const std::vector<int> vectors = sequence(0, tile.vectors);
  const auto starts =
      mapped(rows, [&](int row) { return Pointer{builder.offset(tile.rows, tile.row_stride * row).ir, DType::f32}; });
  const auto sums = mapped(rows, [&](int /*row*/) {
    return mapped(
        vectors, [&](int /*vector*/) { return builder.variable(broadcast(builder.constant(0.0, DType::f32), lanes)); });
  });

  loop(builder.constant(0), tile.words, 1, [&](Value step) {
    if (tile.prefetch) builder.prefetch(tile.prefetch(step), 2);
    const auto columns =
        mapped(vectors, [&](int vector) { return builder.load(tile.panel.at(step, vector * lanes), lanes); });
    for (const int row : rows) {
      const Value word = broadcast(builder.load(builder.offset(starts[row], step * tile.word_stride)), lanes);
      for (const int vector : vectors) {
        const Variable& sum = sums[row][vector];
        sum.set(tile.element == DType::f32 ? fma(word, columns[vector], sum.get())
                                           : builder.add_bf16_products(sum.get(), word, columns[vector]));
      }
    }
  });

  for (const int row : rows) {
    const Pointer to = tile.sums.at(builder.constant(row), 0);
    const Pointer from = builder.select(tile.adds_to_sums, to, builder.zeros(DType::f32));
    for (const int vector : vectors) {
      const Value column = builder.constant(vector * lanes);
      Value sum = sums[row][vector].get();
      if (Builder::as_integer(tile.adds_to_sums) != 0) sum = sum + builder.load(builder.offset(from, column), lanes);
      builder.store(builder.offset(to, column), sum);
    }
  }
}

}  // namespace ferrite::cpu

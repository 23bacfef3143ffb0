#include "cpu/microkernel.h"

#include <utility>

namespace ferrite::cpu {

Microkernel::Microkernel(Builder& builder, DType element, int height, int vectors)
    : builder_(&builder), element_(element), lanes_(builder.processor().lanes(DType::f32)), sums_(height) {
  for (std::vector<Variable>& row : sums_) {
    while (length(row) < vectors) row.push_back(builder.variable(broadcast(builder.constant(0.0, DType::f32), lanes_)));
  }
}

void Microkernel::add(const RowRun& rows, const Matrix& panel, const Prefetch& prefetch) const {
  const std::vector<int> vectors = sequence(0, length(sums_[0]));
  loop(builder_->constant(0), rows.words, 1, [&](Value step) {
    if (prefetch) builder_->prefetch(prefetch(step), 2);
    const auto columns = mapped(vectors, [&](int k) { return builder_->load(panel.at(step, k * lanes_), lanes_); });
    for (int row = 0; row < length(sums_); ++row) {
      const Pointer address = builder_->offset({rows.starts[row].ir, DType::f32}, step * rows.word_stride);
      const Value word = broadcast(builder_->load(address), lanes_);
      for (const int k : vectors) {
        const Variable& sum = sums_[row][k];
        sum.set(element_ == DType::f32 ? fma(word, columns[k], sum.get())
                                       : builder_->add_bf16_products(sum.get(), word, columns[k]));
      }
    }
  });
}

void Microkernel::store(const Matrix& to, Value adds_to_it) const {
  for (int row = 0; row < length(sums_); ++row) {
    const Pointer target = to.at(builder_->constant(row), 0);
    const Pointer earlier = builder_->select(adds_to_it, target, builder_->zeros(DType::f32));
    int64_t skipped = 0;
    for (const Variable& own : sums_[row]) {
      const Value column = builder_->constant(std::exchange(skipped, skipped + lanes_));
      Value sum = own.get();
      if (Builder::as_integer(adds_to_it) != 0) sum = sum + builder_->load(builder_->offset(earlier, column), lanes_);
      builder_->store(builder_->offset(target, column), sum);
    }
  }
}

}  // namespace ferrite::cpu

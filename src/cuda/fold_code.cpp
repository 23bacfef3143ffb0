#include "cuda/fold_code.h"

#include <algorithm>
#include <array>

#include "cuda/scalar_code.h"
#include "support/format.h"
#include "support/ranges.h"

namespace ferrite::cuda {
namespace {

/// Keeps the scratch of a block of 512 threads within static shared memory.
constexpr int kMostRunBytes = 32;

}  // namespace

FoldCode::FoldCode(Writer& out, MemoryCode& memory, const Kernel& kernel, const Schedule& schedule,
                   const Layout& layout)
    : out_(out),
      memory_(memory),
      kernel_(kernel),
      schedule_(schedule),
      layout_(layout),
      folds_(sequence(0, length(kernel.body))),
      columns_(schedule.units * schedule.width),
      run_(columns_) {
  std::erase_if(folds_, [&](int at) { return !kernel.is_fold(kernel.body[at]); });
  for (int at : folds_) widest_ = std::max(widest_, byte_size(kernel.body[at].dtype));
  while (run_ * widest_ > kMostRunBytes || columns_ % run_ != 0) --run_;
}

std::string FoldCode::total(int at, int column) const {
  return format("fold{}[{}][{}]", at, column / run_, column % run_);
}

void FoldCode::start() {
  for (int at : folds_) {
    const Statement& fold = kernel_.body[at];
    out_.line(format("{} fold{}[{}][{}] = {{{}}};", fold.dtype, at, columns_ / run_, run_,
                     join(std::vector(columns_, identity_code(fold)))));
  }
}

// The totals of columns that do not exist are never stored, so only rows need a guard.
void FoldCode::add(int at, std::span<const std::string> values) {
  const Statement& fold = kernel_.body[at];
  for (int owner = 0; owner < length(layout_.outer); ++owner) {
    out_.open(format("if ({})", out_.is_nonnegative(layout_.outer[owner].guards.front().slack)));
    for (int column = 0; column < columns_; ++column) {
      const std::array operands{total(at, column), values[(owner * columns_) + column]};
      out_.line(format("{} = {};", operands[0], operation_code(fold.op, fold.dtype, operands)));
    }
    out_.close();
  }
}

void FoldCode::finish() {
  const bool shares_columns = schedule_.down() > 1;
  if (shares_columns) {
    out_.line(format("__shared__ ColumnScratch<u{}, {}, {}, {}> scratch;", 8 * widest_, run_, schedule_.across,
                     schedule_.down()));
  }
  const std::string is_leader = out_.is_nonnegative(-layout_.rank_in_part);
  std::vector<Access> stores;
  for (int at : folds_) {
    const Statement& fold = kernel_.body[at];
    for (int run = 0; shares_columns && run < columns_ / run_; ++run) {
      out_.line(format("reduce_columns(scratch, fold{}[{}], {});", at, run, combiner_code(fold.op, fold.dtype)));
    }
    for (int column = 0; column < columns_; ++column) {
      const Point& point = layout_.elements[column];
      stores.push_back({.buffer = fold.slot,
                        .offset = substitute(fold.exprs[0], point.coordinates) + layout_.part_start,
                        .condition = out_.all_of({is_leader, out_.is_nonnegative(point.guards.back().slack)}),
                        .value = total(at, column)});
    }
  }
  memory_.store(stores);
}

}  // namespace ferrite::cuda

#include "cuda/reduction_code.h"

#include <algorithm>
#include <array>
#include <utility>

#include "cuda/scalar_code.h"
#include "support/format.h"
#include "support/ranges.h"

namespace ferrite::cuda {

ReductionCode::ReductionCode(Writer& out, const Kernel& kernel, const Schedule& schedule, int owners)
    : out_(out), kernel_(kernel), schedule_(schedule), owners_(owners), all_(sequence(0, length(kernel.body))) {
  std::erase_if(all_, [&](int at) { return kernel.body[at].kind != Statement::Kind::reduce; });
}

void ReductionCode::set_up_shared_memory() {
  if (all_.empty()) return;
  if (schedule_.cluster > 1) {
    set_up_cluster();
  } else if (schedule_.kind == Schedule::Kind::columns && schedule_.down() > 1) {
    const int widest = std::ranges::max(mapped(all_, [&](int at) { return byte_size(kernel_.body[at].dtype); }));
    out_.line(format("__shared__ ColumnScratch<u{}, {}, {}, {}> scratch;", 8 * widest, schedule_.width,
                     schedule_.across, schedule_.down()));
  } else if (schedule_.kind == Schedule::Kind::rows && schedule_.across > kWarpSize) {
    // Steps over the rows of a part take turns with two sets, since a slow warp may still be reading the last one.
    for (int at : all_) {
      out_.line(format("__shared__ {} slots{}[{}][{}][{}];", kernel_.body[at].dtype, at, kernel_.parts > 0 ? 2 : 1,
                       owners_, schedule_.threads / kWarpSize));
    }
  }
}

void ReductionCode::set_up_cluster() {
  for (int at : all_) {
    out_.line(
        format("__shared__ Inbox<{}> inbox{}[{}];", schedule_.cluster * schedule_.threads / kWarpSize, at, owners_));
  }
  out_.open("if (thread == 0)");
  write_each(all_, "open_inbox(inbox{2}[{5}]);");
  out_.close();
  out_.line("announce_to_cluster();");
}

void ReductionCode::start() {
  for (int at : all_) {
    const Statement& reduction = kernel_.body[at];
    out_.line(format("{} r{}[] = {{{}}};", reduction.dtype, at, join(std::vector(owners_, identity_code(reduction)))));
  }
}

void ReductionCode::add(int at, int owner, const std::string& value) {
  const Statement& reduction = kernel_.body[at];
  const std::string total = format("r{}[{}]", at, owner);
  out_.line(format("{} = {};", total, operation_code(reduction.op, reduction.dtype, std::array{total, value})));
}

void ReductionCode::finish(const std::vector<int>& reductions) {
  if (reductions.empty()) return;
  if (schedule_.kind == Schedule::Kind::columns) {
    if (schedule_.down() == 1) return;
    for (int at : reductions) {
      const Statement& reduction = kernel_.body[at];
      out_.line(format("reduce_columns(scratch, r{}, {});", at, combiner_code(reduction.op, reduction.dtype)));
    }
  } else if (schedule_.cluster > 1) {
    if (!std::exchange(has_joined_cluster_, true)) out_.line("wait_for_cluster();");
    write_each(reductions, "publish_to_cluster<{7}>(inbox{2}[{5}], {0}, {1});");
    write_each(reductions, "{0} = reduce_cluster(inbox{2}[{5}], {3}, {1});");
  } else if (schedule_.across > kWarpSize) {
    write_each(reductions, "publish_warp(slots{2}[{6}][{5}], {0}, {1});");
    out_.line("__syncthreads();");
    write_each(reductions, "{0} = reduce_warps<{4} / 32>(slots{2}[{6}][{5}], {3}, {1});");
  } else if (schedule_.across > 1) {
    write_each(reductions, "{0} = reduce_lanes<{4}>({0}, {1});");
  }
}

std::vector<std::string> ReductionCode::results(int at) const {
  return mapped(sequence(0, owners_), [&](int owner) { return format("r{}[{}]", at, owner); });
}

/// One line for each reduction and outer point. In `pattern`, {0} is the total, {1} the combiner, {2} the statement's
/// number, {3} its identity, {4} the threads across, {5} the outer point, {6} the set of slots and {7} the cluster.
void ReductionCode::write_each(const std::vector<int>& reductions, std::string_view pattern) {
  for (int at : reductions) {
    const Statement& reduction = kernel_.body[at];
    for (int owner = 0; owner < owners_; ++owner) {
      out_.line(format(pattern, format("r{}[{}]", at, owner), combiner_code(reduction.op, reduction.dtype), at,
                       identity_code(reduction), schedule_.across, owner, kernel_.parts > 0 ? "step % 2" : "0",
                       schedule_.cluster));
    }
  }
}

}  // namespace ferrite::cuda

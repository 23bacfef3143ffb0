#include "passes/merge_groups.h"

#include <algorithm>
#include <iterator>
#include <set>

#include "graph/indexing.h"
#include "symbolic/translate.h"

namespace ferrite {
namespace {

/// Each buffer takes address registers and a stream of the prefetcher, and each stage adds to the compile time.
constexpr size_t kMostStages = 48;
constexpr size_t kMostBuffers = 48;
/// Each fold keeps a row of totals in registers.
constexpr int kMostFolds = 3;

/// `group`, with its row index replaced by `row`.
Group relaid(Group group, const Expr& row) {
  const auto move = [&](Access& access) {
    if (access.offset) access.offset = substitute(*access.offset, std::span(&row, 1));
  };
  for (Stage& stage : group.stages) {
    stage.index = substitute(stage.index, std::span(&row, 1));
    move(stage.store);
    std::ranges::for_each(stage.loads, move);
  }
  return group;
}

bool is_same_element(const Access& a, const Access& b) {
  return a.buffer == b.buffer && a.offset && a.offset == b.offset;
}

bool is_small_enough(const Group& a, const Group& b) {
  std::set<Value> buffers;
  for (const Group* group : {&a, &b}) {
    for (const Stage& stage : group->stages) {
      buffers.insert(stage.store.buffer);
      for (const Access& load : stage.loads) buffers.insert(load.buffer);
    }
  }
  return a.stages.size() + b.stages.size() <= kMostStages && buffers.size() <= kMostBuffers;
}

int count_folds(const Graph& graph, const Group& group) {
  const auto is_fold = [&](const Stage& stage) { return holds_parts(graph, stage.store.buffer); };
  return static_cast<int>(std::ranges::count_if(group.stages, is_fold));
}

bool may_fold_together(const Graph& graph, const Group& a, const Group& b) {
  return a.parts == 0 || b.parts == 0 ||
         (a.parts == b.parts && count_folds(graph, a) + count_folds(graph, b) <= kMostFolds);
}

/// Compares the accesses of two groups that are laid over the same loop.
class Comparison {
 public:
  Comparison(const Graph& graph, const Aliases& aliases, const Group& loop)
      : graph_(&graph), aliases_(&aliases), points_(estimate(loop.rows * loop.columns.value_or(1))) {}

  bool allows_merge(const Group& a, const Group& b) {
    for (const Stage& x : a.stages) {
      for (const Stage& y : b.stages) {
        if (overlaps(x.store, y.store) || !follows_store(x.store, y) || !follows_store(y.store, x)) return false;
        pays_ = pays_ || shares_large_load(x, y) || (reads_parts(x) && reads_parts(y));
      }
    }
    return pays_;
  }

 private:
  [[nodiscard]] bool overlaps(const Access& a, const Access& b) const {
    return aliases_->family(a.buffer) == aliases_->family(b.buffer);
  }

  bool follows_store(const Access& store, const Stage& stage) {
    return std::ranges::all_of(stage.loads, [&](const Access& load) {
      if (!overlaps(store, load)) return true;
      pays_ = true;
      return is_same_element(store, load);
    });
  }

  [[nodiscard]] bool reads_parts(const Stage& stage) const {
    return std::ranges::any_of(stage.loads, [&](const Access& load) { return holds_parts(*graph_, load.buffer); });
  }

  [[nodiscard]] bool shares_large_load(const Stage& x, const Stage& y) const {
    return std::ranges::any_of(x.loads, [&](const Access& load) {
      return std::ranges::any_of(y.loads, [&](const Access& other) { return is_same_element(load, other); }) &&
             2 * estimate(element_count(graph_->types[load.buffer])) > points_;
    });
  }

  const Graph* graph_;
  const Aliases* aliases_;
  int64_t points_;
  bool pays_ = false;
};

/// The ways to lay a loop over `count` points over the loop of `reducing`.
std::vector<Expr> ways_to_lay(const Expr& count, const Group& reducing, const Expr& columns) {
  const Expr row = Expr::index(0, reducing.rows);
  if (count == reducing.rows) return {row};
  if (count != reducing.rows * columns || reducing.is_product) return {};
  const Expr row_major = row * columns + Expr::index(1, columns);
  return row_major == reducing.position ? std::vector{row_major} : std::vector{reducing.position, row_major};
}

}  // namespace

std::optional<Group> merge_groups(const Graph& graph, const Aliases& aliases, const Group& a, const Group& b) {
  if (!a.columns && b.columns) return merge_groups(graph, aliases, b, a);
  if (a.device != b.device || !is_small_enough(a, b) || !may_fold_together(graph, a, b)) return std::nullopt;
  if (b.columns && (a.is_product || b.is_product)) return std::nullopt;
  // A kernel with columns may load its sources in several sweeps, so it must not change them.
  if (a.columns && (writes_in_place(graph, a) || writes_in_place(graph, b))) return std::nullopt;
  const auto merged_with = [&](const Group& laid) -> std::optional<Group> {
    if (!Comparison(graph, aliases, a).allows_merge(a, laid)) return std::nullopt;
    Group merged{a.device, a.rows, a.columns, a.position, {}};
    merged.is_product = a.is_product;
    merged.parts = std::max(a.parts, b.parts);
    std::ranges::merge(a.stages, laid.stages, std::back_inserter(merged.stages), {}, &Stage::node, &Stage::node);
    return merged;
  };
  if (!a.columns || b.columns) return a.rows == b.rows && a.columns == b.columns ? merged_with(b) : std::nullopt;
  for (const Expr& row : ways_to_lay(b.rows, a, *a.columns)) {
    if (std::optional<Group> merged = merged_with(relaid(b, row))) return merged;
  }
  return std::nullopt;
}

}  // namespace ferrite

#include "cuda/variants.h"

#include <algorithm>
#include <array>
#include <utility>

#include "cuda/layout.h"
#include "cuda/schedule.h"
#include "cuda/size_assumptions.h"
#include "cuda/traffic.h"
#include "cuda/tuning.h"
#include "kernel/dependence.h"
#include "kernel/text.h"
#include "support/ranges.h"
#include "symbolic/bounds.h"

namespace ferrite::cuda {
namespace {

/// Rows of symbolic length get a variant for up to each of these lengths, and one for the rest.
constexpr auto kRowLengths = std::to_array<int64_t>({32, 128, 512, 1024, 4096});
constexpr auto kGeneralRowLengths = std::to_array<int64_t>({256});

bool is_false(const Expr& condition) { return provably_nonnegative(-1 - condition); }

/// What a group of variants assumes.
struct Tier {
  bool aligned;
  bool long_index;
  std::vector<int> size_factors;
  std::vector<Expr> conditions;
};

class VariantLister {
 public:
  VariantLister(const Kernel& kernel, Launches launches, int architecture, int multiprocessors)
      : kernel_(kernel),
        launches_(launches),
        architecture_(architecture),
        multiprocessors_(multiprocessors),
        text_(to_string(kernel)),
        has_rows_(!kernel.inner.empty() && !reduces_columns(kernel)) {}

  std::vector<KernelVariant> list() && {
    const std::vector<int> ones(kernel_.size_count, 1);
    Tier fast{
        .aligned = true, .long_index = false, .size_factors = ones, .conditions = short_index_conditions(kernel_)};
    if (std::ranges::any_of(fast.conditions, is_false)) {
      fast.long_index = true;
      fast.conditions.clear();
    }
    Tier divisible = fast;
    divisible.size_factors = helpful_factors(kernel_, vector_axes(), measure_traffic(kernel_).vector_width());
    if (divisible.size_factors != ones) {
      std::ranges::copy(divisibility_conditions(kernel_, divisible.size_factors),
                        std::back_inserter(divisible.conditions));
      add(divisible, kRowLengths);
    }
    add(fast, kRowLengths);
    add({.aligned = false, .long_index = true, .size_factors = ones}, kGeneralRowLengths);
    return std::move(variants_);
  }

 private:
  [[nodiscard]] std::vector<int> vector_axes() const {
    if (has_rows_) return {length(kernel_.axes()) - 1};
    if (kernel_.outer.empty()) return {};
    std::vector<int> axes{length(kernel_.outer) - 1};
    const std::optional<int> transposed = kernel_.inner.empty() ? find_transposed_axis(kernel_) : std::nullopt;
    if (transposed) axes.push_back(*transposed);
    return axes;
  }

  void add(const Tier& tier, std::span<const int64_t> row_lengths) {
    const Kernel scaled = with_scaled_sizes(kernel_, tier.size_factors);
    const Expr row = product(kernel_.inner);
    if (has_rows_ && !row.is_constant()) {
      // A row of `768*s0` elements is never short, unless it is empty.
      const int64_t shortest = known_factor(product(scaled.inner));
      for (int64_t longest : row_lengths) {
        if (longest >= shortest) add_one(tier, scaled, longest).conditions.push_back(longest - row);
      }
    }
    add_one(tier, scaled, std::nullopt);
  }

  KernelVariant& add_one(const Tier& tier, const Kernel& scaled, std::optional<int64_t> longest_row) {
    const Circumstances given{.multiprocessors = multiprocessors_, .aligned = tier.aligned, .longest_row = longest_row};
    const auto tune_reduction = has_rows_ ? tune_rows : tune_columns;
    Schedule schedule = scaled.inner.empty() ? tune_pointwise(scaled, given) : tune_reduction(scaled, given);
    schedule.aligned = tier.aligned;
    schedule.long_index = tier.long_index;
    schedule.approximate = true;
    schedule.batched = launches_ == Launches::batched;
    schedule.size_factors = tier.size_factors;
    return variants_.emplace_back(
        KernelVariant{.conditions = tier.conditions,
                      .alignment = tier.aligned ? kVectorBytes : 1,
                      .recipe = print_recipe(architecture_, schedule, text_),
                      .tasks = over_original_sizes(count_blocks(scaled, schedule), tier.size_factors),
                      .group = schedule.threads});
  }

  const Kernel& kernel_;
  Launches launches_;
  int architecture_;
  int multiprocessors_;
  std::string text_;
  bool has_rows_;
  std::vector<KernelVariant> variants_;
};

}  // namespace

std::vector<KernelVariant> list_variants(const Kernel& kernel, Launches launches, int architecture,
                                         int multiprocessors) {
  return VariantLister(kernel, launches, architecture, multiprocessors).list();
}

}  // namespace ferrite::cuda

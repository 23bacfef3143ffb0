#include "cuda/variants.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>

#include "cuda/budgets.h"
#include "cuda/layout.h"
#include "cuda/row_tuning.h"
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

/// Rows of symbolic length get a variant for up to each power of two in this range, and one for the rest.
constexpr int64_t kShortestBound = 4;
constexpr int64_t kLongestBound = int64_t{1} << 19;
/// Rows that are not whole vectors get one halfway between too, where they are so short that idle elements cost as much
/// as others, or so long that few blocks fit on a multiprocessor.
constexpr int64_t kShortRows = 256;
constexpr int64_t kWideBlockRows = 131072;
/// The only bound for the variants that assume nothing.
constexpr int64_t kGeneralBound = 256;
/// A symbolic number of rows is taken for this or for kTypicalRows, whichever is nearer on a logarithmic scale.
constexpr int64_t kFewRows = 16;
constexpr int64_t kMostFewRows = 256;
static_assert(kMostFewRows * kMostFewRows == kFewRows * kTypicalRows);

/// The same for columns of symbolic length, and their number.
constexpr auto kColumnLengths = std::to_array<int64_t>({8, 128, 2048});
constexpr auto kColumnCounts = std::to_array<int64_t>({4, 64, 1024, 16384, 65536, 262144});

constexpr int kFirstArchitectureWithClusters = 90;
constexpr int kLargestPortableCluster = 8;

/// In rising order, for rows whose length is a multiple of `factor`.
std::vector<int64_t> row_bounds(int64_t factor, bool aligned) {
  std::vector<int64_t> bounds;
  for (int64_t bound = kShortestBound; aligned && bound <= kLongestBound; bound *= 2) {
    bounds.push_back(bound);
    if (factor == 1 && (bound < kShortRows || bound >= kWideBlockRows)) bounds.push_back(bound + (bound / 2));
  }
  if (!aligned) bounds = {kGeneralBound};
  // A row of `768*s0` elements is never short, unless it is empty.
  std::erase_if(bounds, [&](int64_t bound) { return bound < factor; });
  return bounds;
}

/// A size to tune for, and the greatest that is nearer to it than to the next one, on a logarithmic scale.
struct Hint {
  int64_t size;
  std::optional<int64_t> most;
};

/// Those of `sizes`, which rise, that `actual` can be nearest to.
std::vector<Hint> hints_for(const Expr& actual, std::span<const int64_t> sizes) {
  if (actual.is_constant()) return {{.size = std::max<int64_t>(1, actual.constant())}};
  std::vector<Hint> hints;
  for (size_t k = 0; k + 1 < sizes.size(); ++k) {
    const auto most = static_cast<int64_t>(std::sqrt(sizes[k] * sizes[k + 1]));
    if (most >= known_factor(actual)) hints.push_back({.size = sizes[k], .most = most});
  }
  hints.push_back({.size = sizes.back()});
  return hints;
}

bool is_false(const Expr& condition) { return provably_nonnegative(-1 - condition); }

/// What a group of variants assumes.
struct Tier {
  bool aligned;
  bool long_index;
  std::vector<int> size_factors;
  std::vector<Expr> conditions;

  [[nodiscard]] Tier up_to(std::optional<int64_t> most, const Expr& size) const {
    Tier narrower = *this;
    if (most) narrower.conditions.push_back(*most - size);
    return narrower;
  }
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
      add(divisible);
    }
    add(fast);
    add({.aligned = false, .long_index = true, .size_factors = ones});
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

  void add(const Tier& tier) {
    const Kernel scaled = with_scaled_sizes(kernel_, tier.size_factors);
    const Circumstances given{
        .multiprocessors = multiprocessors_,
        .aligned = tier.aligned,
        .largest_cluster = architecture_ >= kFirstArchitectureWithClusters ? kLargestPortableCluster : 1};
    if (has_rows_) {
      add_rows(tier, scaled, RowTuner(scaled, given));
    } else if (scaled.inner.empty()) {
      add_one(tier, scaled, tune_pointwise(scaled, given));
    } else if (tier.aligned && !product(scaled.inner).is_constant()) {
      add_columns_of_any_length(tier, scaled, given);
    } else {
      add_one(tier, scaled, tune_columns(scaled, given, {}));
    }
  }

  void add_columns_of_any_length(const Tier& tier, const Kernel& scaled, const Circumstances& given) {
    for (const Hint& count : hints_for(product(scaled.outer), kColumnCounts)) {
      for (const Hint& length : hints_for(product(scaled.inner), kColumnLengths)) {
        add_one(tier.up_to(count.most, product(kernel_.outer)).up_to(length.most, product(kernel_.inner)), scaled,
                tune_columns(scaled, given, {.count = count.size, .length = length.size}));
      }
    }
  }

  /// The schedules for many rows and for few, up to one length.
  struct Band {
    std::optional<int64_t> longest;
    Schedule many;
    Schedule few;
  };

  [[nodiscard]] Band tune_band(const RowTuner& tuner, const Tier& tier, std::optional<int64_t> longest) const {
    const Schedule many = tuner.tune({.longest = longest});
    if (!tier.aligned || product(kernel_.outer).is_constant()) return {longest, many, many};
    // Nothing but reaching more multiprocessors is worth another build.
    const Schedule few = tuner.tune({.longest = longest, .count = kFewRows});
    return {longest, many, few.cluster * few.across > many.cluster * many.across && few.cluster > 1 ? few : many};
  }

  void add_rows(const Tier& tier, const Kernel& scaled, const RowTuner& tuner) {
    std::vector<Band> bands;
    const auto add_band = [&](std::optional<int64_t> longest) {
      Band band = tune_band(tuner, tier, longest);
      if (!bands.empty() && bands.back().many == band.many && bands.back().few == band.few) bands.pop_back();
      bands.push_back(std::move(band));
    };
    if (const Expr row = product(scaled.inner); !row.is_constant()) {
      std::ranges::for_each(row_bounds(known_factor(row), tier.aligned), add_band);
    }
    add_band(std::nullopt);
    for (const Band& band : bands) {
      const Tier bounded = tier.up_to(band.longest, product(kernel_.inner));
      if (band.few != band.many) add_one(bounded.up_to(kMostFewRows, product(kernel_.outer)), scaled, band.few);
      add_one(bounded, scaled, band.many);
    }
  }

  void add_one(const Tier& tier, const Kernel& scaled, Schedule schedule) {
    schedule.aligned = tier.aligned;
    schedule.long_index = tier.long_index;
    schedule.approximate = true;
    schedule.batched = launches_ == Launches::batched;
    schedule.size_factors = tier.size_factors;
    variants_.push_back(KernelVariant{.conditions = tier.conditions,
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

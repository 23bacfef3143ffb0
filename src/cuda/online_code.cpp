#include "cuda/online_code.h"

#include <algorithm>
#include <array>
#include <utility>

#include "cuda/scalar_code.h"
#include "support/format.h"
#include "support/ranges.h"

namespace ferrite::cuda {
namespace {

bool is_exponential(const OnlineSum& sum) { return sum.of == OnlineSum::Of::exponentials; }

bool share_state(const OnlineSum& a, const OnlineSum& b) {
  return a.x == b.x && is_exponential(a) == is_exponential(b);
}

}  // namespace

std::vector<OnlineSum> OnlineCode::distinct_sums() const {
  std::vector<OnlineSum> distinct;
  for (const OnlineSum& sum : sums_) {
    if (std::ranges::none_of(distinct, [&](const OnlineSum& other) { return share_state(sum, other); }))
      distinct.push_back(sum);
  }
  return distinct;
}

void OnlineCode::start(std::vector<OnlineSum> sums) {
  sums_ = std::move(sums);
  for (const OnlineSum& sum : distinct_sums()) {
    out_.line(format("{}<{}> online{};", is_exponential(sum) ? "Exponentials" : "Deviations", kernel_.body[sum.x].dtype,
                     sum.reduction));
  }
}

void OnlineCode::take(std::span<const Point> elements) {
  for (const OnlineSum& sum : distinct_sums()) {
    const DType dtype = kernel_.body[sum.x].dtype;
    const auto exist =
        mapped(elements, [&](const Point& point) { return out_.is_nonnegative(point.guards.back().slack); });
    std::string arguments = format("{{{}}}, {{{}}}", join(code_.values_of(sum.x)), join(exist));
    if (is_exponential(sum)) {
      const bool approximate = code_.is_approximable(kernel_.body[sum.reduction].operands[0]);
      arguments += format(", []({0} x) -> {0} {{ return {1}; }}", dtype,
                          operation_code(ScalarOp::exp, dtype, std::array<std::string, 1>{"x"}, approximate));
    }
    out_.line(format("take<{}, {}>(online{}, {});", dtype, elements.size(), sum.reduction, arguments));
  }
}

void OnlineCode::finish(ReductionCode& reductions) {
  constexpr auto kFunctions = std::to_array<const char*>({"exponentials", "deviations", "squares"});
  // The maximum of an empty row is infinite, and must not turn its sum into NaN.
  const std::string has_elements = out_.is_nonnegative(product(kernel_.inner) - 1);
  for (const OnlineSum& sum : sums_) {
    const auto first = std::ranges::find_if(sums_, [&](const OnlineSum& other) { return share_state(sum, other); });
    reductions.add(
        sum.reduction, 0,
        format("({} ? {}_around(online{}, {}) : 0)", has_elements, kFunctions.at(static_cast<size_t>(sum.of)),
               first->reduction, code_.values_of(sum.centre).front()));
  }
  sums_.clear();
}

}  // namespace ferrite::cuda

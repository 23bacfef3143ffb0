#include <gtest/gtest.h>

#include <array>
#include <random>

#include "cpu/harness.h"
#include "support/ranges.h"
#include "symbolic/division.h"
#include "symbolic/text.h"

namespace ferrite::cpu {
namespace {

/// Makes kernels that mix what the corpus has one at a time: layouts, types, masks, gathers and sweeps, over extents on
/// both sides of every vector width.
class KernelMaker {
 public:
  explicit KernelMaker(unsigned seed) : random_(seed) {}

  reference::Case make() && {
    const int outer_count = below(4);
    const int inner_count = chance(2) ? 0 : 1 + below(2);
    choose_extents(outer_count + inner_count);
    const std::vector<int> outer = sequence(0, outer_count);
    const std::vector<int> all = sequence(0, length(extents_));

    for (int count = 1 + below(3); count > 0; --count) values_.push_back(input(all));
    if (inner_count == 0 && chance(3)) values_.push_back(update_in_place(all));
    for (int sweep = 0; sweep < 1 + below(3); ++sweep) {
      for (int count = below(3); count > 0; --count) values_.push_back(combination());
      if (inner_count == 0) continue;
      const int total = define(DType::f32, format("reduce {} %{}", pick({"add", "max", "min"}), values_.back()));
      if (sweep == 0) output(total, outer);
      values_.push_back(define(DType::f32, format("sub %{}, %{}", values_.back(), total)));
    }
    output(values_.back(), all);
    if (chance(2)) output(any_value(), all);

    const std::span<const Expr> extents = extents_;
    return {
        .text =
            format("kernel buffers [{}] sizes {} arguments [i64, i64] outer [{}] inner [{}] {{\n{}{}}}", join(buffers_),
                   sizes_.size(), join(extents.first(outer_count)), join(extents.subspan(outer_count)), body_, stores_),
        .sizes = {sizes_, mapped(sizes_, [&](int64_t size) -> int64_t { return 1 + below(static_cast<int>(size)); })},
        .index_limit = kIndexLimit};
  }

 private:
  static constexpr int kIndexLimit = 7;

  int below(int limit) { return static_cast<int>(random_() % limit); }
  bool chance(int one_in) { return below(one_in) == 0; }
  template <class Item>
  Item pick(std::initializer_list<Item> items) {
    return std::data(items)[below(length(items))];
  }
  int any_value() { return values_[below(length(values_))]; }
  DType any_dtype() { return pick({DType::f32, DType::f32, DType::f32, DType::f64, DType::bf16, DType::f16}); }

  std::vector<int> shuffled(std::vector<int> axes) {
    for (int at = length(axes); at > 1; --at) std::swap(axes[at - 1], axes[below(at)]);
    return axes;
  }

  void choose_extents(int count) {
    extents_.resize(count);
    int room = 12000;
    for (const int axis : shuffled(sequence(0, count))) {
      int extent = 0;
      while (extent == 0 || extent > room)
        extent = pick({1, 2, 3, 5, 7, 8, 9, 16, 17, 31, 40, 49, 64, 70, 128, 131, 300, 1024, 2100, 4500});
      room /= extent;
      extents_[axis] = extent;
      if (!chance(3)) continue;
      extents_[axis] = Expr::size(length(sizes_));
      sizes_.push_back(extent);
    }
  }

  [[nodiscard]] Expr index(int axis) const { return Expr::index(axis, extents_[axis]); }

  /// Gives each point of `axes` an element of its own.
  Expr layout(const std::vector<int>& axes) {
    Expr offset;
    for (const int axis : chance(2) ? axes : shuffled(axes)) {
      offset = (offset * (extents_[axis] + (chance(6) ? 1 : 0))) +
               (chance(10) ? extents_[axis] - 1 - index(axis) : index(axis));
    }
    return chance(8) ? offset * pick({2, 3}) : offset;
  }

  int define(DType dtype, const std::string& operation) {
    body_ += format("%{}: {} = {}\n", defined_, dtype, operation);
    return defined_++;
  }

  int load(DType dtype, const std::string& offset, const std::string& mask = "") {
    buffers_.push_back(to_string(dtype));
    return define(dtype, format("load b{}[{}]{}", buffers_.size() - 1, offset, mask));
  }

  int as_f32(int value) { return define(DType::f32, format("cast %{}", value)); }

  int input(const std::vector<int>& all) {
    std::vector<int> axes = all;
    if (chance(2)) std::erase_if(axes, [&](int) { return chance(2); });
    Expr offset = layout(axes);
    const Expr edge = all.empty() ? Expr(1) : index(below(length(all)));
    std::string mask;
    switch (below(9)) {
      case 0: {
        const int seed = define(DType::i64, "argument a0");
        return define(DType::f32, format("random %{}, %{} [{}]", seed, define(DType::i64, "argument a1"), offset));
      }
      case 1:
        return as_f32(define(DType::i64, format("index [({} - 4)/3]", edge)));
      case 2: {
        const int slot = length(extents_) + bound_++;
        define(DType::i64, format("bind %{} as i{} < {}", load(DType::i64, to_string(edge)), slot, kIndexLimit));
        return as_f32(load(any_dtype(), format("{}*({}) + i{}", kIndexLimit, offset, slot)));
      }
      case 3:
        // Where the mask is false, the offset is far outside the buffer.
        mask = format(" if %{}", define(DType::boolean, format("in_range [{}, {}]", edge - 1, 20 - edge)));
        offset = offset + (chance(2) ? 0 : (max(edge, 20) - 20) * 1000000);
        break;
      case 4:
        mask = format(" if %{}", load(DType::boolean, to_string(edge)));
        break;
      case 5:
        offset = chance(2) ? offset / 2 : offset % 37;
        break;
      default:
        break;
    }
    return as_f32(load(chance(6) ? DType::i8 : any_dtype(), to_string(offset), mask));
  }

  int update_in_place(const std::vector<int>& all) {
    const std::string offset = to_string(layout(all));
    const int updated = define(DType::f32, format("add %{}, %{}", load(DType::f32, offset), values_.back()));
    buffers_.back() = "out f32";
    stores_ += format("store b{}[{}], %{}\n", buffers_.size() - 1, offset, updated);
    return updated;
  }

  int combination() {
    const int last = values_.back();
    if (chance(2)) return define(DType::f32, format("{} %{}", pick({"tanh", "erf", "neg"}), last));
    const int other = any_value();
    return define(DType::f32, format("{} %{}, %{}", pick({"add", "sub", "max"}), last, other));
  }

  void output(int value, const std::vector<int>& axes) {
    const DType dtype = any_dtype();
    const int stored = define(dtype, format("cast %{}", value));
    stores_ += format("store b{}[{}], %{}\n", buffers_.size(), layout(axes), stored);
    buffers_.push_back(format("out {}", dtype));
  }

  std::mt19937 random_;
  Shape extents_;
  std::vector<int64_t> sizes_;
  std::vector<std::string> buffers_;
  std::string body_;
  std::string stores_;
  std::vector<int> values_;
  int defined_ = 0;
  int bound_ = 0;
};

/// `--gtest_shuffle --gtest_repeat=N` tries other kernels.
TEST(RandomKernels, AgreeWithTheInterpreter) {
  constexpr unsigned kCount = 150;
  const unsigned first = GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() * kCount : 0;
  for (unsigned seed = first; seed < first + kCount && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    expect_agreement(KernelMaker(seed).make());
  }
}

}  // namespace
}  // namespace ferrite::cpu

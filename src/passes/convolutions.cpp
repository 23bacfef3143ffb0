#include "passes/convolutions.h"

#include <algorithm>

#include "support/ranges.h"
#include "symbolic/division.h"

namespace ferrite {
namespace {

/// The positions of `aten::convolution`'s arguments.
enum Parameter : uint8_t { kInput, kWeight, kBias, kStride, kPadding, kDilation, kTransposed, kOutputPadding, kGroups };

/// With fewer channels, one tap is too short a run for vectors.
constexpr int64_t kEnoughChannels = 16;
/// With more, oneDNN gains more by keeping taps in registers than an epilogue saves.
constexpr int64_t kMostDepthwiseTaps = 25;

Shape joined(std::initializer_list<Shape> parts) {
  Shape all;
  for (const Shape& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

Shape part_of(const Shape& shape, int first, int count) {
  return {shape.begin() + first, shape.begin() + first + count};
}

Shape channels_last(const Shape& sizes) {
  Order order = sequence(1, length(sizes) + 1);
  order.front() = 0;
  order.back() = 1;
  return dense_strides(sizes, order);
}

class Convolution {
 public:
  Convolution(const Graph& graph, const Node& call, const Factors& factors, const ProductCosts& costs)
      : graph_(&graph),
        call_(&call),
        factors_(&factors),
        costs_(costs),
        result_(graph.types[call.result()]),
        rank_(result_.rank() - 2),
        outputs_(part_of(result_.sizes, 2, rank_)),
        taps_(part_of(type(kWeight).sizes, 2, rank_)),
        groups_(std::get<Expr>(call.arguments[kGroups].value)),
        fan_in_(type(kWeight).sizes[1]),
        fan_out_(result_.sizes[1] / groups_),
        padding_(numbers(kPadding)) {}

  std::optional<Tensor> generate() {
    const Shape fixed =
        joined({type(kWeight).sizes, {groups_, result_.sizes[1]}, padding_, numbers(kStride), numbers(kDilation)});
    if (!std::ranges::all_of(fixed, &Expr::is_constant) || product(type(kWeight).sizes) == 0) return std::nullopt;
    const bool is_depthwise = fan_in_ == 1 && (product(taps_) == 1 || (groups_ != 1 && fan_out_ == 1));
    if (groups_ != 1 && (is_depthwise ? result_.sizes[1] : fan_out_).constant() < kEnoughChannels) return std::nullopt;
    if (is_depthwise && product(taps_).constant() > kMostDepthwiseTaps) return std::nullopt;
    // The library has the error for these.
    const Shape steps = joined({numbers(kStride), numbers(kDilation)});
    if (std::ranges::any_of(steps, [](const Expr& step) { return step.constant() <= 0; })) return std::nullopt;

    Tensor sums = is_depthwise ? depthwise() : as_product();
    if (call_->arguments[kBias].get<OperandRef>() != nullptr) {
      const Tensor bias = reshape(factors_->loaded(operand(kBias)), joined({{result_.sizes[1]}, Shape(rank_, 1)}));
      sums = map(ScalarOp::add, {sums, cast(bias, DType::f32)});
    }
    return materialize(cast(sums, result_.dtype), result_.memory_strides());
  }

 private:
  [[nodiscard]] Value operand(Parameter which) const {
    return call_->operands[std::get<OperandRef>(call_->arguments[which].value).position];
  }
  [[nodiscard]] const Type& type(Parameter which) const { return graph_->types[operand(which)]; }

  /// One number stands for all dimensions.
  [[nodiscard]] Shape numbers(Parameter which) const {
    const auto& given = std::get<Argument::List>(call_->arguments[which].value);
    return mapped(sequence(0, rank_), [&](int d) { return std::get<Expr>(given.at(given.size() == 1 ? 0 : d).value); });
  }

  /// The elements of `x` at `leading` and `position`, and zeros outside it.
  static Tensor or_zeros(const Tensor& x, const Shape& sizes, const Index& leading, const Index& position) {
    std::vector<Expr> guards;
    for (int d = 0; d < length(position); ++d)
      guards.insert(guards.end(), {position[d], x.size(d + 2) - position[d] - 1});
    Type type = x.type();
    type.sizes = sizes;
    return overlay(x, joined({leading, position}), guards, constant(x.builder(), type, {0.0}));
  }

  [[nodiscard]] bool is_padded() const {
    return std::ranges::any_of(padding_, [](const Expr& each) { return each != 0; });
  }

  [[nodiscard]] Tensor from_source(Parameter which) const {
    return factors_->formula(operand(which)).value_or(factors_->loaded(operand(which)));
  }

  Tensor stored_input(Shape (*strides_of)(const Shape&), bool pads_ahead) {
    const Type& given = type(kInput);
    Shape sizes = given.sizes;
    if (!pads_ahead || !is_padded()) {
      const bool fits = same_strides(sizes, given.memory_strides(), strides_of(sizes));
      return fits ? factors_->loaded(operand(kInput)) : load(materialize(from_source(kInput), strides_of(sizes)));
    }
    for (int d = 0; d < rank_; ++d) sizes[d + 2] = sizes[d + 2] + (2 * padding_[d]);
    const Index at = identity_index(sizes);
    const Index inside = mapped(sequence(0, rank_), [&](int d) { return at[d + 2] - padding_[d]; });
    padding_.assign(rank_, 0);
    return load(materialize(or_zeros(from_source(kInput), sizes, part_of(at, 0, 2), inside), strides_of(sizes)));
  }

  /// The position in the input that an output's tap reads.
  [[nodiscard]] Index position(const Index& output, const Index& tap) const {
    const Shape stride = numbers(kStride);
    const Shape dilation = numbers(kDilation);
    return mapped(sequence(0, rank_),
                  [&](int d) { return (output[d] * stride[d]) + (tap[d] * dilation[d]) - padding_[d]; });
  }

  /// Each output channel has one input channel, so vectors run along the channels, and sum over the taps.
  Tensor depthwise() {
    const Tensor x = cast(stored_input(channels_last, true), DType::f32);
    const Expr& channels = result_.sizes[1];
    const Shape by_tap = joined({taps_, {channels}});
    const Tensor turned = reshape(permute(reshape(from_source(kWeight), {channels, product(taps_)}), {1, 0}), by_tap);
    const Tensor weight = load(materialize(cast(turned, DType::f32), contiguous_strides(by_tap)));

    const Shape domain = joined({{result_.sizes[0]}, outputs_, by_tap});
    const Index at = identity_index(domain);
    const Tensor read = reindex(
        x, domain,
        joined({{at[0], at.back() / fan_out_}, position(part_of(at, 1, rank_), part_of(at, 1 + rank_, rank_))}));
    const Tensor sums = reduce(ScalarOp::add, map(ScalarOp::mul, {read, weight}), sequence(1 + rank_, 1 + (2 * rank_)));
    const Index own = identity_index(result_.sizes);
    return reindex(load(materialize(sums, contiguous_strides(sums.sizes()))), result_.sizes,
                   joined({{own[0]}, part_of(own, 2, rank_), Index(rank_, 0), {own[1]}}));
  }

  /// A row for each output position, with the channels of each tap, or else the taps of each channel.
  Tensor patches(bool by_channel) {
    // Padded ahead, a row of taps with few channels is one run in memory.
    const Tensor x = by_channel ? stored_input(contiguous_strides, true)
                                : stored_input(channels_last, groups_ == 1 && fan_in_.constant() < kEnoughChannels);
    const Shape depth = by_channel ? joined({{fan_in_}, taps_}) : joined({taps_, {fan_in_}});
    const Shape domain = joined({{groups_, result_.sizes[0]}, outputs_, depth});
    const Index at = identity_index(domain);
    const Index leading{at[1], (at[0] * fan_in_) + (by_channel ? at[2 + rank_] : at.back())};
    const Index inside = position(part_of(at, 2, rank_), part_of(at, (by_channel ? 3 : 2) + rank_, rank_));
    const Tensor read =
        is_padded() ? or_zeros(x, domain, leading, inside) : reindex(x, domain, joined({leading, inside}));
    return reshape(read, {groups_, positions(), product(depth)});
  }

  [[nodiscard]] Expr positions() const { return result_.sizes[0] * product(outputs_); }

  /// A column for each output channel, in the order of the patches.
  [[nodiscard]] Tensor filters(const Tensor& weight, bool by_channel) const {
    const Expr taps = product(taps_);
    const Tensor grouped = reshape(weight, {groups_, fan_out_, fan_in_, taps});
    return reshape(permute(grouped, by_channel ? Order{0, 2, 3, 1} : Order{0, 3, 2, 1}),
                   {groups_, taps * fan_in_, fan_out_});
  }

  /// Weights usually lie by channel and inputs by tap, so one of them is stored anew: the smaller, or a frozen weight.
  Tensor as_product() {
    const Value weight = operand(kWeight);
    const bool is_frozen = factors_->is_frozen(weight);
    const bool lies_by_channel =
        product(taps_) != 1 && (factors_->formula(weight) || type(kWeight).memory_strides()[1] != 1);
    const bool by_channel =
        lies_by_channel && !is_frozen && positions().is_constant() && positions().constant() <= fan_out_.constant();
    const Tensor rows = as_factor(patches(by_channel), costs_);
    Tensor columns = as_factor(filters(from_source(kWeight), by_channel), costs_);
    if (is_frozen || (lies_by_channel && !by_channel)) columns = through_panels(columns, costs_);
    const Tensor sums = contract(rows, columns);
    const Tensor stored = materialize(sums, dense_strides(sums.sizes(), {1, 0, 2}));
    return load(view(stored, result_.sizes, channels_last(result_.sizes), 0));
  }

  const Graph* graph_;
  const Node* call_;
  const Factors* factors_;
  ProductCosts costs_;
  Type result_;
  int rank_;  // without batch and channels
  Shape outputs_;
  Shape taps_;
  Expr groups_;
  Expr fan_in_;
  Expr fan_out_;
  Shape padding_;  // what is not yet part of the input
};

}  // namespace

bool is_convolution(const Node& node) {
  return node.op == Op::call && node.name == "aten::convolution.default" &&
         !std::get<bool>(node.arguments[kTransposed].value);
}

std::optional<Tensor> generate_convolution(const Graph& graph, const Node& call, const Factors& factors,
                                           const ProductCosts& costs) {
  const Type& result = graph.types[call.result()];
  const auto suits = [&](Value value) {
    const Type& type = graph.types[value];
    return type.is_tensor() && type.dtype == result.dtype && type.device == result.device && product(type.sizes) != 0;
  };
  if (!suits(call.result()) || !std::ranges::all_of(call.operands, suits)) return std::nullopt;
  return Convolution(graph, call, factors, costs).generate();
}

}  // namespace ferrite

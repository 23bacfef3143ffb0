#pragma once
#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "lowering/environment.h"
#include "lowering/formula.h"

namespace ferrite {

/// Thrown by a lowering, before it writes or draws, for a case that it leaves to an extern call.
struct Unsupported : std::exception {};

inline void only_if(bool supported) {
  if (!supported) throw Unsupported{};
}

/// The arguments and result types of one ATen call, as a lowering reads them. Arguments are numbered as in the
/// operator's schema, and defaults are filled in. An argument of an unexpected kind is Unsupported.
class Call {
 public:
  Call(Environment& environment, const Node& node, bool may_overwrite)
      : environment_(&environment), node_(&node), may_overwrite_(may_overwrite) {}

  [[nodiscard]] Environment& environment() const { return *environment_; }
  [[nodiscard]] Builder& builder() const { return environment_->builder(); }
  [[nodiscard]] const LoweringOptions& options() const { return environment_->options(); }
  /// Whether the result may be made by changing argument 0: see in_place.h.
  [[nodiscard]] bool may_overwrite() const { return may_overwrite_; }
  /// Where the results are.
  [[nodiscard]] Device device() const;
  [[nodiscard]] bool is_on_cpu() const { return device().kind == DeviceKind::cpu; }
  [[nodiscard]] const Node& node() const { return *node_; }
  [[nodiscard]] const Type& result(int k = 0) const { return environment_->aten().types[node_->results.at(k)]; }
  /// The type in which the first result is computed.
  [[nodiscard]] DType compute_dtype() const { return compute_type(result().dtype); }

  [[nodiscard]] const Argument& argument(int k) const;
  [[nodiscard]] bool is_given(int k) const { return !argument(k).is_none(); }
  [[nodiscard]] bool is_tensor(int k) const { return argument(k).get<OperandRef>() != nullptr; }

  [[nodiscard]] Value aten_value(const Argument& tensor) const;
  [[nodiscard]] const Type& type(int k) const { return environment_->aten().types[aten_value(argument(k))]; }
  [[nodiscard]] Tensor tensor(int k) const { return tensor(argument(k)); }
  [[nodiscard]] Tensor tensor(const Argument& given) const;
  [[nodiscard]] Tensor memory(int k) const;
  /// A list of tensors, with gaps where it holds `None`.
  [[nodiscard]] std::vector<std::optional<Tensor>> tensors(int k) const;
  /// A tensor or a number, as `dtype`.
  [[nodiscard]] Tensor as(int k, DType dtype) const;
  /// A tensor or a number, promoted to the result's dtype and ready for arithmetic.
  [[nodiscard]] Tensor promoted(int k) const;
  /// The same, but a number is first rounded to the result's dtype, as most of eager's kernels have it.
  [[nodiscard]] Tensor rounded(int k) const { return widened(as(k, result().dtype)); }
  /// `promoted`, for a result that must be a float, or that must be no bool.
  [[nodiscard]] Tensor floating(int k) const;
  [[nodiscard]] Tensor numeric(int k) const;
  /// A tensor of floats, ready for arithmetic whatever the result's dtype is.
  [[nodiscard]] Tensor float_tensor(int k) const;
  /// `number` everywhere in result `k`.
  [[nodiscard]] Tensor filled(const Argument& number, int k = 0) const {
    return constant(builder(), result(k), number);
  }
  [[nodiscard]] Tensor zeros(int k = 0) const { return filled({Expr(0)}, k); }
  /// A tensor or a number that is stored in the result as it is. Eager refuses a number that overflows.
  [[nodiscard]] Tensor filler(int k) const;

  [[nodiscard]] const Argument& number(int k) const;
  [[nodiscard]] double real(int k) const;
  [[nodiscard]] bool flag(int k) const { return get<bool>(argument(k)); }
  [[nodiscard]] const std::string& text(int k) const { return get<std::string>(argument(k)); }
  [[nodiscard]] const Expr& expr(int k) const { return get<Expr>(argument(k)); }
  [[nodiscard]] int64_t integer(int k) const;
  [[nodiscard]] std::vector<Expr> exprs(int k) const;
  [[nodiscard]] std::vector<int64_t> integers(int k) const;
  /// A dimension among `rank`, counted from the front.
  [[nodiscard]] int dimension(int k, int rank) const;
  [[nodiscard]] std::vector<int> dimensions(int k, int rank) const;
  /// The one or several dimensions of argument 0 that a reduction takes. None, or an empty list, means all.
  [[nodiscard]] std::vector<int> reduced(int k) const;

 private:
  template <class Alternative>
  static const Alternative& get(const Argument& argument) {
    const auto* found = argument.get<Alternative>();
    if (found == nullptr) throw Unsupported{};
    return *found;
  }

  Environment* environment_;
  const Node* node_;
  bool may_overwrite_;
};

}  // namespace ferrite

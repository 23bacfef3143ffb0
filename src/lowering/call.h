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
  Call(Environment& environment, const Node& node) : environment_(&environment), node_(&node) {}

  [[nodiscard]] Environment& environment() const { return *environment_; }
  [[nodiscard]] Builder& builder() const { return environment_->builder(); }
  [[nodiscard]] const Node& node() const { return *node_; }
  [[nodiscard]] const Type& result(int k = 0) const { return environment_->aten().types[node_->results.at(k)]; }
  /// The type in which the first result is computed.
  [[nodiscard]] DType compute_dtype() const { return compute_type(result().dtype); }

  [[nodiscard]] const Argument& argument(int k) const;
  [[nodiscard]] bool is_given(int k) const { return !argument(k).is_none(); }
  [[nodiscard]] bool is_tensor(int k) const { return argument(k).get<OperandRef>() != nullptr; }

  [[nodiscard]] Value aten_value(const Argument& tensor) const;
  [[nodiscard]] const Type& type(int k) const { return environment_->aten().types[aten_value(argument(k))]; }
  [[nodiscard]] Tensor tensor(int k) const { return environment_->pure(aten_value(argument(k))); }
  [[nodiscard]] Tensor memory(int k) const { return environment_->memory(aten_value(argument(k))); }
  /// A list of tensors, with gaps where it holds `None`.
  [[nodiscard]] std::vector<std::optional<Tensor>> tensors(int k) const;
  /// A tensor or a number, as `dtype`.
  [[nodiscard]] Tensor as(int k, DType dtype) const;
  /// A tensor or a number, promoted to the result's dtype and ready for arithmetic.
  [[nodiscard]] Tensor promoted(int k) const;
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

 private:
  template <class Alternative>
  static const Alternative& get(const Argument& argument) {
    const auto* found = argument.get<Alternative>();
    if (found == nullptr) throw Unsupported{};
    return *found;
  }

  Environment* environment_;
  const Node* node_;
};

}  // namespace ferrite

#pragma once
#include <map>
#include <optional>
#include <tuple>

#include "codegen/kernel_call.h"

namespace ferrite {

/// Collects a kernel's statements and arguments, each only once.
class BodyBuilder {
 public:
  explicit BodyBuilder(KernelCall& call) : call_(&call) {}

  /// Returns the position of `statement`, or of an earlier equal one.
  int add(Statement statement);

  /// Numbers that do not shape the code become arguments. One with a `role` always does, apart from those of other
  /// roles.
  int number(DType dtype, const Argument& value, const std::string& role = "");
  int buffer_slot(Value buffer, DType dtype, bool is_written);

  /// Checks `value` against `limit`, and returns it as an index.
  Expr bind(int value, const Expr& limit, std::optional<int> mask, const std::string& complaint);

  /// The user's line for the statements that follow.
  void set_source(const Node& node) { source_ = node.source.get(); }

 private:
  using Key = std::tuple<Statement::Kind, DType, ScalarOp, std::vector<int>, std::vector<Expr>, int, Literal,
                         std::optional<int>>;

  KernelCall* call_;
  const Source* source_ = nullptr;
  std::map<Key, int> statements_;
  std::map<std::tuple<DType, Expr, std::string>, int> arguments_;
  std::map<std::tuple<int, Expr, std::optional<int>>, int> bound_;
};

}  // namespace ferrite

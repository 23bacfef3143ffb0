#pragma once
#include <string>
#include <variant>
#include <vector>

namespace ferrite {

/// Stands for a call's operand number `position`: `$0`.
struct OperandRef {
  int position;
  bool operator==(const OperandRef&) const = default;
};

/// One argument of an extern call. Enumerations are integers and devices are strings.
template <class Integer>
struct BasicArgument {
  using List = std::vector<BasicArgument>;
  std::variant<std::monostate, bool, Integer, double, std::string, OperandRef, List> value;

  [[nodiscard]] bool is_none() const { return value.index() == 0; }

  template <class Alternative>
  [[nodiscard]] const Alternative* get() const {
    return std::get_if<Alternative>(&value);
  }
};

}  // namespace ferrite

#pragma once
#include <map>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "symbolic/expr.h"

namespace ferrite::cuda {

/// Collects the lines of a function's body. Equal expressions in scope get one name, which is how the points of a
/// thread come to share whatever does not differ between them.
///
/// Index arithmetic is done in the unsigned type `idx` and wraps around; `sidx` is its signed twin.
class Writer {
 public:
  void line(const std::string& text);
  /// Starts a block, such as `if (...)`. Its values are forgotten when it closes.
  void open(const std::string& header);
  void close();
  [[nodiscard]] const std::string& text() const { return text_; }

  /// A constant that holds `expression`, which must have no effect.
  std::string value(const std::string& type, const std::string& expression);
  /// A name that nothing else has.
  std::string fresh_name();

  /// Says that the code calls index `i<id>` by `name`.
  void name_index(int id, std::string name);
  /// An expression of type `idx`.
  std::string index(const Expr& expr);
  /// A condition: `true`, `false` or a name.
  std::string is_nonnegative(const Expr& expr);
  std::string all_of(std::vector<std::string> conditions);

 private:
  class IndexAlgebra;

  std::string text_;
  std::vector<std::unordered_map<std::string, std::string>> scopes_{1};
  std::map<int, std::string> index_names_;
  int names_ = 0;
};

/// `expr >= 0` with the common factor of its terms divided out, so that `8*i0 + 3 >= 0` and `8*i0 + 4 >= 0` are one
/// condition.
Expr reduced_inequality(const Expr& expr);

}  // namespace ferrite::cuda

#pragma once
#include <cstdint>
#include <string>
#include <string_view>

namespace ferrite {

/// Splits the IRs' text forms into tokens. White space and `#` comments are skipped; errors give the line.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  /// The next character, or 0 at the end.
  char peek();
  /// Consumes `token` if it comes next. A word matches only as a whole.
  bool accept(std::string_view token);
  void expect(std::string_view token);
  void expect_end();

  std::string_view peek_word();
  std::string_view word();
  std::string quoted();
  int64_t integer();
  /// Whether a floating-point literal comes next: `1.5`, `-2e-05`, `inf` or `nan`.
  bool at_real();
  double real();
  /// The number in a name such as `%12` or `i3`.
  int numbered(char prefix);

  /// Reads comma-separated items up to and including `close`.
  template <class ReadItem>
  void list_until(std::string_view close, ReadItem read_item) {
    if (accept(close)) return;
    read_item();
    while (accept(",")) read_item();
    expect(close);
  }

  [[noreturn]] void fail_expecting(std::string_view what);

 private:
  template <class Number>
  Number number(std::string_view what);

  std::string_view text_;
  size_t position_ = 0;
};

}  // namespace ferrite

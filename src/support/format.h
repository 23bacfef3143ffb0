#pragma once
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

namespace ferrite {

inline std::string to_string(std::string_view text) { return std::string(text); }

/// The shortest text that reads back as the same double, and never as an integer.
std::string to_string(double value);

template <class Integer>
  requires std::is_integral_v<Integer>
std::string to_string(Integer value) {
  return std::to_string(value);
}

std::string format_strings(std::string_view pattern, std::initializer_list<std::string> arguments);

/// fmt's patterns, over anything that has a `to_string`. No fmt header is exposed, because torch ships another version.
template <class... Arguments>
std::string format(std::string_view pattern, const Arguments&... arguments) {
  return format_strings(pattern, {to_string(arguments)...});
}

template <class Range, class Print>
std::string join(const Range& items, std::string_view separator, Print print) {
  std::string text;
  std::string_view before;
  for (const auto& item : items) {
    text += before;
    text += print(item);
    before = separator;
  }
  return text;
}

template <class Range>
std::string join(const Range& items, std::string_view separator = ", ") {
  return join(items, separator, [](const auto& item) { return to_string(item); });
}

/// `text` in double quotes, with quotes, backslashes and line breaks escaped.
std::string quote(std::string_view text);

/// `text` as one line that cannot end, or continue, the line comment that it is put in.
std::string as_comment(std::string_view text);

}  // namespace ferrite

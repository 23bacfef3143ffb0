#include "support/format.h"

#include <fmt/args.h>
#include <fmt/format.h>

namespace ferrite {

std::string to_string(double value) {
  std::string text = fmt::format("{}", value);
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

std::string format_strings(std::string_view pattern, std::initializer_list<std::string> arguments) {
  fmt::dynamic_format_arg_store<fmt::format_context> store;
  for (const std::string& argument : arguments) store.push_back(fmt::string_view(argument));
  return fmt::vformat(pattern, store);
}

std::string quote(std::string_view text) {
  std::string quoted = "\"";
  for (char c : text) {
    if (c == '"' || c == '\\' || c == '\n') quoted += '\\';
    quoted += c == '\n' ? 'n' : c;
  }
  return quoted + '"';
}

std::string as_comment(std::string_view text) {
  std::string line;
  for (char c : text) line += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
  line.erase(line.find_last_not_of("\\ ") + 1);
  return line;
}

}  // namespace ferrite

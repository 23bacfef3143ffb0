#pragma once
#include <cstddef>
#include <string_view>

#include "support/scanner.h"

namespace ferrite {

/// Reads the enumerator whose `to_string` comes next. `Enum` counts from zero to `last`.
template <class Enum>
bool accept_enum(Scanner& in, Enum last, Enum& found) {
  for (size_t i = 0; i <= static_cast<size_t>(last); ++i) {
    if (in.accept(to_string(static_cast<Enum>(i)))) {
      found = static_cast<Enum>(i);
      return true;
    }
  }
  return false;
}

template <class Enum>
Enum parse_enum(Scanner& in, Enum last, std::string_view what) {
  Enum found{};
  if (!accept_enum(in, last, found)) in.fail_expecting(what);
  return found;
}

}  // namespace ferrite

#pragma once
#include <stdexcept>
#include <string_view>

#include "support/format.h"

namespace ferrite {

/// Every failure of the compiler or the runtime. Nothing in Ferrite aborts.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Arguments>
[[noreturn]] void fail(std::string_view pattern, const Arguments&... arguments) {
  throw Error(format(pattern, arguments...));
}

template <class... Arguments>
void check(bool condition, std::string_view pattern, const Arguments&... arguments) {
  if (!condition) fail(pattern, arguments...);
}

}  // namespace ferrite

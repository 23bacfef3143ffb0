#pragma once
#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <string_view>

#include "support/error.h"

namespace ferrite {

/// Whether `work` throws an error whose message holds `cause`.
inline testing::AssertionResult fails_with(const std::function<void()>& work, std::string_view cause) {
  try {
    work();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(cause) != std::string_view::npos) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "wanted " << quote(cause) << ", got " << quote(error.what());
  }
  return testing::AssertionFailure() << "wanted " << quote(cause) << ", got no error";
}

/// A bad input, and what the error must say about it.
struct Refusal {
  std::string_view text;
  std::string_view cause;
};

}  // namespace ferrite

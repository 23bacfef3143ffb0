#pragma once
#include <string>
#include <string_view>

namespace ferrite {

/// A 128-bit hash of `bytes`, as 32 hexadecimal digits.
std::string digest(std::string_view bytes);

}  // namespace ferrite

#pragma once
#include <string>

namespace ferrite {

/// The linker's hash of the binary that holds Ferrite, and with it LLVM. It is the same wherever a wheel is installed.
const std::string& build_id();

}  // namespace ferrite

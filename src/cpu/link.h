#pragma once
#include <string>
#include <string_view>

namespace ferrite::cpu {

/// Lays out the code and constants of an x86-64 or AArch64 ELF object as one image that runs at any page boundary,
/// code first. Throws if the object refers to anything outside itself, such as a routine of the C library.
std::string link(std::string_view object);

}  // namespace ferrite::cpu

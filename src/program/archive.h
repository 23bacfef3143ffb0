#pragma once
#include <map>
#include <string>

#include "program/program.h"

namespace ferrite {

/// The bytes are for the cache: only the same build of Ferrite reads them, and it trusts them.
std::string to_bytes(const Program& program);
Program program_from_bytes(const std::string& bytes);

/// Makes the program's errors name other source lines: `moved` maps old locations to new ones.
void relocate(Program& program, const std::map<std::string, std::string>& moved);

}  // namespace ferrite

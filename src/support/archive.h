#pragma once
#include <cereal/archives/binary.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>
#include <sstream>
#include <string>

/// Lets cereal write and read a struct. It fails to compile unless the list has as many names as the struct has fields.
// NOLINTBEGIN(misc-use-internal-linkage): cereal looks for it in the namespace of the struct
#define FERRITE_ARCHIVE_FIELDS(Struct, ...)         \
  template <class Archive>                          \
  void serialize(Archive& archive, Struct& whole) { \
    auto& [__VA_ARGS__] = whole;                    \
    archive(__VA_ARGS__);                           \
  }
// NOLINTEND(misc-use-internal-linkage)

namespace ferrite {

template <class Whole>
std::string archived(const Whole& whole) {
  std::ostringstream bytes;
  cereal::BinaryOutputArchive{bytes}(whole);
  return std::move(bytes).str();
}

template <class Whole>
Whole unarchived(const std::string& bytes) {
  std::istringstream stream(bytes);
  Whole whole;
  cereal::BinaryInputArchive{stream}(whole);
  return whole;
}

}  // namespace ferrite

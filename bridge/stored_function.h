#pragma once
#include <optional>
#include <string>

#include "bridge/function.h"

namespace ferrite {

/// A function as the cache holds it. Its constants are in the `notes`, which are Python's to read.
struct StoredFunction {
  std::string notes;
  Interface interface;
  std::string forward;
  std::optional<std::string> backward;
};

/// Stores `function` once its programs are compiled. It needs the GIL.
void store_in_background(const Function& function, const Cache& cache, std::string key, std::string notes);

std::optional<StoredFunction> find_stored(const Cache& cache, const std::string& key);

}  // namespace ferrite

#pragma once
#include <exception>
#include <string>

#include "graph/graph.h"
#include "support/error.h"

namespace ferrite {

inline std::string to_string(const Source& source) {
  return source.location.empty() ? source.op : source.op + " at " + source.location;
}

/// An error that already names the operator and the user's line.
class BlamedError : public Error {
 public:
  using Error::Error;
};

/// Runs `work`, and adds the origin of `node` to any error.
template <class Work>
decltype(auto) blaming(const Node& node, Work work) {
  try {
    return work();
  } catch (const BlamedError&) {
    throw;
  } catch (const std::exception& error) {
    if (!node.source) throw;
    throw BlamedError(format("{}\n  in {}", error.what(), *node.source));
  }
}

}  // namespace ferrite

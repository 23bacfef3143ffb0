#pragma once
#include <cstdint>
#include <ostream>
#include <string>
#include <vector>

namespace ferrite::reference {

enum class Fill : uint8_t {
  ordinary,  // floats in [-2, 2], small integers
  special,   // zeros, infinities, NaN, denormals, ties and limits; b0 and b1 run through all pairs of them
};

/// How many values `Fill::special` has for each type.
inline constexpr int kSpecialCount = 29;

/// A kernel, and how to try it.
struct Case {
  std::string name;
  std::string text;
  /// One launch for each entry.
  std::vector<std::vector<int64_t>> sizes = {{}};
  Fill fill = Fill::ordinary;
  /// If positive, i64 buffers hold indices in [0, index_limit), each once before any repeats.
  int64_t index_limit = 0;
};

inline std::ostream& operator<<(std::ostream& out, const Case& each) { return out << each.name; }

/// Every operation and cast on every type that has it.
std::vector<Case> operation_cases();
std::vector<Case> pointwise_cases();
std::vector<Case> reduction_cases();
std::vector<Case> scan_cases();
/// All of the above. No index in them is out of range.
std::vector<Case> corpus();

/// Stores that meet: in the order of an inner axis, as on the CPU, or from any points, as on a GPU.
std::vector<Case> ordered_scatter_cases();
std::vector<Case> atomic_scatter_cases();

/// Sums that need a row's maximum or mean, over rows of symbolic length.
std::vector<Case> dependent_sum_cases();

/// Kernels with a product, which only a CPU takes.
std::vector<Case> product_cases();

/// Kernels with parts, which only a GPU takes.
std::vector<Case> fold_cases();

/// Kernels in which a `bind` fails.
std::vector<Case> index_error_cases();

}  // namespace ferrite::reference

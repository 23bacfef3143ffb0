#include "reference/corpus.h"
#include "support/format.h"

namespace ferrite::reference {
namespace {

/// Sends the elements [19, s0] at `source` to `target`, by indices below 7 at `index`. `axes` lists the two axes.
Case scatter(const char* name, const char* op, const char* dtype, const char* axes, const char* source,
             const char* index, const char* target) {
  return {.name = format("scatter_{}_{}_{}", op, dtype, name),
          .text = format(R"(
            kernel buffers [{1}, i64, out {1}] sizes 1 arguments [] {2} {{
              %0: {1} = load b0[{3}]
              %1: i64 = load b1[{4}]
              %2: i64 = bind %1 as i2 < 7
              store {0} b2[{5}], %0
            }})",
                         op, dtype, axes, source, index, target),
          .sizes = {{1}, {5}, {64}, {203}},
          .index_limit = 7};
}

std::vector<Case> scatters(const char* axes, const std::vector<std::pair<const char*, const char*>>& kinds) {
  std::vector<Case> cases;
  for (const auto& [op, dtype] : kinds) {
    cases.push_back(scatter("in_rows", op, dtype, axes, "s0*i0 + i1", "s0*i0 + i1", "7*i0 + i2"));
    cases.push_back(scatter("of_rows", op, dtype, axes, "i0 + 19*i1", "i1", "i0 + 19*i2"));
    cases.push_back(scatter("in_columns", op, dtype, axes, "i0 + 19*i1", "i0 + 19*i1", "i0 + 19*i2"));
    cases.push_back(scatter("to_one_place", op, dtype, axes, "i0", "i0", "7*i0 + i2"));
  }
  return cases;
}

}  // namespace

std::vector<Case> ordered_scatter_cases() {
  return scatters("outer [19] inner [s0]", {{"", "f16"}, {"", "f32"}, {"add", "f32"}, {"mul", "i64"}});
}

// Only what comes out the same in any order.
std::vector<Case> atomic_scatter_cases() {
  return scatters("outer [19, s0] inner []", {{"add", "i32"}, {"add", "i64"}, {"max", "f32"}, {"min", "f64"}});
}

}  // namespace ferrite::reference

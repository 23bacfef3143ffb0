#include "reference/corpus.h"
#include "support/format.h"

namespace ferrite::reference {
namespace {

/// `dtype` values at `offset`, each combined by `op` with those before it.
Case plain_scan(const char* name, const char* op, const char* dtype, const char* offset) {
  return {.name = format("running_{}_{}_{}", op, dtype, name),
          .text = format(R"(
            kernel buffers [{1}, out {1}] sizes 2 arguments [] outer [s0] inner [s1] {{
              %0: {1} = load b0[{2}]
              %1: {1} = scan {0} %0
              store b1[{2}], %1
            }})",
                         op, dtype, offset),
          .sizes = {{0, 5}, {5, 0}, {1, 1}, {7, 3}, {3, 50}, {36, 64}, {5, 500}, {2, 9001}, {300, 37}}};
}

Case fixed_rows(int rows, int columns) {
  return {.name = format("running_sum_{}x{}", rows, columns),
          .text = format(R"(
            kernel buffers [f32, out f32] sizes 0 arguments [] outer [{0}] inner [{1}] {{
              %0: f32 = load b0[{1}*i0 + i1]
              %1: f32 = scan add %0
              store b1[{1}*i0 + i1], %1
            }})",
                         rows, columns)};
}

}  // namespace

std::vector<Case> scan_cases() {
  return {
      plain_scan("rows", "add", "f64", "s1*i0 + i1"),
      plain_scan("rows", "mul", "i64", "s1*i0 + i1"),
      plain_scan("reversed_rows", "min", "i8", "s1*i0 + s1 - 1 - i1"),
      plain_scan("columns", "add", "i32", "i0 + s0*i1"),
      plain_scan("columns", "max", "f32", "i0 + s0*i1"),
      fixed_rows(70, 3),
      fixed_rows(9, 50),
      fixed_rows(3, 1001),
      fixed_rows(3, 4096),
      fixed_rows(1, 40004),
      {.name = "scans_between_reductions",
       .text = R"(
        kernel buffers [i32, out i32, out i64, out i32] sizes 1 arguments [] outer [3] inner [s0] {
          %0: i32 = load b0[s0*i0 + i1]
          %1: i32 = scan max %0
          %2: i32 = reduce add %1
          %3: i32 = sub %1, %2
          %4: i32 = scan add %3
          %5: i64 = constant 2
          %6: i64 = scan add %5
          store b1[s0*i0 + i1], %4
          store b2[s0*i0 + i1], %6
          store b3[i0], %2
        })",
       .sizes = {{2}, {77}, {6000}}},
  };
}

}  // namespace ferrite::reference

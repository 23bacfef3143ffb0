#include "reference/corpus.h"

namespace ferrite::reference {

std::vector<Case> dependent_sum_cases() {
  const std::vector<std::vector<int64_t>> sizes{{2, 0}, {3, 1}, {3, 257}, {2, 5000}};
  return {
      {.name = "exponentials_around_the_maximum",
       .text = R"(
        kernel buffers [f32, out f32, out f32] sizes 2 arguments [] outer [s0] inner [s1] {
          %0: f32 = load b0[s1*i0 + i1]
          %1: f32 = reduce max %0
          %2: f32 = sub %0, %1
          %3: f32 = exp %2
          %4: f32 = reduce add %3
          %5: f32 = div %3, %4
          store b1[s1*i0 + i1], %5
          store b2[i0], %4
        })",
       .sizes = sizes},
      // Row r is special value r throughout, but for special value r / 29 at every 200th place from the 100th.
      {.name = "exponentials_of_special_rows",
       .text = R"(
        kernel buffers [f32, f32, out f32, out f32] sizes 1 arguments [] outer [841] inner [s0] {
          %0: f32 = load b0[i0]
          %1: f32 = load b1[i0]
          %2: bool = in_range [i1 % 200 - 100, 100 - i1 % 200]
          %3: f32 = select %2, %1, %0
          %4: f32 = reduce max %3
          %5: f32 = sub %3, %4
          %6: f32 = exp %5
          %7: f32 = reduce add %6
          %8: f32 = abs %4
          %9: f32 = constant inf
          %10: bool = eq %8, %9
          %11: f32 = constant 0.0
          %12: f32 = select %10, %11, %4
          %13: f32 = sub %3, %12
          %14: f32 = exp %13
          %15: f32 = reduce add %14
          store b2[i0], %7
          store b3[i0], %15
        })",
       .sizes = {{260}},
       .fill = Fill::special},
      {.name = "deviations_around_a_large_mean",
       .text = R"(
        kernel buffers [f64, out f64, out f64] sizes 2 arguments [] outer [s0] inner [s1] {
          %0: f64 = load b0[s1*i0 + i1]
          %1: f64 = constant 100000000.0
          %2: f64 = add %0, %1
          %3: f64 = reduce add %2
          %4: i64 = index [s1]
          %5: f64 = cast %4
          %6: f64 = div %3, %5
          %7: f64 = sub %2, %6
          %8: f64 = mul %7, %7
          %9: f64 = reduce add %8
          %10: f64 = reduce add %7
          store b1[i0], %9
          store b2[i0], %10
        })",
       .sizes = sizes},
  };
}

}  // namespace ferrite::reference

#include <array>
#include <string_view>

#include "reference/corpus.h"
#include "support/format.h"

namespace ferrite::reference {
namespace {

struct Sizes {
  std::string_view name;
  const char* rows;
  const char* columns;
  const char* depth;
  std::vector<std::vector<int64_t>> launches = {{}};
};

/// `layouts` has an N or a T for each factor and for the result.
Case matrix_product(const Sizes& sizes, std::string_view layouts, std::string_view dtype) {
  const auto offset = [&](int k, const char* row, const char* rows, const char* column, const char* columns) {
    return layouts[k] == 'N' ? format("{}*{} + {}", columns, row, column) : format("{}*{} + {}", rows, column, row);
  };
  return {
      .name = format("product_{}_{}_{}", sizes.name, layouts, dtype),
      .text = format(R"(
            kernel buffers [{0}, {0}, out f32] sizes {1} arguments [] outer [{2}, {3}] inner [{4}] {{
              %0: {0} = load b0[{5}]
              %1: {0} = load b1[{6}]
              %2: f32 = reduce fma %0, %1
              store b2[{7}], %2
            }})",
                     dtype, sizes.launches[0].size(), sizes.rows, sizes.columns, sizes.depth,
                     offset(0, "i0", sizes.rows, "i2", sizes.depth), offset(1, "i2", sizes.depth, "i1", sizes.columns),
                     offset(2, "i0", sizes.rows, "i1", sizes.columns)),
      .sizes = sizes.launches};
}

std::vector<Case> fused_cases() {
  return {
      {.name = "convolution", .text = R"(
        kernel buffers [f32, f32, f32, out f32] sizes 0 arguments [] outer [5, 7, 19] inner [3, 3, 17] {
          %0: bool = in_range [i0 + i3 - 1, 5 - i0 - i3, i1 + i4 - 1, 7 - i1 - i4]
          %1: f32 = load b0[119*i0 + 119*i3 + 17*i1 + 17*i4 + i5 - 136] if %0
          %2: f32 = load b1[153*i2 + 51*i3 + 17*i4 + i5]
          %3: f32 = reduce fma %1, %2
          %4: f32 = load b2[i2]
          %5: f32 = add %3, %4
          store b3[133*i0 + 19*i1 + i2], %5
        })"},
      {.name = "convolution_in_place", .text = R"(
        kernel buffers [bf16, bf16, out f32] sizes 0 arguments [] outer [3, 5, 64] inner [3, 3, 96] {
          %0: f32 = constant 0.0
          %1: bf16 = cast %0
          %2: bool = in_range [i0 + i3 - 1, 3 - i0 - i3, i1 + i4 - 1, 5 - i1 - i4]
          %3: bf16 = load b0[480*i0 + 480*i3 + 96*i1 + 96*i4 + i5 - 576] if %2
          %4: bf16 = select %2, %3, %1
          %5: bf16 = load b1[i2 + 18432*i3 + 6144*i4 + 64*i5]
          %6: f32 = reduce fma %4, %5
          store b2[320*i0 + 64*i1 + i2], %6
        })"},
      {.name = "heads_with_dropout",
       .text = R"(
        kernel buffers [f32, f32, out f32, out f32] sizes 1 arguments [i64, i64] outer [s0, 3, 20] inner [33] {
          %0: f32 = load b0[99*i0 + 33*i1 + i3]
          %1: f32 = load b1[660*i1 + 20*i3 + i2]
          %2: f32 = reduce fma %0, %1
          %3: i64 = argument a0
          %4: i64 = argument a1
          %5: f32 = random %3, %4 [60*i0 + 20*i1 + i2]
          %6: f32 = mul %2, %5
          store b2[60*i0 + 20*i1 + i2], %2
          store b3[60*i0 + 20*i1 + i2], %6
        })",
       .sizes = {{1}, {50}}},
      {.name = "dequantised_in_groups",
       .text = R"(
        kernel buffers [f32, i8, f32, out f32] sizes 1 arguments [] outer [s0, 21] inner [3, 24] {
          %0: f32 = load b0[72*i0 + 24*i2 + i3]
          %1: i8 = load b1[72*i1 + 24*i2 + i3]
          %2: f32 = cast %1
          %3: f32 = load b2[3*i1 + i2]
          %4: f32 = div %2, %3
          %5: f32 = reduce fma %0, %4
          store b3[21*i0 + i1], %5
        })",
       .sizes = {{1}, {3}, {30}}},
      {.name = "columns_in_panels", .text = R"(
        kernel buffers [f32, f32, out f32] sizes 0 arguments [] outer [7, 2, 64] inner [800] {
          %0: f32 = load b0[800*i0 + i3]
          %1: f32 = load b1[51200*i1 + 64*i3 + i2]
          %2: f32 = reduce fma %0, %1
          store b2[128*i0 + 64*i1 + i2], %2
        })"},
      {.name = "broadcast_factor", .text = R"(
        kernel buffers [f32, f32, out f32] sizes 0 arguments [] outer [20, 30] inner [9] {
          %0: f32 = load b0[0]
          %1: f32 = load b1[30*i2 + i1]
          %2: f32 = reduce fma %0, %1
          store b2[30*i0 + i1], %2
        })"},
      {.name = "one_sum", .text = R"(
        kernel buffers [f32, f32, out f32] sizes 0 arguments [] outer [] inner [77] {
          %0: f32 = load b0[i0]
          %1: f32 = load b1[3*i0]
          %2: f32 = reduce fma %0, %1
          store b2[0], %2
        })"},
  };
}

}  // namespace

std::vector<Case> product_cases() {
  const std::array all{
      Sizes{"odd", "53", "83", "19"},
      Sizes{"deep", "19", "17", "1603"},
      Sizes{"wide", "3", "1100", "41"},
      Sizes{"symbolic",
            "s0",
            "s1",
            "s2",
            {{0, 5, 5}, {5, 0, 5}, {9, 5, 0}, {1, 1, 1}, {7, 150, 33}, {100, 35, 6}, {9, 3, 1700}}},
  };
  std::vector<Case> cases = fused_cases();
  for (const Sizes& sizes : all) {
    for (const char* layouts : {"NNN", "NTN", "TNN", "TTN", "NTT"})
      cases.push_back(matrix_product(sizes, layouts, "f32"));
    for (const char* layouts : {"NTN", "TNN"}) cases.push_back(matrix_product(sizes, layouts, "bf16"));
  }
  return cases;
}

}  // namespace ferrite::reference

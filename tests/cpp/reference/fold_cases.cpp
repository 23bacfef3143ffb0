#include "reference/corpus.h"
#include "support/format.h"

namespace ferrite::reference {
namespace {

/// Two sweeps over each row, and a fold in each.
Case centred_with_column_sums(int columns, const std::vector<int64_t>& rows) {
  Case made{.name = format("centred_with_column_sums_{}", columns),
            .text = format(R"(
        kernel buffers [bf16, f32, out f32, out f32, out f32, out f32] sizes 1 arguments []
            outer [s0] inner [{0}] parts 3 {{
          %0: bf16 = load b0[{0}*i0 + i1]
          %1: f32 = cast %0
          %2: f32 = reduce max %1
          %3: f32 = sub %1, %2
          %4: f32 = load b1[i0]
          %5: f32 = add %3, %4
          store b2[{0}*i0 + i1], %5
          store b3[i0], %2
          store add b4[i1], %1
          store add b5[i1], %5
        }})",
                           columns),
            .sizes = {}};
  for (const int64_t count : rows) made.sizes.push_back({count});
  return made;
}

/// Code is named after the numbers of statements, and those of these folds reach 16 and 32, as the types' do.
Case many_folds() {
  constexpr int kFolds = 32;
  std::string stores;
  for (int slot = 1; slot <= kFolds; ++slot) stores += format("store add b{}[i1], %0\n", slot);
  return {.name = "many_folds",
          .text = format("kernel buffers [f32, {}] sizes 0 arguments [] outer [3] inner [512] parts 2 {{\n"
                         "%0: f32 = load b0[512*i0 + i1]\n{}}}",
                         join(std::vector<std::string>(kFolds, "out f32")), stores)};
}

}  // namespace

std::vector<Case> fold_cases() {
  return {
      centred_with_column_sums(3, {0, 1, 7001}),
      centred_with_column_sums(50, {2, 1000}),
      centred_with_column_sums(768, {4, 130}),
      centred_with_column_sums(1001, {77}),
      centred_with_column_sums(8192, {10}),
      many_folds(),
      {.name = "folds_alone", .text = R"(
        kernel buffers [i32, out i32, out f64] sizes 0 arguments [] outer [301] inner [40] parts 7 {
          %0: i32 = load b0[40*i0 + i1]
          %1: f64 = cast %0
          store min b1[i1], %0
          store add b2[i1], %1
        })"},
      {.name = "folds_of_narrow_types", .text = R"(
        kernel buffers [i16, out bool, out i16] sizes 0 arguments [] outer [99] inner [72] parts 5 {
          %0: i16 = load b0[72*i0 + i1]
          %1: i16 = constant 90
          %2: bool = lt %1, %0
          store max b1[i1], %2
          store min b2[i1], %0
        })"},
      {.name = "wide_totals_of_narrow_elements", .text = R"(
        kernel buffers [f16, out f64] sizes 0 arguments [] outer [21] inner [4096] parts 2 {
          %0: f16 = load b0[4096*i0 + i1]
          %1: f64 = cast %0
          store add b1[i1], %1
        })"},
      {.name = "fold_of_special_values",
       .text = R"(
        kernel buffers [f32, out f32] sizes 0 arguments [] outer [9] inner [32] parts 4 {
          %0: f32 = load b0[32*i0 + i1]
          %1: f32 = abs %0
          store max b1[i1], %1
        })",
       .fill = Fill::special},
      {.name = "fold_over_several_axes", .text = R"(
        kernel buffers [f32, f32, f32, out f32, out f32] sizes 0 arguments [] outer [5, 33] inner [3, 24] parts 4 {
          %0: f32 = load b0[2376*i0 + 24*i1 + 792*i2 + i3]
          %1: f32 = load b1[24*i1 + i3]
          %2: f32 = add %0, %1
          %3: f32 = load b2[i0]
          store add b3[24*i2 + i3], %2
          store add b4[24*i2 + i3], %3
        })"},
      {.name = "fold_of_gathered_rows",
       .text = R"(
        kernel buffers [i64, f32, out f32] sizes 0 arguments [] outer [90] inner [200] parts 4 {
          %0: i64 = load b0[i0]
          %1: i64 = bind %0 as i2 < 11
          %2: f32 = load b1[200*i2 + i1]
          store add b2[i1], %2
        })",
       .index_limit = 11},
      {.name = "fold_of_a_scan", .text = R"(
        kernel buffers [i32, out i32] sizes 0 arguments [] outer [41] inner [1200] parts 2 {
          %0: i32 = load b0[1200*i0 + i1]
          %1: i32 = scan add %0
          store add b1[i1], %1
        })"},
      {.name = "fold_of_a_short_scan", .text = R"(
        kernel buffers [i32, out i32] sizes 0 arguments [] outer [1500] inner [10] parts 2 {
          %0: i32 = load b0[10*i0 + i1]
          %1: i32 = scan add %0
          store add b1[i1], %1
        })"},
  };
}

}  // namespace ferrite::reference

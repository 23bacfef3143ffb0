#include "reference/corpus.h"

namespace ferrite::reference {

std::vector<Case> reduction_cases() {
  return {
      {.name = "total",
       .text = R"(
        kernel buffers [f32, out f32] sizes 1 arguments [] outer [] inner [s0] {
          %0: f32 = load b0[i0]
          %1: f32 = reduce add %0
          store b1[0], %1
        })",
       .sizes = {{0}, {1}, {3}, {16}, {17}, {63}, {1000}, {20011}}},
      {.name = "long_positive_sum", .text = R"(
        kernel buffers [f32, out f32] sizes 0 arguments [] outer [1] inner [400001] {
          %0: f32 = load b0[i1]
          %1: f32 = abs %0
          %2: f32 = reduce add %1
          store b1[0], %2
        })"},
      {.name = "long_positive_column_sum", .text = R"(
        kernel buffers [f32, out f32] sizes 0 arguments [] outer [3] inner [100001] {
          %0: f32 = load b0[3*i1 + i0]
          %1: f32 = abs %0
          %2: f32 = reduce add %1
          store b1[i0], %2
        })"},
      {.name = "long_sum_of_short_runs", .text = R"(
        kernel buffers [f32, out f32] sizes 0 arguments [] outer [2] inner [30000, 3] {
          %0: f32 = load b0[4*i1 + i2 + 120000*i0]
          %1: f32 = abs %0
          %2: f32 = reduce add %1
          store b1[i0], %2
        })"},
      {.name = "sum_of_a_constant",
       .text = R"(
        kernel buffers [f32, out f32] sizes 2 arguments [] outer [s0] inner [s1] {
          %0: f32 = load b0[i0]
          %1: f32 = reduce add %0
          store b1[i0], %1
        })",
       .sizes = {{3, 0}, {3, 1}, {5, 37}}},
      {.name = "row_sums",
       .text = R"(
        kernel buffers [f32, out f32] sizes 2 arguments [] outer [s0] inner [s1] {
          %0: f32 = load b0[s1*i0 + i1]
          %1: f32 = reduce add %0
          store b1[i0], %1
        })",
       .sizes = {{0, 5}, {5, 0}, {1, 1}, {7, 3}, {3, 50}, {33, 64}, {2, 9001}, {1100, 37}}},
      {.name = "column_sums",
       .text = R"(
        kernel buffers [f32, out f32] sizes 2 arguments [] outer [s0] inner [s1] {
          %0: f32 = load b0[s0*i1 + i0]
          %1: f32 = reduce add %0
          store b1[i0], %1
        })",
       .sizes = {{0, 5}, {5, 0}, {1, 1}, {7, 3}, {3, 50}, {33, 64}, {2, 9001}, {1100, 37}}},
      {.name = "batched_column_sums", .text = R"(
        kernel buffers [bf16, f32, out f32, out f32] sizes 0 arguments [] outer [3, 100] inner [70] {
          %0: bf16 = load b0[7000*i0 + 100*i2 + i1]
          %1: f32 = cast %0
          %2: f32 = load b1[7000*i0 + 100*i2 + i1]
          %3: f32 = mul %1, %2
          %4: f32 = reduce add %1
          %5: f32 = reduce add %3
          store b2[100*i0 + i1], %4
          store b3[100*i0 + i1], %5
        })"},
      {.name = "products", .text = R"(
        kernel buffers [f64, out f64] sizes 0 arguments [] outer [5] inner [21] {
          %0: f64 = load b0[21*i0 + i1]
          %1: f64 = reduce mul %0
          store b1[i0], %1
        })"},
      {.name = "extremes_of_special_rows",
       .text = R"(
        kernel buffers [f32, out f32, out f32] sizes 1 arguments [] outer [29] inner [s0] {
          %0: f32 = load b0[i0 + i1]
          %1: f32 = reduce max %0
          %2: f32 = reduce min %0
          store b1[i0], %1
          store b2[i0], %2
        })",
       .sizes = {{1}, {5}, {40}},
       .fill = Fill::special},
      {.name = "extremes_of_special_runs",
       .text = R"(
        kernel buffers [f32, f32, out f32, out f32] sizes 0 arguments [] outer [40] inner [21] {
          %0: f32 = load b1[21*i0 + i1]
          %1: f32 = reduce max %0
          %2: f32 = reduce min %0
          store b2[i0], %1
          store b3[i0], %2
        })",
       .fill = Fill::special},
      {.name = "integer_reductions",
       .text = R"(
        kernel buffers [i32, u8, i64, out i32, out u8, out i64] sizes 2 arguments [] outer [s0] inner [s1] {
          %0: i32 = load b0[s1*i0 + i1]
          %1: u8 = load b1[s1*i0 + i1]
          %2: i64 = load b2[s1*i0 + i1]
          %3: i32 = reduce mul %0
          %4: u8 = reduce min %1
          %5: i64 = reduce add %2
          store b3[i0], %3
          store b4[i0], %4
          store b5[i0], %5
        })",
       .sizes = {{0, 5}, {5, 0}, {1, 1}, {7, 3}, {3, 50}, {33, 64}, {2, 9001}, {1100, 37}}},
      {.name = "any_and_all",
       .text = R"(
        kernel buffers [bool, out bool, out bool] sizes 2 arguments [] outer [s0] inner [s1] {
          %0: bool = load b0[s1*i0 + i1]
          %1: bool = reduce max %0
          %2: bool = reduce min %0
          store b1[i0], %1
          store b2[i0], %2
        })",
       .sizes = {{0, 5}, {5, 0}, {1, 1}, {7, 3}, {3, 50}, {33, 64}, {2, 9001}, {1100, 37}}},
      {.name = "argmax",
       .text = R"(
        kernel buffers [f32, out i64] sizes 2 arguments [] outer [s0] inner [s1] {
          %0: f32 = load b0[s1*i0 + i1]
          %1: f32 = reduce max %0
          %2: bool = eq %0, %1
          %3: i64 = index [i1]
          %4: i64 = index [s1]
          %5: i64 = select %2, %3, %4
          %6: i64 = reduce min %5
          store b1[i0], %6
        })",
       .sizes = {{0, 5}, {5, 0}, {1, 1}, {7, 3}, {3, 50}, {33, 64}, {2, 9001}, {1100, 37}}},
      {.name = "softmax",
       .text = R"(
        kernel buffers [f32, out f32] sizes 2 arguments [] outer [s0] inner [s1] {
          %0: f32 = load b0[s1*i0 + i1]
          %1: f32 = reduce max %0
          %2: f32 = sub %0, %1
          %3: f32 = exp %2
          %4: f32 = reduce add %3
          %5: f32 = recip %4
          %6: f32 = mul %3, %5
          store b1[s1*i0 + i1], %6
        })",
       .sizes = {{0, 5}, {5, 0}, {1, 1}, {7, 3}, {3, 50}, {33, 64}, {2, 9001}, {1100, 37}}},
      {.name = "softmax_of_50", .text = R"(
        kernel buffers [f32, out f32] sizes 0 arguments [] outer [13] inner [50] {
          %0: f32 = load b0[50*i0 + i1]
          %1: f32 = reduce max %0
          %2: f32 = sub %0, %1
          %3: f32 = exp %2
          %4: f32 = reduce add %3
          %5: f32 = recip %4
          %6: f32 = mul %3, %5
          store b1[50*i0 + i1], %6
        })"},
      {.name = "softmax_of_128", .text = R"(
        kernel buffers [f32, out f32] sizes 0 arguments [] outer [13] inner [128] {
          %0: f32 = load b0[128*i0 + i1]
          %1: f32 = reduce max %0
          %2: f32 = sub %0, %1
          %3: f32 = exp %2
          %4: f32 = reduce add %3
          %5: f32 = recip %4
          %6: f32 = mul %3, %5
          store b1[128*i0 + i1], %6
        })"},
      {.name = "softmax_of_columns",
       .text = R"(
        kernel buffers [f32, out f32] sizes 2 arguments [] outer [s0] inner [s1] {
          %0: f32 = load b0[s0*i1 + i0]
          %1: f32 = reduce max %0
          %2: f32 = sub %0, %1
          %3: f32 = exp %2
          %4: f32 = reduce add %3
          %5: f32 = recip %4
          %6: f32 = mul %3, %5
          store b1[s0*i1 + i0], %6
        })",
       .sizes = {{0, 5}, {5, 0}, {1, 1}, {7, 3}, {3, 50}, {33, 64}, {2, 9001}, {1100, 37}}},
      {.name = "columns_weighted_by_one_softmax", .text = R"(
        kernel buffers [f32, f32, out f32] sizes 0 arguments [] outer [40] inner [9] {
          %0: f32 = load b0[i1]
          %1: f32 = exp %0
          %2: f32 = reduce add %1
          %3: f32 = div %1, %2
          %4: f32 = reduce max %3
          %5: f32 = load b1[40*i1 + i0]
          %6: f32 = fma %3, %5, %4
          store b2[40*i1 + i0], %6
        })"},
      {.name = "softmax_in_f16",
       .text = R"(
        kernel buffers [f16, out f16] sizes 2 arguments [] outer [s0] inner [s1] {
          %0: f16 = load b0[s1*i0 + i1]
          %1: f32 = cast %0
          %2: f32 = reduce max %1
          %3: f32 = sub %1, %2
          %4: f32 = exp %3
          %5: f32 = reduce add %4
          %6: f32 = div %4, %5
          %7: f16 = cast %6
          store b1[s1*i0 + i1], %7
        })",
       .sizes = {{0, 5}, {5, 0}, {1, 1}, {7, 3}, {3, 50}, {33, 64}, {2, 9001}, {1100, 37}}},
      {.name = "softmax_with_dropout", .text = R"(
        kernel buffers [f32, out f32, out f32] sizes 0 arguments [i64, i64] outer [6] inner [130] {
          %0: f32 = load b0[130*i0 + i1]
          %1: f32 = reduce max %0
          %2: f32 = sub %0, %1
          %3: f32 = exp %2
          %4: f32 = reduce add %3
          %5: f32 = div %3, %4
          %6: i64 = argument a0
          %7: i64 = argument a1
          %8: f32 = random %6, %7 [130*i0 + i1]
          %9: f32 = mul %5, %8
          store b1[130*i0 + i1], %5
          store b2[130*i0 + i1], %9
        })"},
      {.name = "log_softmax", .text = R"(
        kernel buffers [f32, out f32] sizes 0 arguments [] outer [2] inner [30522] {
          %0: f32 = load b0[30522*i0 + i1]
          %1: f32 = reduce max %0
          %2: f32 = sub %0, %1
          %3: f32 = exp %2
          %4: f32 = reduce add %3
          %5: f32 = log %4
          %6: f32 = sub %2, %5
          store b1[30522*i0 + i1], %6
        })"},
      {.name = "layer_norm",
       .text = R"(
        kernel buffers [f32, f32, f32, out f32, out f32, out f32] sizes 1 arguments [] outer [s0] inner [768] {
          %0: f32 = load b0[768*i0 + i1]
          %1: f32 = reduce add %0
          %2: f32 = constant 768.0
          %3: f32 = div %1, %2
          %4: f32 = sub %0, %3
          %5: f32 = mul %4, %4
          %6: f32 = reduce add %5
          %7: f32 = div %6, %2
          %8: f32 = constant 1e-05
          %9: f32 = add %7, %8
          %10: f32 = rsqrt %9
          %11: f32 = mul %4, %10
          %12: f32 = load b1[i1]
          %13: f32 = load b2[i1]
          %14: f32 = fma %11, %12, %13
          store b3[768*i0 + i1], %14
          store b4[i0], %3
          store b5[i0], %10
        })",
       .sizes = {{0}, {1}, {7}}},
      {.name = "layer_norm_backward", .text = R"(
        kernel buffers [f32, f32, f32, f32, out f32] sizes 0 arguments [] outer [5] inner [771] {
          %0: f32 = load b0[771*i0 + i1]
          %1: f32 = load b1[i1]
          %2: f32 = mul %0, %1
          %3: f32 = load b2[771*i0 + i1]
          %4: f32 = mul %2, %3
          %5: f32 = reduce add %2
          %6: f32 = reduce add %4
          %7: f32 = constant 771.0
          %8: f32 = mul %2, %7
          %9: f32 = sub %8, %5
          %10: f32 = mul %3, %6
          %11: f32 = sub %9, %10
          %12: f32 = load b3[i0]
          %13: f32 = mul %11, %12
          store b4[771*i0 + i1], %13
        })"},
      {.name = "embedding_rms_norm",
       .text = R"(
        kernel buffers [i64, f32, out f32] sizes 0 arguments [] outer [9] inner [100] {
          %0: i64 = load b0[i0]
          %1: i64 = bind %0 as i2 < 13
          %2: f32 = load b1[100*i2 + i1]
          %3: f32 = mul %2, %2
          %4: f32 = reduce add %3
          %5: f32 = rsqrt %4
          %6: f32 = mul %2, %5
          store b2[100*i0 + i1], %6
        })",
       .index_limit = 13},
      {.name = "group_norm_silu",
       .text = R"(
        kernel buffers [f32, f32, out f32] sizes 1 arguments [] outer [2, 3] inner [4, s0] {
          %0: f32 = load b0[s0*(12*i0 + 4*i1 + i2) + i3]
          %1: f32 = mul %0, %0
          %2: f32 = reduce add %1
          %3: f32 = rsqrt %2
          %4: f32 = load b1[4*i1 + i2]
          %5: f32 = mul %3, %4
          %6: f32 = mul %0, %5
          %7: f32 = neg %6
          %8: f32 = exp %7
          %9: f32 = constant 1.0
          %10: f32 = add %8, %9
          %11: f32 = div %6, %10
          store b2[s0*(12*i0 + 4*i1 + i2) + i3], %11
        })",
       .sizes = {{0}, {1}, {49}, {1030}}},
      {.name = "group_norm_channels_last", .text = R"(
        kernel buffers [f32, out f32] sizes 0 arguments [] outer [2, 3] inner [25, 10] {
          %0: f32 = load b0[750*i0 + 10*i1 + 30*i2 + i3]
          %1: f32 = reduce add %0
          %2: f32 = sub %0, %1
          store b1[750*i0 + 10*i1 + 30*i2 + i3], %2
        })"},
      {.name = "batch_statistics",
       .text = R"(
        kernel buffers [f32, out f32] sizes 2 arguments [] outer [5] inner [s0, s1] {
          %0: f32 = load b0[5*s1*i1 + s1*i0 + i2]
          %1: f32 = reduce add %0
          store b1[i0], %1
        })",
       .sizes = {{0, 5}, {5, 0}, {1, 1}, {7, 3}, {3, 50}, {33, 64}, {2, 9001}, {1100, 37}}},
      {.name = "contiguous_along_the_first_inner_axis", .text = R"(
        kernel buffers [f32, out f32] sizes 0 arguments [] outer [3] inner [40, 5] {
          %0: f32 = load b0[200*i0 + i1 + 40*i2]
          %1: f32 = reduce add %0
          store b1[i0], %1
        })"},
      {.name = "max_pool", .text = R"(
        kernel buffers [f32, out f32] sizes 0 arguments [] outer [4, 4, 40] inner [3, 3] {
          %0: bool = in_range [2*i0 + i3 - 1, 2*i1 + i4 - 1]
          %1: f32 = load b0[320*(2*i0 + i3 - 1) + 40*(2*i1 + i4 - 1) + i2] if %0
          %2: f32 = constant -inf
          %3: f32 = select %0, %1, %2
          %4: f32 = reduce max %3
          store b1[160*i0 + 40*i1 + i2], %4
        })"},
      {.name = "max_pool_in_planes", .text = R"(
        kernel buffers [f32, out f32] sizes 0 arguments [] outer [2, 5, 19] inner [3, 3] {
          %0: bool = in_range [2*i1 + i3 - 1, 2*i2 + i4 - 1]
          %1: f32 = load b0[380*i0 + 38*(2*i1 + i3 - 1) + 2*i2 + i4 - 1] if %0
          %2: f32 = constant -inf
          %3: f32 = select %0, %1, %2
          %4: f32 = reduce max %3
          store b1[95*i0 + 19*i1 + i2], %4
        })"},
      {.name = "negative_log_likelihood",
       .text = R"(
        kernel buffers [i64, f32, out f32] sizes 1 arguments [] outer [] inner [s0] {
          %0: i64 = load b0[i0]
          %1: i64 = constant 10
          %2: bool = ne %0, %1
          %3: i64 = bind %0 as i1 < 10 if %2
          %4: f32 = load b1[10*i0 + i1] if %2
          %5: f32 = reduce add %4
          store b2[0], %5
        })",
       .sizes = {{0}, {1}, {3}, {16}, {17}, {63}, {1000}, {20011}},
       .index_limit = 11},
  };
}

}  // namespace ferrite::reference

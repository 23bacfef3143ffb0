#include "reference/corpus.h"

namespace ferrite::reference {

std::vector<Case> pointwise_cases() {
  return {
      {.name = "single_element", .text = R"(
        kernel buffers [f32, out f32] sizes 0 arguments [f32] outer [] inner [] {
          %0: f32 = load b0[0]
          %1: f32 = argument a0
          %2: f32 = mul %0, %1
          %3: f32 = exp %2
          store b1[0], %3
        })"},
      {.name = "fill",
       .text = R"(
        kernel buffers [out f32, out bool, out i64] sizes 1 arguments [i64] outer [s0] inner [] {
          %0: f32 = constant 0.0
          %1: bool = constant 1
          %2: i64 = argument a0
          store b0[i0], %0
          store b1[i0], %1
          store b2[i0], %2
        })",
       .sizes = {{0}, {1}, {3}, {16}, {17}, {63}, {1000}, {20011}}},
      {.name = "copy",
       .text = R"(
        kernel buffers [bf16, out bf16] sizes 1 arguments [] outer [s0] inner [] {
          %0: bf16 = load b0[i0]
          store b1[i0], %0
        })",
       .sizes = {{0}, {1}, {3}, {16}, {17}, {63}, {1000}, {20011}}},
      {.name = "in_place",
       .text = R"(
        kernel buffers [out f32, f32] sizes 1 arguments [f32] outer [s0] inner [] {
          %0: f32 = load b0[i0]
          %1: f32 = load b1[i0]
          %2: f32 = argument a0
          %3: f32 = fma %1, %2, %0
          store b0[i0], %3
        })",
       .sizes = {{0}, {1}, {3}, {16}, {17}, {63}, {1000}, {20011}}},
      {.name = "scalar_arguments",
       .text = R"(
        kernel buffers [f64, out f64, out i64] sizes 2 arguments [f64, i64] outer [s0] inner [] {
          %0: f64 = load b0[i0]
          %1: f64 = argument a0
          %2: f64 = mul %0, %1
          %3: i64 = argument a1
          %4: i64 = index [3*i0 + n1]
          %5: i64 = add %3, %4
          store b1[i0], %2
          store b2[i0], %5
        })",
       .sizes = {{1, 0}, {37, -5}, {100, 5000000000}}},
      {.name = "broadcasts",
       .text = R"(
        kernel buffers [f32, f32, f32, f32, out f32] sizes 2 arguments [] outer [s0, s1] inner [] {
          %0: f32 = load b0[s1*i0 + i1]
          %1: f32 = load b1[i0]
          %2: f32 = load b2[i1]
          %3: f32 = load b3[0]
          %4: f32 = exp %1
          %5: f32 = mul %0, %4
          %6: f32 = add %5, %2
          %7: f32 = sub %6, %3
          store b4[s1*i0 + i1], %7
        })",
       .sizes = {{0, 5}, {5, 0}, {1, 1}, {7, 3}, {3, 49}, {33, 64}, {2, 5003}, {130, 37}}},
      {.name = "short_rows", .text = R"(
        kernel buffers [f32, f32, out f32] sizes 0 arguments [] outer [11, 13, 3] inner [] {
          %0: f32 = load b0[50*i0 + 3*i1 + i2]
          %1: f32 = load b1[i1]
          %2: f32 = add %0, %1
          store b2[39*i0 + 3*i1 + i2], %2
        })"},
      {.name = "channel_scale",
       .text = R"(
        kernel buffers [f32, f32, out f32] sizes 1 arguments [] outer [s0, 10, 49] inner [] {
          %0: f32 = load b0[490*i0 + 49*i1 + i2]
          %1: f32 = load b1[i1]
          %2: f32 = mul %0, %1
          store b2[490*i0 + 49*i1 + i2], %2
        })",
       .sizes = {{1}, {9}}},
      {.name = "bias_gelu", .text = R"(
        kernel buffers [f32, f32, out f32] sizes 0 arguments [] outer [9, 3072] inner [] {
          %0: f32 = load b0[3072*i0 + i1]
          %1: f32 = load b1[i1]
          %2: f32 = add %0, %1
          %3: f32 = constant 0.7071067811865476
          %4: f32 = mul %2, %3
          %5: f32 = erf %4
          %6: f32 = constant 1.0
          %7: f32 = add %5, %6
          %8: f32 = constant 0.5
          %9: f32 = mul %2, %8
          %10: f32 = mul %9, %7
          store b2[3072*i0 + i1], %10
        })"},
      {.name = "tanh_gelu_in_bf16",
       .text = R"(
        kernel buffers [bf16, out bf16] sizes 1 arguments [] outer [s0] inner [] {
          %0: bf16 = load b0[i0]
          %1: f32 = cast %0
          %2: f32 = mul %1, %1
          %3: f32 = constant 0.035677
          %4: f32 = constant 0.797885
          %5: f32 = fma %2, %3, %4
          %6: f32 = mul %5, %1
          %7: f32 = tanh %6
          %8: f32 = constant 0.5
          %9: f32 = mul %1, %8
          %10: f32 = fma %9, %7, %9
          %11: bf16 = cast %10
          store b1[i0], %11
        })",
       .sizes = {{0}, {1}, {3}, {16}, {17}, {63}, {1000}, {20011}}},
      {.name = "batch_norm_relu", .text = R"(
        kernel buffers [f32, f32, f32, out f32] sizes 0 arguments [] outer [50, 64] inner [] {
          %0: f32 = load b0[64*i0 + i1]
          %1: f32 = load b1[i1]
          %2: f32 = load b2[i1]
          %3: f32 = abs %2
          %4: f32 = rsqrt %3
          %5: f32 = sub %0, %1
          %6: f32 = mul %5, %4
          %7: f32 = constant 0.0
          %8: f32 = max %6, %7
          store b3[64*i0 + i1], %8
        })"},
      {.name = "add_transposed",
       .text = R"(
        kernel buffers [f32, f32, out f32] sizes 2 arguments [] outer [s0, s1] inner [] {
          %0: f32 = load b0[s1*i0 + i1]
          %1: f32 = load b1[s0*i1 + i0]
          %2: f32 = add %0, %1
          store b2[s1*i0 + i1], %2
        })",
       .sizes = {{0, 5}, {5, 0}, {1, 1}, {7, 3}, {3, 49}, {33, 64}, {2, 5003}, {130, 37}}},
      {.name = "to_channels_last", .text = R"(
        kernel buffers [f32, out f32] sizes 0 arguments [] outer [2, 49, 70] inner [] {
          %0: f32 = load b0[3430*i0 + i1 + 49*i2]
          store b1[3430*i0 + 70*i1 + i2], %0
        })"},
      {.name = "image_to_channels_last", .text = R"(
        kernel buffers [f32, out f32] sizes 0 arguments [] outer [2, 100, 3] inner [] {
          %0: f32 = load b0[300*i0 + i1 + 100*i2]
          store b1[300*i0 + 3*i1 + i2], %0
        })"},
      {.name = "convolution_weights", .text = R"(
        kernel buffers [f32, out bf16] sizes 0 arguments [] outer [5, 9, 40] inner [] {
          %0: f32 = load b0[360*i0 + i1 + 9*i2]
          %1: bf16 = cast %0
          store b1[360*i0 + 40*i1 + i2], %1
        })"},
      {.name = "transposes_of_each_width", .text = R"(
        kernel buffers [u8, f16, f64, out u8, out f16, out f64] sizes 0 arguments [] outer [37, 3, 41] inner [] {
          %0: u8 = load b0[i0 + 37*i1 + 111*i2]
          %1: f16 = load b1[i0 + 37*i1 + 111*i2]
          %2: f64 = load b2[i0 + 37*i1 + 111*i2]
          store b3[123*i0 + 41*i1 + i2], %0
          store b4[123*i0 + 41*i1 + i2], %1
          store b5[123*i0 + 41*i1 + i2], %2
        })"},
      {.name = "transposed_store",
       .text = R"(
        kernel buffers [f32, out f32, out f32] sizes 2 arguments [] outer [s0, s1] inner [] {
          %0: f32 = load b0[s1*i0 + i1]
          store b1[s1*i0 + i1], %0
          store b2[s0*i1 + i0], %0
        })",
       .sizes = {{0, 5}, {5, 0}, {1, 1}, {7, 3}, {3, 49}, {33, 64}, {2, 5003}, {130, 37}}},
      {.name = "strided",
       .text = R"(
        kernel buffers [f32, i16, out f32, out i16] sizes 2 arguments [] outer [s0] inner [] {
          %0: f32 = load b0[2*i0]
          %1: f32 = load b0[2*i0 + 1]
          %2: f32 = load b0[s1*i0]
          %3: f32 = add %0, %1
          %4: f32 = add %3, %2
          %5: i16 = load b1[3*i0]
          store b2[i0], %4
          store b3[2*i0], %5
        })",
       .sizes = {{1, 1}, {19, 0}, {64, 1}, {101, 7}}},
      {.name = "flip",
       .text = R"(
        kernel buffers [f32, out f32] sizes 1 arguments [] outer [s0] inner [] {
          %0: f32 = load b0[s0 - 1 - i0]
          store b1[i0], %0
        })",
       .sizes = {{0}, {1}, {3}, {16}, {17}, {63}, {1000}, {20011}}},
      {.name = "upsample",
       .text = R"(
        kernel buffers [f32, out f32] sizes 1 arguments [] outer [6, 2*s0] inner [] {
          %0: f32 = load b0[s0*(i0/2) + i1/2]
          store b1[2*s0*i0 + i1], %0
        })",
       .sizes = {{1}, {8}, {21}}},
      {.name = "roll",
       .text = R"(
        kernel buffers [f32, out f32, out i64] sizes 2 arguments [] outer [s0] inner [] {
          %0: f32 = load b0[(i0 + n1) % s0]
          %1: i64 = index [(i0 - 7)/3 + min(i0, 5) + max(i0, n1)]
          store b1[i0], %0
          store b2[i0], %1
        })",
       .sizes = {{1, 0}, {50, -7}, {77, 100}}},
      {.name = "pad",
       .text = R"(
        kernel buffers [f32, out f32] sizes 2 arguments [] outer [s0 + 2, s1 + 4] inner [] {
          %0: bool = in_range [i0 - 1, s0 - i0, i1 - 2, s1 + 1 - i1]
          %1: f32 = load b0[s1*(i0 - 1) + i1 - 2] if %0
          %2: f32 = constant -1.0
          %3: f32 = select %0, %1, %2
          store b1[(s1 + 4)*i0 + i1], %3
        })",
       .sizes = {{0, 5}, {5, 0}, {1, 1}, {7, 3}, {3, 49}, {33, 64}, {2, 5003}, {130, 37}}},
      {.name = "concatenate", .text = R"(
        kernel buffers [f16, f16, out f16] sizes 0 arguments [] outer [5, 50] inner [] {
          %0: bool = in_range [20 - i1]
          %1: bool = not %0
          %2: f16 = load b0[21*i0 + i1] if %0
          %3: f16 = load b1[29*i0 + i1 - 21] if %1
          %4: f16 = select %0, %2, %3
          store b2[50*i0 + i1], %4
        })"},
      {.name = "concatenate_rows",
       .text = R"(
        kernel buffers [f32, f32, f32, out f32] sizes 1 arguments [] outer [7, s0] inner [] {
          %0: bool = in_range [2 - i0]
          %1: bool = not %0
          %2: f32 = load b0[s0*i0 + i1] if %0
          %3: f32 = load b1[s0*(i0 - 3) + i1] if %1
          %4: f32 = load b2[i0 - 3] if %1
          %5: f32 = add %3, %4
          %6: f32 = select %0, %2, %5
          store b3[s0*i0 + i1], %6
        })",
       .sizes = {{1}, {16}, {45}}},
      {.name = "mask_from_data",
       .text = R"(
        kernel buffers [bool, f32, f32, out f32] sizes 1 arguments [] outer [s0] inner [] {
          %0: bool = load b0[i0]
          %1: f32 = load b1[i0] if %0
          %2: f32 = load b2[0] if %0
          %3: f32 = add %1, %2
          store b3[i0], %3
        })",
       .sizes = {{0}, {1}, {3}, {16}, {17}, {63}, {1000}, {20011}}},
      {.name = "causal_mask",
       .text = R"(
        kernel buffers [f32, out f32] sizes 1 arguments [] outer [s0, s0] inner [] {
          %0: i64 = index [i0]
          %1: i64 = index [i1]
          %2: bool = le %1, %0
          %3: f32 = load b0[s0*i0 + i1]
          %4: f32 = constant -inf
          %5: f32 = select %2, %3, %4
          store b1[s0*i0 + i1], %5
        })",
       .sizes = {{1}, {35}}},
      {.name = "pool_window", .text = R"(
        kernel buffers [f32, out f32] sizes 0 arguments [] outer [4, 4, 24] inner [] {
          %0: bool = in_range [2*i1 - 1]
          %1: f32 = load b0[384*i0 + 48*i1 + i2 - 24] if %0
          %2: f32 = constant -inf
          %3: f32 = select %0, %1, %2
          %4: f32 = load b0[384*i0 + 48*i1 + i2]
          %5: f32 = load b0[384*i0 + 48*i1 + i2 + 24]
          %6: f32 = max %3, %4
          %7: f32 = max %6, %5
          store b1[96*i0 + 24*i1 + i2], %7
        })"},
      {.name = "embedding",
       .text = R"(
        kernel buffers [i64, f32, out f32] sizes 2 arguments [] outer [s0, s1] inner [] {
          %0: i64 = load b0[i0]
          %1: i64 = bind %0 as i2 < 23
          %2: f32 = load b1[s1*i2 + i1]
          store b2[s1*i0 + i1], %2
        })",
       .sizes = {{0, 5}, {5, 0}, {1, 1}, {7, 3}, {3, 49}, {33, 64}, {2, 5003}, {130, 37}},
       .index_limit = 23},
      {.name = "gather",
       .text = R"(
        kernel buffers [i64, f32, u8, out f32, out u8] sizes 1 arguments [] outer [3, s0] inner [] {
          %0: i64 = load b0[s0*i0 + i1]
          %1: i64 = bind %0 as i2 < 31
          %2: f32 = load b1[31*i0 + i2]
          %3: u8 = load b2[i2]
          store b3[s0*i0 + i1], %2
          store b4[s0*i0 + i1], %3
        })",
       .sizes = {{1}, {16}, {45}},
       .index_limit = 31},
      {.name = "masked_gather",
       .text = R"(
        kernel buffers [i64, f32, out f32] sizes 1 arguments [] outer [s0] inner [] {
          %0: i64 = load b0[i0]
          %1: i64 = constant 20
          %2: bool = lt %0, %1
          %3: i64 = bind %0 as i1 < 20 if %2
          %4: f32 = load b1[i1] if %2
          store b2[i0], %4
        })",
       .sizes = {{0}, {1}, {3}, {16}, {17}, {63}, {1000}, {20011}},
       .index_limit = 40},
      {.name = "scatter",
       .text = R"(
        kernel buffers [i64, f32, out f32] sizes 0 arguments [] outer [3, 37] inner [] {
          %0: i64 = load b0[i1]
          %1: i64 = bind %0 as i2 < 41
          %2: f32 = load b1[37*i0 + i1]
          store b2[41*i0 + i2], %2
        })",
       .index_limit = 41},
      {.name = "scatter_rows",
       .text = R"(
        kernel buffers [i64, f32, out f32] sizes 0 arguments [] outer [9, 37] inner [] {
          %0: i64 = load b0[i0]
          %1: i64 = bind %0 as i2 < 11
          %2: f32 = load b1[37*i0 + i1]
          store b2[37*i2 + i1], %2
        })",
       .index_limit = 11},
      {.name = "dropout_add",
       .text = R"(
        kernel buffers [f32, f32, out f32, out bool] sizes 1 arguments [i64, i64, f32] outer [s0] inner [] {
          %0: i64 = argument a0
          %1: i64 = argument a1
          %2: f32 = random %0, %1 [i0]
          %3: f32 = argument a2
          %4: bool = le %3, %2
          %5: f32 = load b0[i0]
          %6: f32 = constant 0.0
          %7: f32 = select %4, %5, %6
          %8: f32 = load b1[i0]
          %9: f32 = add %7, %8
          store b2[i0], %9
          store b3[i0], %4
        })",
       .sizes = {{0}, {1}, {3}, {16}, {17}, {63}, {1000}, {20011}}},
      {.name = "random_rows",
       .text = R"(
        kernel buffers [out f32, out f32] sizes 2 arguments [i64, i64] outer [s0, s1] inner [] {
          %0: i64 = argument a0
          %1: i64 = argument a1
          %2: f32 = random %0, %1 [s1*i0 + i1 + 17179869170]
          %3: f32 = random %0, %1 [i0]
          store b0[s1*i0 + i1], %2
          store b1[s1*i0 + i1], %3
        })",
       .sizes = {{0, 5}, {5, 0}, {1, 1}, {7, 3}, {3, 49}, {33, 64}, {2, 5003}, {130, 37}}},
      {.name = "random_bits", .text = R"(
        kernel buffers [out u32] sizes 0 arguments [i64, i64] outer [133] inner [] {
          %0: i64 = argument a0
          %1: i64 = argument a1
          %2: u32 = random %0, %1 [i0]
          store b0[i0], %2
        })"},
      {.name = "random_transposed", .text = R"(
        kernel buffers [out f32] sizes 0 arguments [i64, i64] outer [7, 19] inner [] {
          %0: i64 = argument a0
          %1: i64 = argument a1
          %2: f32 = random %0, %1 [i0 + 7*i1]
          store b0[19*i0 + i1], %2
        })"},
  };
}

std::vector<Case> index_error_cases() {
  return {
      {.name = "embedding_beyond_the_table",
       .text = R"(
        kernel buffers [i64, f32, out f32] sizes 0 arguments [] outer [40, 19] inner [] {
          %0: i64 = load b0[i0]
          %1: i64 = bind %0 as i2 < 23
          %2: f32 = load b1[19*i2 + i1]
          store b2[19*i0 + i1], %2
        })",
       .index_limit = 24},
      {.name = "negative_gather", .text = R"(
        kernel buffers [i64, f32, out f32] sizes 0 arguments [] outer [100] inner [] {
          %0: i64 = load b0[i0]
          %1: i64 = bind %0 as i1 < 100
          %2: f32 = load b1[i1]
          store b2[i0], %2
        })"},
      {.name = "scatter_beyond_the_end",
       .text = R"(
        kernel buffers [i64, f32, out f32] sizes 0 arguments [] outer [50] inner [] {
          %0: i64 = load b0[i0]
          %1: i64 = bind %0 as i1 < 49
          %2: f32 = load b1[i0]
          store b2[i1], %2
        })",
       .index_limit = 50},
      {.name = "unused_index_in_a_reduction",
       .text = R"(
        kernel buffers [i64, f32, out f32] sizes 0 arguments [] outer [3] inner [50] {
          %0: i64 = load b0[i1]
          %1: i64 = bind %0 as i2 < 49
          %2: f32 = load b1[50*i0 + i1]
          %3: f32 = reduce add %2
          store b2[i0], %3
        })",
       .index_limit = 50},
  };
}

}  // namespace ferrite::reference

#include "cuda/model_kernels.h"

#include "support/format.h"

namespace ferrite::cuda::models {
namespace {

using reference::Case;

/// In `text`, {0}, {1}, ... are the sizes.
template <class... Sizes>
Case sized(const std::string& name, std::string_view text, Sizes... sizes) {
  return {.name = name + "_" + join(std::vector<int64_t>{sizes...}, "x"), .text = format(text, sizes...)};
}

}  // namespace

Case bias_gelu(int64_t rows, int64_t columns) {
  return sized("bias_gelu", R"(
    kernel buffers [bf16, bf16, out bf16] sizes 0 arguments [] outer [{0}, {1}] inner [] {{
      %0: bf16 = load b0[{1}*i0 + i1]
      %1: f32 = cast %0
      %2: bf16 = load b1[i1]
      %3: f32 = cast %2
      %4: f32 = add %1, %3
      %5: f32 = constant 0.7071067811865476
      %6: f32 = mul %4, %5
      %7: f32 = erf %6
      %8: f32 = constant 1.0
      %9: f32 = add %7, %8
      %10: f32 = constant 0.5
      %11: f32 = mul %4, %10
      %12: f32 = mul %11, %9
      %13: bf16 = cast %12
      store b2[{1}*i0 + i1], %13
    }})",
               rows, columns);
}

Case dropout_add(int64_t count) {
  return sized("dropout_add", R"(
    kernel buffers [bf16, bf16, out bf16, out bool] sizes 0 arguments [i64, i64] outer [{0}] inner [] {{
      %0: i64 = argument a0
      %1: i64 = argument a1
      %2: f32 = random %0, %1 [i0]
      %3: f32 = constant 0.1
      %4: bool = lt %3, %2
      %5: bf16 = load b0[i0]
      %6: f32 = cast %5
      %7: f32 = cast %4
      %8: f32 = mul %6, %7
      %9: bf16 = load b1[i0]
      %10: f32 = cast %9
      %11: f32 = add %8, %10
      %12: bf16 = cast %11
      store b2[i0], %12
      store b3[i0], %4
    }})",
               count);
}

Case cast_to_bf16(int64_t count) {
  return sized("cast_to_bf16", R"(
    kernel buffers [f32, out bf16] sizes 0 arguments [] outer [{0}] inner [] {{
      %0: f32 = load b0[i0]
      %1: bf16 = cast %0
      store b1[i0], %1
    }})",
               count);
}

Case batch_norm_relu(int64_t pixels, int64_t channels) {
  return sized("batch_norm_relu", R"(
    kernel buffers [bf16, f32, f32, f32, f32, out bf16] sizes 0 arguments [] outer [{0}, {1}] inner [] {{
      %0: bf16 = load b0[{1}*i0 + i1]
      %1: f32 = cast %0
      %2: f32 = load b1[i1]
      %3: f32 = sub %1, %2
      %4: f32 = load b2[i1]
      %5: f32 = abs %4
      %6: f32 = rsqrt %5
      %7: f32 = mul %3, %6
      %8: f32 = load b3[i1]
      %9: f32 = load b4[i1]
      %10: f32 = fma %7, %8, %9
      %11: f32 = constant 0.0
      %12: f32 = max %10, %11
      %13: bf16 = cast %12
      store b5[{1}*i0 + i1], %13
    }})",
               pixels, channels);
}

Case max_pool(int64_t side, int64_t channels) {
  return sized("max_pool", R"(
    kernel buffers [bf16, out bf16] sizes 0 arguments [] outer [{0}, {0}, {1}] inner [3, 3] {{
      %0: bool = in_range [2*i0 + i3 - 1, 2*i1 + i4 - 1]
      %1: bf16 = load b0[{1}*(2*{0}*(2*i0 + i3 - 1) + 2*i1 + i4 - 1) + i2] if %0
      %2: f32 = cast %1
      %3: f32 = constant -inf
      %4: f32 = select %0, %2, %3
      %5: f32 = reduce max %4
      %6: bf16 = cast %5
      store b1[{1}*({0}*i0 + i1) + i2], %6
    }})",
               side, channels);
}

Case embedding(int64_t tokens, int64_t columns) {
  Case made = sized("embedding", R"(
    kernel buffers [i64, bf16, out bf16] sizes 0 arguments [] outer [{0}, {1}] inner [] {{
      %0: i64 = load b0[i0]
      %1: i64 = bind %0 as i2 < 100
      %2: bf16 = load b1[{1}*i2 + i1]
      store b2[{1}*i0 + i1], %2
    }})",
                    tokens, columns);
  made.index_limit = 100;
  return made;
}

Case add_transposed(int64_t rows, int64_t columns) {
  return sized("add_transposed", R"(
    kernel buffers [bf16, bf16, out bf16] sizes 0 arguments [] outer [{0}, {1}] inner [] {{
      %0: bf16 = load b0[{1}*i0 + i1]
      %1: f32 = cast %0
      %2: bf16 = load b1[{0}*i1 + i0]
      %3: f32 = cast %2
      %4: f32 = add %1, %3
      %5: bf16 = cast %4
      store b2[{1}*i0 + i1], %5
    }})",
               rows, columns);
}

Case transpose(int64_t batch, int64_t rows, int64_t columns) {
  return sized("transpose", R"(
    kernel buffers [bf16, out bf16] sizes 0 arguments [] outer [{0}, {1}, {2}] inner [] {{
      %0: bf16 = load b0[{1}*{2}*i0 + {1}*i2 + i1]
      store b1[{1}*{2}*i0 + {2}*i1 + i2], %0
    }})",
               batch, rows, columns);
}

Case softmax(int64_t rows, int64_t columns) {
  return sized("softmax", R"(
    kernel buffers [bf16, out bf16] sizes 0 arguments [] outer [{0}] inner [{1}] {{
      %0: bf16 = load b0[{1}*i0 + i1]
      %1: f32 = cast %0
      %2: f32 = reduce max %1
      %3: f32 = sub %1, %2
      %4: f32 = exp %3
      %5: f32 = reduce add %4
      %6: f32 = recip %5
      %7: f32 = mul %4, %6
      %8: bf16 = cast %7
      store b1[{1}*i0 + i1], %8
    }})",
               rows, columns);
}

Case cross_entropy(int64_t rows, int64_t columns) {
  Case made = sized("cross_entropy", R"(
    kernel buffers [bf16, i64, out f32, out bf16] sizes 0 arguments [] outer [{0}] inner [{1}] {{
      %0: bf16 = load b0[{1}*i0 + i1]
      %1: f32 = cast %0
      %2: f32 = reduce max %1
      %3: f32 = sub %1, %2
      %4: f32 = exp %3
      %5: f32 = reduce add %4
      %6: f32 = log %5
      %7: i64 = load b1[i0]
      %8: i64 = index [i1]
      %9: bool = eq %7, %8
      %10: f32 = cast %9
      %11: f32 = div %4, %5
      %12: f32 = sub %11, %10
      %13: bf16 = cast %12
      store b2[i0], %6
      store b3[{1}*i0 + i1], %13
    }})",
                    rows, columns);
  made.index_limit = columns;
  return made;
}

Case residual_dropout_layer_norm(int64_t rows, int64_t columns) {
  return sized("residual_dropout_layer_norm", R"(
    kernel buffers [bf16, f32, f32, f32, out bool, out f32, out f32, out bf16] sizes 0 arguments [i64, i64]
        outer [{0}] inner [{1}] {{
      %0: i64 = argument a0
      %1: i64 = argument a1
      %2: f32 = random %0, %1 [{1}*i0 + i1]
      %3: f32 = constant 0.1
      %4: bool = lt %3, %2
      %5: bf16 = load b0[{1}*i0 + i1]
      %6: f32 = cast %5
      %7: f32 = cast %4
      %8: f32 = load b1[{1}*i0 + i1]
      %9: f32 = fma %6, %7, %8
      %10: f32 = reduce add %9
      %11: f32 = constant {1}.0
      %12: f32 = div %10, %11
      %13: f32 = sub %9, %12
      %14: f32 = mul %13, %13
      %15: f32 = reduce add %14
      %16: f32 = div %15, %11
      %17: f32 = rsqrt %16
      %18: f32 = mul %13, %17
      %19: f32 = load b2[i1]
      %20: f32 = load b3[i1]
      %21: f32 = fma %18, %19, %20
      %22: bf16 = cast %21
      store b4[{1}*i0 + i1], %4
      store b5[i0], %17
      store b6[{1}*i0 + i1], %21
      store b7[{1}*i0 + i1], %22
    }})",
               rows, columns);
}

Case layer_norm_backward(int64_t rows, int64_t columns) {
  return sized("layer_norm_backward", R"(
    kernel buffers [bf16, bf16, bf16, f32, f32, out bf16] sizes 0 arguments [] outer [{0}] inner [{1}] {{
      %0: bf16 = load b0[{1}*i0 + i1]
      %1: f32 = cast %0
      %2: bf16 = load b1[i1]
      %3: f32 = cast %2
      %4: f32 = mul %1, %3
      %5: bf16 = load b2[{1}*i0 + i1]
      %6: f32 = cast %5
      %7: f32 = load b3[i0]
      %8: f32 = load b4[i0]
      %9: f32 = sub %6, %7
      %10: f32 = mul %9, %8
      %11: f32 = mul %4, %10
      %12: f32 = reduce add %4
      %13: f32 = reduce add %11
      %14: f32 = fma %10, %13, %12
      %15: f32 = sub %4, %14
      %16: f32 = mul %15, %8
      %17: bf16 = cast %16
      store b5[{1}*i0 + i1], %17
    }})",
               rows, columns);
}

Case layer_norm(int64_t rows, int64_t columns) {
  return sized("layer_norm", R"(
    kernel buffers [bf16, bf16, bf16, out bf16] sizes 0 arguments [] outer [{0}] inner [{1}] {{
      %0: bf16 = load b0[{1}*i0 + i1]
      %1: f32 = cast %0
      %2: f32 = reduce add %1
      %3: f32 = constant {1}.0
      %4: f32 = div %2, %3
      %5: f32 = sub %1, %4
      %6: f32 = mul %5, %5
      %7: f32 = reduce add %6
      %8: f32 = div %7, %3
      %9: f32 = rsqrt %8
      %10: f32 = mul %5, %9
      %11: bf16 = load b1[i1]
      %12: f32 = cast %11
      %13: bf16 = load b2[i1]
      %14: f32 = cast %13
      %15: f32 = fma %10, %12, %14
      %16: bf16 = cast %15
      store b3[{1}*i0 + i1], %16
    }})",
               rows, columns);
}

Case folding_layer_norm_backward(int64_t rows, int64_t columns, int64_t parts) {
  return sized("folding_layer_norm_backward", R"(
    kernel buffers [bf16, bf16, bf16, f32, f32, out bf16, out f32, out f32] sizes 0 arguments []
        outer [{0}] inner [{1}] parts {2} {{
      %0: bf16 = load b0[{1}*i0 + i1]
      %1: f32 = cast %0
      %2: bf16 = load b1[i1]
      %3: f32 = cast %2
      %4: f32 = mul %1, %3
      %5: bf16 = load b2[{1}*i0 + i1]
      %6: f32 = cast %5
      %7: f32 = load b3[i0]
      %8: f32 = load b4[i0]
      %9: f32 = sub %6, %7
      %10: f32 = mul %9, %8
      %11: f32 = mul %4, %10
      %12: f32 = reduce add %4
      %13: f32 = reduce add %11
      %14: f32 = fma %10, %13, %12
      %15: f32 = sub %4, %14
      %16: f32 = mul %15, %8
      %17: bf16 = cast %16
      %18: f32 = mul %1, %10
      store b5[{1}*i0 + i1], %17
      store add b6[i1], %18
      store add b7[i1], %1
    }})",
               rows, columns, parts);
}

Case rms_norm(int64_t rows, int64_t columns) {
  return sized("rms_norm", R"(
    kernel buffers [bf16, bf16, out bf16] sizes 0 arguments [] outer [{0}] inner [{1}] {{
      %0: bf16 = load b0[{1}*i0 + i1]
      %1: f32 = cast %0
      %2: f32 = mul %1, %1
      %3: f32 = reduce add %2
      %4: f32 = rsqrt %3
      %5: f32 = mul %1, %4
      %6: bf16 = load b1[i1]
      %7: f32 = cast %6
      %8: f32 = mul %5, %7
      %9: bf16 = cast %8
      store b2[{1}*i0 + i1], %9
    }})",
               rows, columns);
}

Case group_norm_silu(int64_t rows, int64_t channels, int64_t pixels) {
  return sized("group_norm_silu", R"(
    kernel buffers [bf16, bf16, out bf16] sizes 0 arguments [] outer [{0}] inner [{1}, {2}] {{
      %0: bf16 = load b0[{1}*{2}*i0 + {2}*i1 + i2]
      %1: f32 = cast %0
      %2: f32 = reduce add %1
      %3: f32 = constant 1e-05
      %4: f32 = mul %2, %3
      %5: f32 = sub %1, %4
      %6: f32 = mul %5, %5
      %7: f32 = reduce add %6
      %8: f32 = rsqrt %7
      %9: f32 = mul %5, %8
      %10: bf16 = load b1[{1}*(i0 % 32) + i1]
      %11: f32 = cast %10
      %12: f32 = mul %9, %11
      %13: f32 = neg %12
      %14: f32 = exp %13
      %15: f32 = constant 1.0
      %16: f32 = add %14, %15
      %17: f32 = div %12, %16
      %18: bf16 = cast %17
      store b2[{1}*{2}*i0 + {2}*i1 + i2], %18
    }})",
               rows, channels, pixels);
}

Case column_sums(int64_t chunks, int64_t rows, int64_t columns) {
  return sized("column_sums", R"(
    kernel buffers [bf16, out f32] sizes 0 arguments [] outer [{0}, {2}] inner [{1}] {{
      %0: bf16 = load b0[{1}*{2}*i0 + {2}*i2 + i1]
      %1: f32 = cast %0
      %2: f32 = reduce add %1
      store b1[{2}*i0 + i1], %2
    }})",
               chunks, rows, columns);
}

std::vector<Case> at_full_size() {
  return {bias_gelu(16384, 3072),
          dropout_add(1 << 26),
          cast_to_bf16(1 << 22),
          batch_norm_relu(200704, 256),
          max_pool(448, 64),
          embedding(8192, 768),
          add_transposed(12000, 12000),
          transpose(64, 3136, 256),
          transpose(512, 9, 512),
          softmax(1 << 20, 50),
          softmax(49152, 512),
          softmax(512, 131072),
          cross_entropy(8192, 50257),
          residual_dropout_layer_norm(8192, 768),
          layer_norm_backward(65536, 1024),
          layer_norm_backward(1024, 8192),
          folding_layer_norm_backward(262144, 1024, 132),
          folding_layer_norm_backward(4096, 768, 132),
          folding_layer_norm_backward(8192, 8192, 132),
          layer_norm(1 << 22, 25),
          layer_norm(65536, 1001),
          layer_norm(1024, 262144),
          layer_norm(256, 1 << 20),
          rms_norm(1, 2048),
          group_norm_silu(512, 10, 9216),
          column_sums(64, 128, 768),
          column_sums(16, 2048, 4096)};
}

}  // namespace ferrite::cuda::models

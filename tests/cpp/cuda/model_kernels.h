#pragma once
#include <cstdint>
#include <string>
#include <vector>

#include "reference/corpus.h"

/// The kernels that models spend their time in, mostly in bf16, at any size.
namespace ferrite::cuda::models {

reference::Case bias_gelu(int64_t rows, int64_t columns);
reference::Case dropout_add(int64_t count);
reference::Case cast_to_bf16(int64_t count);
reference::Case batch_norm_relu(int64_t pixels, int64_t channels);
reference::Case max_pool(int64_t side, int64_t channels);
reference::Case embedding(int64_t tokens, int64_t columns);
reference::Case add_transposed(int64_t rows, int64_t columns);
/// [batch, columns, rows] to [batch, rows, columns].
reference::Case transpose(int64_t batch, int64_t rows, int64_t columns);

reference::Case softmax(int64_t rows, int64_t columns);
reference::Case cross_entropy(int64_t rows, int64_t columns);
reference::Case residual_dropout_layer_norm(int64_t rows, int64_t columns);
reference::Case layer_norm_backward(int64_t rows, int64_t columns);
reference::Case layer_norm(int64_t rows, int64_t columns);
/// With the parts of the weight's and the bias's gradients.
reference::Case folding_layer_norm_backward(int64_t rows, int64_t columns, int64_t parts);
reference::Case rms_norm(int64_t rows, int64_t columns);
reference::Case group_norm_silu(int64_t rows, int64_t channels, int64_t pixels);
reference::Case column_sums(int64_t chunks, int64_t rows, int64_t columns);

/// Each of them at sizes from real models.
std::vector<reference::Case> at_full_size();

}  // namespace ferrite::cuda::models

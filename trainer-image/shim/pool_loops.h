// 2x2 max pooling of float images whose channel is last in memory. An odd last row or column is left out.
#pragma once

#include <cstdint>

// Of the input.
struct Images {
  int64_t count, height, width, channels;
};

// `winners` is shaped like `output`, and gets the corner that each value came from.
void cultivar_pool_forward(Images images, const float* input, float* output, int32_t* winners);

// Writes all of `input_gradient` that was pooled.
void cultivar_pool_backward(Images images, const float* output_gradient, const int32_t* winners, float* input_gradient);

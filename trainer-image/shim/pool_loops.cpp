// Apart from shim.cpp, because these loops must be optimised: the compiler vectorises them over the channels.

#include "pool_loops.h"

#ifdef __x86_64__
#define VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORISED
#endif

namespace {

VECTORISED void forward_row(const float* __restrict top, const float* __restrict bottom, float* __restrict output,
                            int32_t* __restrict winners, int64_t windows, int64_t channels) {
  for (int64_t window = 0; window < windows; window++) {
    for (int64_t c = 0; c < channels; c++) {
      const int64_t left = 2 * window * channels + c, right = left + channels;
      float best = top[left];
      int32_t winner = 0;
      // As in libtorch, the first of equals wins, and a NaN beats everything.
      auto enter = [&](float value, int32_t corner) {
        const bool wins = (value > best) | (value != value);
        best = wins ? value : best;
        winner = wins ? corner : winner;
      };
      enter(top[right], 1);
      enter(bottom[left], 2);
      enter(bottom[right], 3);
      output[window * channels + c] = best;
      winners[window * channels + c] = winner;
    }
  }
}

// One of the two rows, whose left corner is `corner`.
VECTORISED void backward_row(const float* __restrict gradient, const int32_t* __restrict winners, float* __restrict row,
                             int32_t corner, int64_t windows, int64_t channels) {
  for (int64_t side = 0; side < 2 * windows; side++) {
    const int64_t pooled = side / 2 * channels;
    const int32_t here = corner + side % 2;
    for (int64_t c = 0; c < channels; c++) {
      const float value = gradient[pooled + c];
      row[side * channels + c] = winners[pooled + c] == here ? value : 0;
    }
  }
}

// Calls `visit` with the offsets of each pooled row, and of the two rows that it comes from.
template <class Visit>
void each_row(Images images, Visit visit) {
  const int64_t row = images.width * images.channels, pooled_row = images.width / 2 * images.channels;
  int64_t pooled = 0;
  for (int64_t image = 0; image < images.count; image++) {
    for (int64_t y = 0; y + 1 < images.height; y += 2, pooled += pooled_row) {
      const int64_t top = (image * images.height + y) * row;
      visit(pooled, top, top + row);
    }
  }
}

}  // namespace

void cultivar_pool_forward(Images images, const float* input, float* output, int32_t* winners) {
  each_row(images, [&](int64_t pooled, int64_t top, int64_t bottom) {
    forward_row(input + top, input + bottom, output + pooled, winners + pooled, images.width / 2, images.channels);
  });
}

void cultivar_pool_backward(Images images, const float* output_gradient, const int32_t* winners, float* input_gradient) {
  const int64_t windows = images.width / 2;
  each_row(images, [&](int64_t pooled, int64_t top, int64_t bottom) {
    backward_row(output_gradient + pooled, winners + pooled, input_gradient + top, 0, windows, images.channels);
    backward_row(output_gradient + pooled, winners + pooled, input_gradient + bottom, 2, windows, images.channels);
  });
}

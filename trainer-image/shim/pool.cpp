// The loops of pool_loops.cpp as a differentiable function.

#include <ATen/Parallel.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

#include "boundary.h"
#include "pool_loops.h"

namespace {

struct Pool : torch::autograd::Function<Pool> {
  using Context = torch::autograd::AutogradContext;
  static constexpr auto layout = at::MemoryFormat::ChannelsLast;

  static Images images(at::IntArrayRef shape) { return {shape[0], shape[2], shape[3], shape[1]}; }

  static at::Tensor forward(Context* context, const at::Tensor& input) {
    const Images size = images(input.sizes());
    auto output = at::empty({size.count, size.channels, size.height / 2, size.width / 2}, input.options(), layout);
    auto winners = at::empty({output.numel()}, at::kInt);
    cultivar_pool_forward(size, input.const_data_ptr<float>(), output.data_ptr<float>(), winners.data_ptr<int32_t>());
    context->saved_data["shape"] = input.sizes();
    context->save_for_backward({winners});
    return output;
  }

  static std::vector<at::Tensor> backward(Context* context, std::vector<at::Tensor> gradients) {
    TORCH_CHECK(!gradients[0].requires_grad(), "max_pool_2x2 has no second derivative; use max_pool2d");
    const auto shape = context->saved_data["shape"].toIntVector();
    const auto gradient = gradients[0].contiguous(layout), winners = context->get_saved_variables()[0];
    auto spread = at::empty(shape, gradient.options(), layout);
    if (shape[2] % 2 || shape[3] % 2) spread.zero_();
    cultivar_pool_backward(images(shape), gradient.const_data_ptr<float>(), winners.const_data_ptr<int32_t>(),
                           spread.data_ptr<float>());
    return {spread};
  }
};

// The same values and gradients as libtorch's.
at::Tensor max_pool(const at::Tensor& input, at::IntArrayRef kernel, at::IntArrayRef stride, at::IntArrayRef padding,
                    at::IntArrayRef dilation, bool ceil_mode) {
  const auto is = [](at::IntArrayRef sides, int64_t side) { return sides.equals({side}) || sides.equals({side, side}); };
  const bool is_2x2 = is(kernel, 2) && (stride.empty() || is(stride, 2)) && is(padding, 0) && is(dilation, 1) && !ceil_mode;
  // Ours runs on one thread, and libtorch's overtakes it with enough of them.
  const bool ours = is_2x2 && input.is_cpu() && input.layout() == at::kStrided && input.scalar_type() == at::kFloat &&
                    input.dim() == 4 && input.is_contiguous(Pool::layout) && input.size(1) > 0 && input.size(2) > 1 &&
                    input.size(3) > 1 && at::get_num_threads() <= 4;
  return ours ? Pool::apply(input) : at::max_pool2d(input, kernel, stride, padding, dilation, ceil_mode);
}

}  // namespace

// For TorchScript.
TORCH_LIBRARY(cultivar, library) { library.def("max_pool2d", &max_pool); }

extern "C" {

char* cultivar_max_pool_2x2(const at::Tensor* input, at::Tensor** out) {
  return guarded([&] { *out = new at::Tensor(max_pool(*input, {2}, {2}, {0}, {1}, false)); });
}

}  // extern "C"

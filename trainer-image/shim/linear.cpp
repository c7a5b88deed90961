// A linear layer on oneDNN's matrix products. libtorch uses MKL's, which leave the AVX-512 of AMD's processors unused.

#include <ATen/autocast_mode.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

#include "boundary.h"

namespace {

using Bias = std::optional<at::Tensor>;

// With fewer multiplications, or a shorter side, preparing a product takes longer than it saves.
constexpr int64_t FEWEST_PRODUCTS = 1 << 22, SHORTEST_SIDE = 32;

bool is_mkl_slow() {
#ifdef __x86_64__
  return __builtin_cpu_is("amd") && __builtin_cpu_supports("avx512f");
#else
  return false;
#endif
}

// `left` times the transpose of `right`.
at::Tensor product(const at::Tensor& left, const at::Tensor& right, const Bias& bias = {}) {
  static const auto linear = c10::Dispatcher::singleton().findSchemaOrThrow("mkldnn::_linear_pointwise", "");
  // The last three ask for no activation.
  torch::jit::Stack stack{left, right, bias, "none", c10::List<std::optional<at::Scalar>>(), ""};
  linear.callBoxed(stack);
  return stack.back().toTensor();
}

struct Linear : torch::autograd::Function<Linear> {
  using Context = torch::autograd::AutogradContext;

  static at::Tensor forward(Context* context, const at::Tensor& input, const at::Tensor& weight, const Bias& bias) {
    context->save_for_backward({input, weight});
    context->saved_data["has_bias"] = bias.has_value();
    return product(input, weight, bias);
  }

  static std::vector<at::Tensor> backward(Context* context, std::vector<at::Tensor> gradients) {
    TORCH_CHECK(!at::GradMode::is_enabled(), "this linear layer has no second derivative; use libtorch's");
    const auto saved = context->get_saved_variables();
    const auto gradient = gradients[0].contiguous();
    std::vector<at::Tensor> wanted(3);
    if (context->needs_input_grad(0)) wanted[0] = product(gradient, saved[1].t());
    if (context->needs_input_grad(1)) wanted[1] = product(gradient.t(), saved[0].t());
    if (context->saved_data["has_bias"].toBool()) wanted[2] = gradient.sum(0);
    return wanted;
  }
};

at::Tensor fast_linear(const at::Tensor& input, const at::Tensor& weight, const Bias& bias) {
  const auto is_plain = [](const at::Tensor& it, int64_t dimensions) {
    return it.is_cpu() && it.layout() == at::kStrided && it.scalar_type() == at::kFloat && it.dim() == dimensions &&
           it.is_contiguous();
  };
  const bool fits = is_plain(input, 2) && is_plain(weight, 2) && input.size(1) == weight.size(1) &&
                    (!bias || (is_plain(*bias, 1) && bias->size(0) == weight.size(0)));
  const bool pays = fits && is_mkl_slow() && input.size(0) * weight.numel() >= FEWEST_PRODUCTS &&
                    std::min({input.size(0), weight.size(0), weight.size(1)}) >= SHORTEST_SIDE;
  const bool ours = pays && !at::autocast::is_autocast_enabled(c10::kCPU);
  return ours ? Linear::apply(input, weight, bias) : at::linear(input, weight, bias);
}

}  // namespace

// For TorchScript.
TORCH_LIBRARY_FRAGMENT(cultivar, library) { library.def("linear", &fast_linear); }

extern "C" {

// `bias` may be null.
char* cultivar_linear(const at::Tensor* input, const at::Tensor* weight, const at::Tensor* bias, at::Tensor** out) {
  return guarded([&] { *out = new at::Tensor(fast_linear(*input, *weight, bias ? Bias(*bias) : std::nullopt)); });
}

}  // extern "C"

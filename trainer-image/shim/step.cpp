// A step's work on all the parameters at once.

#include "boundary.h"

extern "C" {

// The next backward pass then hands over its tensors, where it would add them to zeros.
void cultivar_drop_gradients(Tensors parameters) {
  for (size_t i = 0; i < parameters.count; i++) parameters.items[i]->mutable_grad().reset();
}

// On a GPU each of these lists is one kernel's work, however many tensors it has.
char* cultivar_sgd(Tensors parameters, Tensors gradients, Tensors buffers, double lr, double momentum,
                   double weight_decay) {
  return guarded([&] {
    auto weights = parameters.list(), velocities = buffers.list();
    at::_foreach_mul_(velocities, momentum);
    at::_foreach_add_(velocities, gradients.list());
    if (weight_decay > 0) at::_foreach_add_(velocities, weights, weight_decay);
    at::_foreach_add_(weights, velocities, -lr);
  });
}

// As `clip_grad_norm_`, and like it without waiting for a GPU.
char* cultivar_clip(Tensors gradients, double largest_norm) {
  return guarded([&] {
    auto list = gradients.list();
    const auto norm = at::linalg_vector_norm(at::stack(at::_foreach_norm(list, 2)), 2);
    at::_foreach_mul_(list, (largest_norm / (norm + 1e-6)).clamp_max(1.0));
  });
}

// With PyTorch's default epsilon.
char* cultivar_adamw(Tensors parameters, Tensors gradients, Tensors exp_avgs, Tensors exp_avg_sqs, Tensors steps,
                     double lr, double beta1, double beta2, double weight_decay) {
  return guarded([&] {
    // The kernel walks all four as flat arrays of the parameter's length and type.
    for (const Tensors& tensors : {parameters, gradients, exp_avgs, exp_avg_sqs}) {
      TORCH_CHECK(tensors.count == parameters.count, "AdamW needs state for each parameter");
      for (size_t i = 0; i < tensors.count; i++) {
        const at::Tensor &tensor = *tensors.items[i], &parameter = *parameters.items[i];
        TORCH_CHECK(tensor.is_contiguous() && tensor.sizes() == parameter.sizes() &&
                        tensor.scalar_type() == parameter.scalar_type(),
                    "AdamW needs dense, contiguous parameters and gradients");
      }
    }
    auto counts = steps.list();
    at::_foreach_add_(counts, 1);
    at::_fused_adamw_(parameters.list(), gradients.list(), exp_avgs.list(), exp_avg_sqs.list(), {}, counts, lr, beta1,
                      beta2, weight_decay, 1e-8, /*amsgrad=*/false, /*maximize=*/false);
  });
}

}  // extern "C"

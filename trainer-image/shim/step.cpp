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

// With PyTorch's default betas and epsilon.
char* cultivar_adamw(Tensors parameters, Tensors gradients, Tensors exp_avgs, Tensors exp_avg_sqs, Tensors steps,
                     double lr, double weight_decay) {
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
    at::_fused_adamw_(parameters.list(), gradients.list(), exp_avgs.list(), exp_avg_sqs.list(), {}, counts, lr, 0.9,
                      0.999, weight_decay, 1e-8, /*amsgrad=*/false, /*maximize=*/false);
  });
}

}  // extern "C"

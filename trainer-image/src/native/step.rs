//! A step's work on all the parameters at once.

use tch::Tensor;

use super::{Message, Tensors, checked, handles};
use crate::{Rates, Result};

unsafe extern "C" {
    fn cultivar_drop_gradients(parameters: Tensors);
    fn cultivar_sgd(
        parameters: Tensors,
        gradients: Tensors,
        buffers: Tensors,
        lr: f64,
        momentum: f64,
        weight_decay: f64,
    ) -> Message;
    fn cultivar_adamw(
        parameters: Tensors,
        gradients: Tensors,
        exp_avgs: Tensors,
        exp_avg_sqs: Tensors,
        steps: Tensors,
        lr: f64,
        beta1: f64,
        beta2: f64,
        weight_decay: f64,
    ) -> Message;
    fn cultivar_clip(gradients: Tensors, largest_norm: f64) -> Message;
}

pub fn clip(gradients: &[Tensor], largest_norm: f64) -> Result<()> {
    // SAFETY: the handles are live.
    unsafe { checked("clipping", cultivar_clip(Tensors::of(&handles(gradients)), largest_norm)) }
}

pub fn drop_gradients<'a>(parameters: impl IntoIterator<Item = &'a Tensor>) {
    let parameters = handles(parameters.into_iter().filter(|parameter| parameter.defined()));
    // SAFETY: the handles are live, and of defined tensors.
    unsafe { cultivar_drop_gradients(Tensors::of(&parameters)) }
}

/// Each row is a parameter, its gradient and its momentum buffer.
pub fn sgd(rows: &[[&Tensor; 3]], Rates { lr, momentum, weight_decay }: Rates) -> Result<()> {
    let columns = [0, 1, 2].map(|column| handles(rows.iter().map(|row| row[column])));
    let [parameters, gradients, buffers] = columns.each_ref().map(|column| Tensors::of(column));
    // SAFETY: the handles are live.
    unsafe { checked("SGD", cultivar_sgd(parameters, gradients, buffers, lr, momentum, weight_decay)) }
}

/// Each row is a parameter, its gradient, `exp_avg`, `exp_avg_sq` and `step`.
pub fn adamw(rows: &[[&Tensor; 5]], Rates { lr, weight_decay, .. }: Rates, [beta1, beta2]: [f64; 2]) -> Result<()> {
    let columns = [0, 1, 2, 3, 4].map(|column| handles(rows.iter().map(|row| row[column])));
    let [parameters, gradients, exp_avgs, exp_avg_sqs, steps] = columns.each_ref().map(|column| Tensors::of(column));
    // SAFETY: the handles are live, and the shim checks that the tensors agree.
    unsafe {
        checked(
            "AdamW",
            cultivar_adamw(parameters, gradients, exp_avgs, exp_avg_sqs, steps, lr, beta1, beta2, weight_decay),
        )
    }
}

//! A faster linear layer for AMD's processors.

use std::ptr;

use tch::{Tensor, nn};
use torch_sys::C_tensor;

use super::{Message, checked};

unsafe extern "C" {
    fn cultivar_linear(
        input: *const C_tensor,
        weight: *const C_tensor,
        bias: *const C_tensor,
        out: *mut *mut C_tensor,
    ) -> Message;
}

/// `input.apply(layer)`, with the same values and gradients but for rounding. Like that, it panics on an unfit shape.
///
/// On an AMD processor with AVX-512, a large layer of floats is twice as fast, and has no second derivative.
pub fn linear(input: &Tensor, layer: &nn::Linear) -> Tensor {
    let (bias, mut output) = (layer.bs.as_ref().map_or(ptr::null(), Tensor::as_ptr), ptr::null_mut());
    // SAFETY: the handles are live, the shim takes a null bias, and on success it returns a new one that is ours.
    unsafe {
        if let Err(error) =
            checked("a linear layer", cultivar_linear(input.as_ptr(), layer.ws.as_ptr(), bias, &raw mut output))
        {
            panic!("{error}");
        }
        Tensor::from_ptr(output)
    }
}

//! A faster pooling for CPUs.

use std::ptr;

use tch::Tensor;
use torch_sys::C_tensor;

use super::{Message, checked};

unsafe extern "C" {
    fn cultivar_max_pool_2x2(input: *const C_tensor, out: *mut *mut C_tensor) -> Message;
}

/// `max_pool2d_default(2)`, with the same values and gradients. Like that, it panics on an unfit shape.
///
/// On a CPU it is several times as fast, for floats whose channel is last in memory. It has no second derivative.
pub fn max_pool_2x2(images: &Tensor) -> Tensor {
    let mut pooled = ptr::null_mut();
    // SAFETY: the handle is live, and on success the shim returns a new one that is ours.
    unsafe {
        if let Err(error) = checked("pooling", cultivar_max_pool_2x2(images.as_ptr(), &raw mut pooled)) {
            panic!("{error}");
        }
        Tensor::from_ptr(pooled)
    }
}

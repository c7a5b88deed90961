//! Safe calls into `shim/`.
#![expect(unsafe_code, reason = "the one place that calls C++")]

mod c10d;
mod device;
mod linear;
mod pool;
mod script;
mod step;

use std::ffi::{CStr, c_char};

use nix::libc;
use tch::Tensor;
use torch_sys::C_tensor;

pub use self::{
    c10d::{ProcessGroup, Reducer},
    device::{Autocast, describe_gpu, load_cuda, use_gpu},
    linear::linear,
    pool::max_pool_2x2,
    script::Module,
    step::{adamw, clip, drop_gradients, sgd},
};
use crate::{Error, Result};

/// Null, or a failure's text.
type Message = *mut c_char;

/// A list that is lent for one call.
#[repr(C)]
struct Tensors {
    items: *const *const C_tensor,
    count: usize,
}

impl Tensors {
    fn of(handles: &[*const C_tensor]) -> Self {
        Self { items: handles.as_ptr(), count: handles.len() }
    }
}

fn handles<'a>(tensors: impl IntoIterator<Item = &'a Tensor>) -> Vec<*const C_tensor> {
    tensors.into_iter().map(Tensor::as_ptr).collect()
}

unsafe extern "C" {
    fn cultivar_free_message(message: Message);
    safe fn cultivar_flush_denormals();
}

/// # Safety
/// `message` must come straight from the shim.
unsafe fn checked(operation: &'static str, message: Message) -> Result<()> {
    if message.is_null() {
        return Ok(());
    }
    // SAFETY: the shim returns a C string that is ours to free.
    let cause = unsafe {
        let cause = CStr::from_ptr(message).to_string_lossy().into_owned();
        cultivar_free_message(message);
        cause
    };
    Err(Error::Native { operation, cause })
}

/// Applies to this thread, and to those it starts from now on.
pub fn flush_denormals() {
    cultivar_flush_denormals();
}

/// Has glibc keep freed blocks of up to 32 MiB for the next step, which wants the same ones again.
///
/// By default it hands them back to the kernel, and every page of a step's activations is a fault.
pub fn keep_freed_memory() {
    // SAFETY: `mallopt` has no preconditions.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, i32::MAX);
    }
}

/// Hands back what [`keep_freed_memory`] has kept.
pub fn release_freed_memory() {
    // SAFETY: `malloc_trim` has no preconditions.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Ends the process without running libtorch's destructors.
pub fn exit_now(code: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(code) }
}

//! CUDA and autocast.

use std::{ffi::c_int, marker::PhantomData};

use tch::Device;

use super::{Message, checked};
use crate::Result;

#[repr(C)]
#[derive(Debug, Default)]
pub struct Gpu {
    pub pci_address: [c_int; 3],
    pub has_bfloat16: bool,
}

unsafe extern "C" {
    fn cultivar_load_cuda(found: *mut bool) -> Message;
    fn cultivar_describe_gpu(index: c_int, out: *mut Gpu) -> Message;
    fn cultivar_use_gpu(index: c_int) -> Message;
    safe fn cultivar_autocast(gpu: bool, on: bool) -> bool;
}

/// Returns whether CUDA's libraries are installed. The first call must come before any other use of libtorch.
pub fn load_cuda() -> Result<bool> {
    let mut found = false;
    // SAFETY: `found` outlives the call.
    unsafe { checked("loading CUDA", cultivar_load_cuda(&raw mut found)) }?;
    Ok(found)
}

pub fn describe_gpu(index: usize) -> Result<Gpu> {
    let mut gpu = Gpu::default();
    // SAFETY: `gpu` outlives the call, and libtorch checks the index.
    unsafe { checked("asking about the GPU", cultivar_describe_gpu(small(index), &raw mut gpu)) }?;
    Ok(gpu)
}

pub fn use_gpu(index: usize) -> Result<()> {
    // SAFETY: libtorch checks the index.
    unsafe { checked("selecting the GPU", cultivar_use_gpu(small(index))) }
}

pub(super) fn small(index: usize) -> c_int {
    i8::try_from(index).expect("libtorch counts up to 127 devices").into()
}

/// Autocast to bfloat16, on this thread, for as long as it lives.
pub struct Autocast {
    gpu: bool,
    before: bool,
    this_thread: PhantomData<*const ()>,
}

impl Autocast {
    pub fn on(device: Device) -> Self {
        let gpu = device.is_cuda();
        Self { gpu, before: cultivar_autocast(gpu, true), this_thread: PhantomData }
    }
}

impl Drop for Autocast {
    fn drop(&mut self) {
        cultivar_autocast(self.gpu, self.before);
    }
}

//! Safe calls into `shim/shim.cpp`.
#![expect(unsafe_code, reason = "the one place that calls C++")]

use std::{
    ffi::{CStr, CString, c_char, c_int, c_void},
    io, ptr, slice,
    time::Duration,
};

use tch::Tensor;
use torch_sys::C_tensor;

use crate::{Error, Result, rendezvous::Rendezvous};

/// Null, or a failure's text.
type Message = *mut c_char;
type Handle = *mut c_void;

#[repr(C)]
struct Exchange {
    context: *mut c_void,
    set: unsafe extern "C" fn(*mut c_void, *const c_char, *const u8, usize) -> bool,
    get: unsafe extern "C" fn(*mut c_void, *const c_char, *mut *const u8, *mut usize) -> bool,
}

unsafe extern "C" {
    fn cultivar_free_message(message: Message);
    safe fn cultivar_flush_denormals();
    fn cultivar_gloo_group(
        exchange: Exchange,
        rank: c_int,
        size: c_int,
        interface: *const c_char,
        timeout_ms: i64,
        out: *mut Handle,
    ) -> Message;
    fn cultivar_sum(group: Handle, tensor: *const C_tensor) -> Message;
    fn cultivar_broadcast(group: Handle, tensor: *const C_tensor) -> Message;
    fn cultivar_reducer(group: Handle, parameters: *const *const C_tensor, count: usize, out: *mut Handle) -> Message;
    fn cultivar_free_reducer(reducer: Handle) -> Message;
    fn cultivar_reduced_backward(reducer: Handle, loss: *const C_tensor, complete: *mut bool) -> Message;
    fn cultivar_fused_adamw(
        parameter: *const C_tensor,
        gradient: *const C_tensor,
        exp_avg: *const C_tensor,
        exp_avg_sq: *const C_tensor,
        step: *const C_tensor,
        lr: f64,
        beta1: f64,
        beta2: f64,
        weight_decay: f64,
        eps: f64,
    ) -> Message;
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

/// Ends the process without running libtorch's destructors.
pub fn exit_now(code: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { nix::libc::_exit(code) }
}

/// A c10d process group. It is never freed, because its destructor waits for peers that may be dead.
#[derive(Debug)]
pub struct ProcessGroup(Handle);

/// What the callbacks of an [`Exchange`] work on.
struct Lent<'a> {
    rendezvous: &'a mut Rendezvous,
    fetched: Vec<u8>,
    failure: Option<io::Error>,
}

unsafe extern "C" fn set(context: *mut c_void, key: *const c_char, value: *const u8, length: usize) -> bool {
    // SAFETY: `context` is the `Lent` of the running `ProcessGroup::gloo`, and the shim lends a C string and `length`
    // bytes. An empty vector's pointer may be null.
    let (lent, key, value) = unsafe {
        let value = if length == 0 { &[] } else { slice::from_raw_parts(value, length) };
        (&mut *context.cast::<Lent>(), CStr::from_ptr(key), value)
    };
    lent.failure = lent.rendezvous.set(&key.to_string_lossy(), value).err();
    lent.failure.is_none()
}

unsafe extern "C" fn get(context: *mut c_void, key: *const c_char, value: *mut *const u8, length: *mut usize) -> bool {
    // SAFETY: as in `set`; `value` and `length` are the shim's locals.
    let (lent, key, value, length) =
        unsafe { (&mut *context.cast::<Lent>(), CStr::from_ptr(key), &mut *value, &mut *length) };
    lent.failure = lent.rendezvous.get(&key.to_string_lossy()).map(|fetched| lent.fetched = fetched).err();
    (*value, *length) = (lent.fetched.as_ptr(), lent.fetched.len());
    lent.failure.is_none()
}

impl ProcessGroup {
    pub fn gloo(
        rendezvous: &mut Rendezvous,
        rank: usize,
        size: usize,
        interface: Option<&str>,
        timeout: Duration,
    ) -> Result<Self> {
        const OPERATION: &str = "connecting the ranks";
        let invalid = |cause: &dyn std::error::Error| Error::Native { operation: OPERATION, cause: cause.to_string() };
        let rank = c_int::try_from(rank).map_err(|cause| invalid(&cause))?;
        let size = c_int::try_from(size).map_err(|cause| invalid(&cause))?;
        let timeout_ms = i64::try_from(timeout.as_millis()).map_err(|cause| invalid(&cause))?;
        let interface = interface.map(CString::new).transpose().map_err(|cause| invalid(&cause))?;
        let interface = interface.as_deref().map_or(ptr::null(), CStr::as_ptr);

        let mut lent = Lent { rendezvous, fetched: Vec::new(), failure: None };
        let exchange = Exchange { context: (&raw mut lent).cast(), set, get };
        let mut group = ptr::null_mut();
        // SAFETY: the shim uses `exchange` and `interface` only on this thread and only during the call.
        let outcome = unsafe {
            checked(OPERATION, cultivar_gloo_group(exchange, rank, size, interface, timeout_ms, &raw mut group))
        };
        match (outcome, lent.failure) {
            (Ok(()), _) => Ok(Self(group)),
            (Err(_), Some(cause)) => Err(invalid(&cause)),
            (Err(error), None) => Err(error),
        }
    }

    pub fn sum(&self, tensor: &mut Tensor) -> Result<()> {
        // SAFETY: both handles are live, and the shim checks the layout.
        unsafe { checked("all-reduce", cultivar_sum(self.0, tensor.as_ptr())) }
    }

    pub fn broadcast(&self, tensor: &mut Tensor) -> Result<()> {
        // SAFETY: as in `sum`.
        unsafe { checked("broadcast", cultivar_broadcast(self.0, tensor.as_ptr())) }
    }
}

/// c10d's Reducer, which averages gradients in buckets while the backward pass runs.
#[derive(Debug)]
pub struct Reducer(Handle);

impl Reducer {
    /// `parameters` come in the order in which their gradients are expected.
    pub fn new<'a>(group: &ProcessGroup, parameters: impl Iterator<Item = &'a Tensor>) -> Result<Self> {
        let parameters: Vec<_> = parameters.map(Tensor::as_ptr).collect();
        let mut reducer = ptr::null_mut();
        // SAFETY: the handles are live during the call, and the Reducer takes references of its own.
        unsafe {
            let message = cultivar_reducer(group.0, parameters.as_ptr(), parameters.len(), &raw mut reducer);
            checked("comparing the ranks' models", message)?;
        }
        Ok(Self(reducer))
    }

    pub fn backward(&mut self, loss: &Tensor) -> Result<()> {
        let mut complete = false;
        // SAFETY: both handles are live.
        unsafe { checked("averaging gradients", cultivar_reduced_backward(self.0, loss.as_ptr(), &raw mut complete)) }?;
        if complete { Ok(()) } else { Err(Error::UnusedParameter) }
    }
}

impl Drop for Reducer {
    fn drop(&mut self) {
        // SAFETY: we own the handle. Freeing it only removes hooks, and waits for nobody.
        let _ = unsafe { checked("freeing the Reducer", cultivar_free_reducer(self.0)) };
    }
}

/// One AdamW update with PyTorch's default betas and epsilon. `step` already counts this one.
pub fn fused_adamw(
    parameter: &mut Tensor,
    gradient: &Tensor,
    [exp_avg, exp_avg_sq, step]: [&mut Tensor; 3],
    lr: f64,
    weight_decay: f64,
) -> Result<()> {
    // SAFETY: the handles are live, and the shim checks that the tensors agree.
    unsafe {
        let message = cultivar_fused_adamw(
            parameter.as_ptr(),
            gradient.as_ptr(),
            exp_avg.as_ptr(),
            exp_avg_sq.as_ptr(),
            step.as_ptr(),
            lr,
            0.9,
            0.999,
            weight_decay,
            1e-8,
        );
        checked("AdamW", message)
    }
}

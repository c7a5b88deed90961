//! Process groups and the Reducer.

use std::{
    ffi::{CStr, CString, c_char, c_int, c_void},
    io, ptr, slice,
    time::Duration,
};

use tch::{Device, Tensor};
use torch_sys::C_tensor;

use super::{Message, Tensors, checked, handles};
use crate::{Backend, Error, Membership, Result, rendezvous::Rendezvous};

type Handle = *mut c_void;

#[repr(C)]
struct Exchange {
    context: *mut c_void,
    set: unsafe extern "C" fn(*mut c_void, *const c_char, *const u8, usize) -> bool,
    get: unsafe extern "C" fn(*mut c_void, *const c_char, *mut *const u8, *mut usize) -> bool,
}

#[repr(C)]
struct Member {
    rank: c_int,
    size: c_int,
    gpu: c_int,
    nccl: bool,
    interface: *const c_char,
    timeout_ms: i64,
}

unsafe extern "C" {
    fn cultivar_group(exchange: Exchange, member: Member, out: *mut Handle) -> Message;
    fn cultivar_free_group(group: Handle) -> Message;
    fn cultivar_sum(group: Handle, tensor: *const C_tensor) -> Message;
    fn cultivar_broadcast(group: Handle, tensor: *const C_tensor) -> Message;
    fn cultivar_reducer(group: Handle, parameters: Tensors, out: *mut Handle) -> Message;
    fn cultivar_free_reducer(reducer: Handle) -> Message;
    fn cultivar_reduced_backward(
        reducer: Handle,
        loss: *const C_tensor,
        courier: *const C_tensor,
        news: *const C_tensor,
        complete: *mut bool,
    ) -> Message;
}

/// A c10d process group. A drop doesn't free it, because its destructor waits for any collective with a dead peer.
#[derive(Debug)]
pub struct ProcessGroup(Handle);

/// What the callbacks of an [`Exchange`] work on.
struct Lent<'a> {
    rendezvous: &'a mut Rendezvous,
    fetched: Vec<u8>,
    failure: Option<io::Error>,
}

unsafe extern "C" fn set(context: *mut c_void, key: *const c_char, value: *const u8, length: usize) -> bool {
    // SAFETY: `context` is the `Lent` of the running `ProcessGroup::connect`, and the shim lends a C string and `length`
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
    pub fn connect(
        rendezvous: &mut Rendezvous,
        membership: &Membership,
        device: Device,
        backend: Backend,
        timeout: Duration,
    ) -> Result<Self> {
        const OPERATION: &str = "connecting the ranks";
        let invalid = |cause: &dyn std::error::Error| Error::Native { operation: OPERATION, cause: cause.to_string() };
        let int = |number| c_int::try_from(number).map_err(|cause| invalid(&cause));
        let interface =
            membership.interface.as_deref().map(CString::new).transpose().map_err(|cause| invalid(&cause))?;
        let member = Member {
            rank: int(membership.rank)?,
            size: int(membership.world_size)?,
            gpu: if let Device::Cuda(index) = device { int(index)? } else { -1 },
            nccl: backend == Backend::Nccl,
            interface: interface.as_deref().map_or(ptr::null(), CStr::as_ptr),
            timeout_ms: i64::try_from(timeout.as_millis()).map_err(|cause| invalid(&cause))?,
        };

        let mut lent = Lent { rendezvous, fetched: Vec::new(), failure: None };
        let exchange = Exchange { context: (&raw mut lent).cast(), set, get };
        let mut group = ptr::null_mut();
        // SAFETY: the shim uses `exchange` and `interface` only on this thread and only during the call.
        let outcome = unsafe { checked(OPERATION, cultivar_group(exchange, member, &raw mut group)) };
        match (outcome, lent.failure) {
            (Ok(()), _) => Ok(Self(group)),
            (Err(_), Some(cause)) => Err(invalid(&cause)),
            (Err(error), None) => Err(error),
        }
    }

    pub fn free(self) -> Result<()> {
        // SAFETY: we own the handle, and a Reducer has references of its own.
        unsafe { checked("closing the group", cultivar_free_group(self.0)) }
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
        let parameters = handles(parameters);
        let mut reducer = ptr::null_mut();
        // SAFETY: the handles are live during the call, and the Reducer takes references of its own.
        unsafe {
            let message = cultivar_reducer(group.0, Tensors::of(&parameters), &raw mut reducer);
            checked("comparing the ranks' models", message)?;
        }
        Ok(Self(reducer))
    }

    /// `news` becomes the gradient of the parameter `courier`.
    pub fn backward(&mut self, loss: &Tensor, courier: &Tensor, news: &Tensor) -> Result<()> {
        let mut complete = false;
        let [loss, courier, news] = [loss, courier, news].map(Tensor::as_ptr);
        // SAFETY: the handles are live.
        unsafe {
            checked("averaging gradients", cultivar_reduced_backward(self.0, loss, courier, news, &raw mut complete))?;
        }
        if complete { Ok(()) } else { Err(Error::UnusedParameter) }
    }
}

impl Drop for Reducer {
    fn drop(&mut self) {
        // SAFETY: we own the handle. Freeing it only removes hooks, and waits for nobody.
        let _ = unsafe { checked("freeing the Reducer", cultivar_free_reducer(self.0)) };
    }
}

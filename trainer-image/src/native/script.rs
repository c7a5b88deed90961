//! TorchScript modules.

use std::{
    ffi::{CStr, CString, c_char, c_int, c_void},
    os::unix::ffi::OsStrExt,
    path::Path,
    ptr,
};

use tch::{Device, Tensor};
use torch_sys::C_tensor;

use super::{Message, checked, device::small};
use crate::{Error, Result};

type State = Vec<(String, Tensor)>;
type Take = unsafe extern "C" fn(*mut c_void, *const c_char, *mut C_tensor);

unsafe extern "C" {
    fn cultivar_load_script(path: *const c_char, gpu: c_int, out: *mut *mut c_void) -> Message;
    fn cultivar_free_script(module: *mut c_void);
    fn cultivar_script_state(module: *mut c_void, context: *mut c_void, take: Take) -> Message;
    fn cultivar_script_forward(
        module: *mut c_void,
        input: *const C_tensor,
        training: bool,
        out: *mut *mut C_tensor,
    ) -> Message;
}

#[derive(Debug)]
pub struct Module(*mut c_void);

impl Module {
    pub fn load(path: &Path, device: Device) -> Result<Self> {
        let name = CString::new(path.as_os_str().as_bytes()).map_err(|nul| Error::file("read", path)(nul.into()))?;
        let gpu = if let Device::Cuda(index) = device { small(index) } else { -1 };
        let mut module = ptr::null_mut();
        // SAFETY: both pointers outlive the call.
        unsafe { checked("loading TorchScript", cultivar_load_script(name.as_ptr(), gpu, &raw mut module)) }?;
        Ok(Self(module))
    }

    /// The parameters and buffers themselves, not copies.
    pub fn state(&self) -> Result<State> {
        unsafe extern "C" fn take(context: *mut c_void, name: *const c_char, tensor: *mut C_tensor) {
            // SAFETY: the context is the list below, the name is lent, and the handle is ours.
            unsafe {
                let name = CStr::from_ptr(name).to_string_lossy().into_owned();
                (*context.cast::<State>()).push((name, Tensor::from_ptr(tensor)));
            }
        }
        let mut state = State::new();
        // SAFETY: the module is live, and the list outlives the call.
        unsafe { checked("reading TorchScript", cultivar_script_state(self.0, (&raw mut state).cast(), take)) }?;
        Ok(state)
    }

    pub fn forward(&self, input: &Tensor, training: bool) -> Result<Tensor> {
        let mut output = ptr::null_mut();
        // SAFETY: the handles are live, and on success the shim returns a new one that is ours.
        unsafe {
            checked("the model", cultivar_script_forward(self.0, input.as_ptr(), training, &raw mut output))?;
            Ok(Tensor::from_ptr(output))
        }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the module is ours, and is not used again.
        unsafe { cultivar_free_script(self.0) }
    }
}

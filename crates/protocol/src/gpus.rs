//! How a process is told which NVIDIA GPUs are its own.

pub const VISIBLE_VAR: &str = "CUDA_VISIBLE_DEVICES";

/// The GPUs in a value of [`VISIBLE_VAR`], or in lines that have one each.
pub fn listed(list: &str) -> Vec<String> {
    // CUDA stops at the first that is no device, such as -1.
    let names = list.split([',', '\n']).map(str::trim);
    let is_device = |name: &&str| name.parse::<u32>().is_ok() || name.starts_with("GPU-") || name.starts_with("MIG-");
    names.take_while(is_device).map(str::to_owned).collect()
}

//! Finds what the init container's `install` has put into the pod: the agent, and the certificates for reaching S3.

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::Context;

pub const ROOTS_FILE: &str = "ca-certificates.crt";

/// The folder of the running agent.
pub fn bin_dir() -> anyhow::Result<PathBuf> {
    // As it was called, since for a local run that is a link to the plugin.
    let called = env::args_os().next().map(PathBuf::from).filter(|path| path.is_absolute());
    Ok(called.map_or_else(own_path, Ok)?.parent().context("the agent's binary is in no folder")?.to_owned())
}

/// The certificates that were installed into `bin_dir`, if any.
pub fn roots(bin_dir: &Path) -> Option<PathBuf> {
    Some(bin_dir.join(ROOTS_FILE)).filter(|path| path.exists())
}

pub fn own_path() -> anyhow::Result<PathBuf> {
    env::current_exe().context("cannot find the agent's own binary")
}

//! The init container's job: put the agent where the user's container can run it.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use anyhow::Context;
use cultivar_protocol::pod::AGENT_FILE;

use crate::links::installed::{ROOTS_FILE, own_path};

const IMAGE_ROOTS: &str = "/etc/ssl/certs/ca-certificates.crt";

pub fn install(dir: &Path) -> anyhow::Result<()> {
    fs::create_dir_all(dir)
        .and_then(|()| fs::set_permissions(dir, Permissions::from_mode(0o755)))
        .with_context(|| format!("cannot create {}", dir.display()))?;
    place(&own_path()?, &dir.join(AGENT_FILE), 0o755)?;
    // The user's image may have no certificates at all.
    if Path::new(IMAGE_ROOTS).exists() {
        place(Path::new(IMAGE_ROOTS), &dir.join(ROOTS_FILE), 0o644)?;
    }
    Ok(())
}

/// Readable by all, because the user's container may run as another user. Renamed into place, because an init
/// container may run again while the first copy is in use.
fn place(from: &Path, to: &Path, mode: u32) -> anyhow::Result<()> {
    let partial = to.with_extension("partial");
    fs::copy(from, &partial)
        .and_then(|_| fs::set_permissions(&partial, Permissions::from_mode(mode)))
        .and_then(|()| fs::rename(&partial, to))
        .with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))
}

//! Rewrites `deploy/crds` from the Rust types.

use std::{fs, io, path::Path};

fn main() -> io::Result<()> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../deploy/crds");
    fs::create_dir_all(&folder)?;
    for (name, yaml) in cultivar_api::crd::files() {
        fs::write(folder.join(name), yaml)?;
    }
    Ok(())
}

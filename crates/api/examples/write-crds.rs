//! Rewrites `deploy/crds` and `docs/api.md` from the Rust types.

use std::{fs, io, path::Path};

fn main() -> io::Result<()> {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let folder = repository.join("deploy/crds");
    fs::create_dir_all(&folder)?;
    for (name, yaml) in cultivar_api::crd::files() {
        fs::write(folder.join(name), yaml)?;
    }
    fs::write(repository.join("docs/api.md"), cultivar_api::crd::reference())
}

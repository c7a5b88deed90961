//! Rewrites `deploy/crds`, the chart's copy of it and `docs/api.md` from the Rust types.

use std::{fs, io, path::Path};

fn main() -> io::Result<()> {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    // The chart has a copy, because Flux drops symbolic links from a Git source.
    for folder in ["deploy/crds", "charts/cultivar/definitions"].map(|folder| repository.join(folder)) {
        fs::create_dir_all(&folder)?;
        for (name, yaml) in cultivar_api::crd::files() {
            fs::write(folder.join(name), yaml)?;
        }
    }
    fs::write(repository.join("docs/api.md"), cultivar_api::crd::reference())
}

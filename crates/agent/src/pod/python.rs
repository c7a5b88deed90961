//! Brings the training side of the Python package along, for an image that doesn't have it.

use std::{fs, io, path::Path};

macro_rules! sources {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../../../python/src/cultivar/", $name)))),*]
    };
}

const FILES: [(&str, &str); 16] = sources![
    "__init__.py",
    "_collective.py",
    "_connection.py",
    "_environment.py",
    "_errors.py",
    "_metrics.py",
    "_optimizers.py",
    "_output.py",
    "_params.py",
    "_process.py",
    "_reporter.py",
    "_trial.py",
    "_weights.py",
    "lightning.py",
    "transformers.py",
    "xgboost.py"
];

/// `PYTHONPATH` comes before installed packages, so what lies on it only steps aside and imports again.
const STAND_IN: &str = r#"import importlib, os, sys
here = os.path.dirname(__file__)
sys.path[:] = [path for path in sys.path if path != here] + [os.path.join(here, "last")]
del sys.modules["cultivar"]
importlib.import_module("cultivar")
"#;

/// `folder` is for `PYTHONPATH`.
pub fn install(folder: &Path) -> io::Result<()> {
    let package = folder.join("last/cultivar");
    fs::create_dir_all(&package)?;
    fs::write(folder.join("cultivar.py"), STAND_IN)?;
    FILES.iter().try_for_each(|(name, source)| fs::write(package.join(name), source))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_module_but_the_clients_is_brought() {
        let package = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../python/src/cultivar")).unwrap();
        let paths = package.map(|entry| entry.unwrap().path()).filter(|path| path.extension() == Some("py".as_ref()));
        let mut names: Vec<_> = paths.map(|path| path.file_name().unwrap().to_string_lossy().into_owned()).collect();
        names.sort();
        assert_eq!(names, FILES.map(|(name, _)| name));
    }
}

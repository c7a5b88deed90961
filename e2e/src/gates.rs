//! How a test and its shell trainers talk: through files in a folder of the host, which pods mount at `/gates`.
//!
//! The trainers' side is `prelude.sh`.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

pub struct Gates {
    folder: PathBuf,
}

impl Gates {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Lets every `gate NAME` pass, now and later.
    pub fn open(&self, name: &str) {
        self.write(&format!("{name}.open"), "");
    }

    /// Whether a trainer has come to `gate NAME`.
    pub fn reached(&self, name: &str) -> bool {
        self.folder.join(format!("{name}.reached")).exists()
    }

    /// The lines that trainers have written with `note NAME`.
    pub fn notes(&self, name: &str) -> Vec<String> {
        match fs::read_to_string(self.folder.join(format!("{name}.notes"))) {
            Ok(notes) => notes.lines().map(str::to_owned).collect(),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            Err(error) => panic!("cannot read the notes {name}: {error}"),
        }
    }

    /// Returns the file's path in the pods.
    pub fn write(&self, file: &str, content: &str) -> String {
        fs::write(self.folder.join(file), content).expect("the gates' folder is writable");
        format!("/gates/{file}")
    }
}

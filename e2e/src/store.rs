//! A sandbox's claim or bucket, seen from outside the product.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::PathBuf,
};

use serde_json::Value;
use walkdir::WalkDir;

use crate::{
    bucket,
    command::{run, text, try_run},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    Pvc,
    S3,
}

/// Paths are relative to the claim or bucket, like those in a status.
pub enum Store {
    Volume(PathBuf),
    Bucket(String),
}

impl Store {
    /// Every file under `folder`, relative to it and sorted.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let mut files: Vec<String> = match self {
            Self::Volume(root) => {
                let folder = root.join(folder);
                // An entry that fails was deleted during the walk.
                let entries = WalkDir::new(&folder).into_iter().flatten().filter(|entry| !entry.file_type().is_dir());
                entries.filter_map(|entry| Some(entry.path().strip_prefix(&folder).ok()?.to_str()?.into())).collect()
            }
            Self::Bucket(name) => bucket::list(name, folder),
        };
        files.sort();
        files
    }

    /// `None` if there is no such file.
    pub fn try_read(&self, path: &str) -> Option<Vec<u8>> {
        match self {
            Self::Volume(root) => fs::read(root.join(path)).ok(),
            Self::Bucket(name) => bucket::get(name, path),
        }
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        let Some(content) = self.try_read(path) else { panic!("the store has no {path}, only {:#?}", self.list("")) };
        text(&content)
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.read(path)).unwrap_or_else(|error| panic!("{path} is not JSON: {error}"))
    }

    /// Every file under `folder`, with its bytes.
    pub fn contents(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let read = |file: String| self.try_read(&format!("{folder}/{file}")).map(|content| (file, content));
        self.list(folder).into_iter().filter_map(read).collect()
    }

    /// `before` is the folder's earlier [`Self::contents`].
    #[track_caller]
    pub fn assert_unchanged(&self, folder: &str, before: &BTreeMap<String, Vec<u8>>) {
        let after = self.contents(folder);
        let changed: BTreeSet<_> =
            before.keys().chain(after.keys()).filter(|file| before.get(*file) != after.get(*file)).collect();
        assert!(changed.is_empty(), "these files in {folder} were added, changed or deleted: {changed:#?}");
    }

    pub fn write(&self, path: &str, content: &[u8]) {
        match self {
            Self::Volume(root) => {
                let path = root.join(path);
                fs::create_dir_all(path.parent().expect("a path under the root")).expect("a writable volume");
                fs::write(path, content).expect("a writable volume");
            }
            Self::Bucket(bucket) => {
                try_run("rclone", &["rcat", &remote(bucket, path)], content).expect("a writable bucket");
            }
        }
    }

    /// Deletes a file, or a folder with all that is in it.
    pub fn delete(&self, path: &str) {
        match self {
            Self::Volume(root) => {
                let path = root.join(path);
                if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }.expect("a path to delete");
            }
            Self::Bucket(bucket) => {
                run("rclone", &["delete", &remote(bucket, path)]);
            }
        }
    }
}

/// `./dev exec` defines this remote.
pub(crate) fn remote(bucket: &str, path: &str) -> String {
    format!("minio:{bucket}/{path}")
}

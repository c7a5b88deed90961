//! A store and a scratch folder for each test.

pub mod child;
pub mod faulty;
pub mod minio;
pub mod proxy;

use std::{
    collections::BTreeMap,
    env, fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use cultivar_protocol::{CheckpointId, Metrics, Params, RestoreMode, Run, pod::StoreLocation};
use cultivar_storage::{
    Error, Result, Store,
    checkpoint::{self, Manifest},
};
use rand::{Rng, SeedableRng, rngs::SmallRng};
use tempfile::TempDir;
use walkdir::WalkDir;

use self::minio::Bucket;

pub const TRIAL: &str = "team/tour/tour-0";
/// Enough for three parts, the last a short one.
pub const MULTIPART_BYTES: usize = (33 << 20) + 17;

/// Files by path, with their text.
pub type Tree<'a> = &'a [(&'a str, &'a str)];

pub struct Rig {
    pub store: Store,
    pub bucket: Option<Bucket>,
    scratch: TempDir,
}

impl Rig {
    pub fn volume() -> Self {
        let scratch = TempDir::new().unwrap();
        let root = scratch.path().join("volume");
        match env::var_os("CULTIVAR_TEST_MOUNT") {
            Some(mount) => symlink(TempDir::new_in(mount).unwrap().keep(), &root).unwrap(),
            None => fs::create_dir(&root).unwrap(),
        }
        Self { store: open_volume(&root), bucket: None, scratch }
    }

    pub async fn s3() -> Self {
        Self::on(Bucket::new().await)
    }

    pub fn on(bucket: Bucket) -> Self {
        Self { store: bucket.store(), bucket: Some(bucket), scratch: TempDir::new().unwrap() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn file(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    pub fn folder(&self, name: &str, files: Tree) -> PathBuf {
        fs::create_dir_all(self.path(name)).unwrap();
        for (path, text) in files {
            self.file(&format!("{name}/{path}"), text);
        }
        self.path(name)
    }

    pub async fn put(&self, folder: &str, files: Tree<'_>) {
        for (path, text) in files {
            self.store.put(&format!("{folder}/{path}"), (*text).to_owned()).await.unwrap();
        }
    }

    pub async fn stored(&self, folder: &str) -> BTreeMap<String, String> {
        let mut files = BTreeMap::new();
        for path in self.store.list_files(folder).await.unwrap() {
            let bytes = self.store.get(&format!("{folder}/{path}")).await.unwrap().unwrap();
            files.insert(path, String::from_utf8_lossy(&bytes).into_owned());
        }
        files
    }

    /// Saves a checkpoint of [`TRIAL`] with a tree for each rank, and gives its folder.
    pub async fn save(&self, id: CheckpointId, ranks: &[Tree<'_>]) -> String {
        self.save_through(&self.store, id, ranks).await.unwrap()
    }

    pub async fn save_through(&self, store: &Store, id: CheckpointId, ranks: &[Tree<'_>]) -> Result<String> {
        let folder = checkpoint::folder(TRIAL, id);
        let mut manifest = manifest(id);
        for (rank, tree) in (0..).zip(ranks) {
            let staged = self.folder(&format!("staged/{id}/{rank}"), tree);
            manifest.files.extend(checkpoint::upload_rank(store, &folder, rank, &staged).await?);
            manifest.world_size = rank + 1;
        }
        checkpoint::commit(store, &folder, &manifest).await?;
        Ok(folder)
    }

    pub async fn restore(&self, folder: &str, rank: u32, mode: RestoreMode) -> Result<BTreeMap<String, String>> {
        checkpoint::restore(&self.store, folder, rank, mode, &self.path("restored")).await?;
        Ok(on_disk(&self.path("restored")))
    }

    pub async fn committed(&self) -> Vec<CheckpointId> {
        checkpoint::list(&self.store, TRIAL).await.unwrap().committed.iter().map(|manifest| manifest.id).collect()
    }

    /// Looks past the crate's own listings, for markers, empty folders and unfinished uploads too.
    pub async fn assert_empty(&self) {
        let left = match &self.bucket {
            Some(bucket) => [bucket.keys().await, bucket.uploads().await].concat(),
            None => entries(&self.path("volume")),
        };
        assert_eq!(left, [""; 0]);
    }
}

/// Whether the store under test has no `conditions`, or no `backslashes`.
pub fn lacks(feature: &str) -> bool {
    env::var("CULTIVAR_TEST_LACKS").is_ok_and(|features| features.split(' ').any(|it| it == feature))
}

pub fn open_volume(root: &Path) -> Store {
    Store::open(&StoreLocation::Volume { root: root.to_str().unwrap().into() }, None)
}

pub fn run(number: u32) -> Run {
    Run { incarnation: 1, number }
}

pub fn id(number: u32, sequence: u64) -> CheckpointId {
    CheckpointId { run: run(number), sequence }
}

pub fn manifest(id: CheckpointId) -> Manifest {
    Manifest {
        id,
        iteration: id.sequence,
        metrics: Metrics::from([("loss".into(), (0.1 + 0.2).into())]),
        params: Params::from([("lr".into(), 1.0.into())]),
        scored: true,
        world_size: 1,
        files: Vec::new(),
    }
}

pub fn tree(files: Tree) -> BTreeMap<String, String> {
    files.iter().map(|&(path, text)| (path.to_owned(), text.to_owned())).collect()
}

/// Every file and folder below `root`, sorted.
pub fn entries(root: &Path) -> Vec<String> {
    let walk = WalkDir::new(root).min_depth(1).sort_by_file_name().into_iter();
    walk.map(|entry| entry.unwrap().relative_path().to_str().unwrap().to_owned()).collect()
}

pub fn on_disk(root: &Path) -> BTreeMap<String, String> {
    let files = entries(root).into_iter().filter(|path| root.join(path).is_file());
    files.map(|path| (path.clone(), fs::read_to_string(root.join(path)).unwrap())).collect()
}

/// Bytes in which no two chunks or parts are alike, so that one out of place shows.
pub fn noise(length: usize) -> Vec<u8> {
    let mut block = vec![0; 100_003];
    SmallRng::seed_from_u64(1).fill_bytes(&mut block);
    let mut bytes = block.repeat(length.div_ceil(block.len()));
    bytes.truncate(length);
    bytes
}

/// Asserts an error's kind, given as its constructor, and some words of its text. Gives the whole text.
#[track_caller]
pub fn assert_error<T: std::fmt::Debug>(outcome: Result<T>, kind: fn(String) -> Error, words: &str) -> String {
    let error = outcome.unwrap_err();
    let text = error.to_string();
    assert_eq!(error, kind(text.clone()));
    assert!(text.contains(words), "{text:?} lacks {words:?}");
    text
}

//! The store, in memory. The real storage code reaches it as a [`Backend`], one operation for each poll.

use std::{
    collections::{BTreeMap, BTreeSet},
    future::poll_fn,
    mem,
    path::Path,
    sync::{Arc, Mutex, MutexGuard},
    task::Poll,
};

use async_trait::async_trait;
use bytes::Bytes;
use cultivar_storage::{
    Digest, Error, Result, Version,
    backend::{Backend, Select},
};

use crate::worker::PodId;

#[derive(Default)]
pub struct Files {
    contents: BTreeMap<String, Bytes>,
    /// What the promises have yet to be checked against.
    pub changes: Vec<FileChange>,
    pub outages: u32,
    /// The pods that can't reach the store.
    pub cut_off: BTreeSet<PodId>,
    /// This many writes take effect and are answered with an error all the same.
    pub replies_to_lose: u32,
}

pub struct FileChange {
    pub by: PodId,
    pub key: String,
    /// Absent for a deletion.
    pub content: Option<Bytes>,
}

impl Files {
    pub fn get(&self, key: &str) -> Option<&Bytes> {
        self.contents.get(key)
    }

    /// The keys below a folder, relative to it.
    pub fn below(&self, folder: &str) -> impl Iterator<Item = &str> {
        let prefix = format!("{folder}/");
        self.contents.range(prefix.clone()..).map_while(move |(key, _)| key.strip_prefix(&prefix))
    }

    pub fn reach(&self, pod: PodId) -> Result<()> {
        if self.outages > 0 || self.cut_off.contains(&pod) {
            return Err(Error::Trouble("the store does not answer".to_owned()));
        }
        Ok(())
    }

    pub fn put(&mut self, by: PodId, key: &str, content: Bytes) -> Result<()> {
        self.reach(by)?;
        self.contents.insert(key.to_owned(), content.clone());
        self.changes.push(FileChange { by, key: key.to_owned(), content: Some(content) });
        self.reply()
    }

    fn delete(&mut self, by: PodId, keys: &[String]) -> Result<()> {
        self.reach(by)?;
        // A real store takes the keys of one request in any order, and this is the worst.
        let (manifests, files): (Vec<_>, Vec<_>) = keys.iter().partition(|key| key.ends_with("/manifest.json"));
        for key in files.into_iter().chain(manifests) {
            if self.contents.remove(key).is_some() {
                self.changes.push(FileChange { by, key: key.clone(), content: None });
            }
        }
        self.reply()
    }

    pub fn delete_folder(&mut self, by: PodId, folder: &str) -> Result<()> {
        let keys: Vec<_> = self.below(folder).map(|path| format!("{folder}/{path}")).collect();
        self.delete(by, &keys)
    }

    fn reply(&mut self) -> Result<()> {
        let Some(left) = self.replies_to_lose.checked_sub(1) else { return Ok(()) };
        self.replies_to_lose = left;
        Err(Error::Trouble("the store's answer was lost".to_owned()))
    }
}

#[derive(Clone, Default)]
pub struct SharedFiles(Arc<Mutex<Files>>);

impl SharedFiles {
    pub fn lock(&self) -> MutexGuard<'_, Files> {
        self.0.lock().expect("a panic ends the run")
    }

    pub fn mounted_by(&self, pod: PodId) -> cultivar_storage::Store {
        cultivar_storage::Store::new(Mount { files: self.clone(), pod })
    }
}

struct Mount {
    files: SharedFiles,
    pod: PodId,
}

impl Mount {
    /// Lets the rest of the world move first.
    async fn next_turn(&self) -> Result<MutexGuard<'_, Files>> {
        let mut waited = false;
        let turn = poll_fn(|context| {
            if mem::replace(&mut waited, true) {
                return Poll::Ready(());
            }
            // Combinators poll only those of their futures that were woken.
            context.waker().wake_by_ref();
            Poll::Pending
        });
        turn.await;
        let files = self.files.lock();
        files.reach(self.pod).map(|()| files)
    }
}

#[async_trait]
impl Backend for Mount {
    async fn get(&self, key: &str) -> Result<Option<Bytes>> {
        Ok(self.next_turn().await?.get(key).cloned())
    }

    async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        self.next_turn().await?.put(self.pod, key, bytes)
    }

    async fn put_if(&self, key: &str, bytes: Bytes, expected: Option<&Version>) -> Result<Option<Version>> {
        let (mut files, version) = (self.next_turn().await?, Version::of(&bytes));
        if files.get(key).map(|found| Version::of(found)).as_ref() != expected {
            return Ok(None);
        }
        files.put(self.pod, key, bytes).map(|()| Some(version))
    }

    async fn honours_conditions(&self, _: &str) -> Result<bool> {
        Ok(true)
    }

    async fn get_file(&self, key: &str, _: &Path) -> Result<Option<Digest>> {
        unreachable!("a lead has no use for a local copy of {key}")
    }

    async fn put_file(&self, key: &str, source: &Path) -> Result<Digest> {
        let bytes = std::fs::read(source).expect("a long result file is made on the disk");
        let digest = Digest::of(&bytes);
        self.put(key, bytes.into()).await.map(|()| digest)
    }

    async fn list_files(&self, folder: &str) -> Result<Vec<String>> {
        Ok(self.next_turn().await?.below(folder).map(str::to_owned).collect())
    }

    async fn list_folders(&self, folder: &str, after: Option<&str>, limit: usize) -> Result<Vec<String>> {
        let files = self.next_turn().await?;
        let mut names: Vec<_> = files.below(folder).filter_map(|path| Some(&path[..=path.find('/')?])).collect();
        names.dedup();
        let after = after.map(|name| format!("{name}/")).unwrap_or_default();
        let following = names.into_iter().filter(|name| **name > *after).take(limit);
        Ok(following.map(|name| name.trim_end_matches('/').to_owned()).collect())
    }

    async fn delete(&self, keys: &[String]) -> Result<()> {
        self.next_turn().await?.delete(self.pod, keys)
    }

    async fn delete_folder(&self, folder: &str) -> Result<()> {
        self.next_turn().await?.delete_folder(self.pod, folder)
    }

    async fn abort_uploads(&self, _: &str, _: Select) -> Result<()> {
        self.next_turn().await.map(drop)
    }
}

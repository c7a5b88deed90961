//! A real store seen by a pod that dies, loses a reply, or is slow to see other pods' files.

use std::{
    collections::HashSet,
    ops::Range,
    path::Path,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use async_trait::async_trait;
use bytes::Bytes;
use cultivar_storage::{
    Digest, Error, Result, Store,
    backend::{Backend, Select},
};

pub struct Faulty {
    real: Store,
    changes: AtomicUsize,
    /// The changes that fail, counted from 0.
    failing: Range<usize>,
    /// A change that fails takes effect all the same.
    lands: bool,
    /// If present, a key looks missing until it is in here, which asking for it sees to.
    asked_for: Option<Mutex<HashSet<String>>>,
    /// Held for each change, so that none is still on its way when the death is reported.
    turn: tokio::sync::Mutex<()>,
}

impl Faulty {
    pub fn dying_after(changes: usize, real: &Store) -> Store {
        Store::new(Self::new(changes..usize::MAX, real))
    }

    /// The next change is made but reported as failed, and the rest work.
    pub fn losing_a_reply_after(changes: usize, real: &Store) -> Store {
        Store::new(Self { lands: true, ..Self::new(changes..changes + 1, real) })
    }

    pub fn slow_to_see(real: &Store) -> Store {
        Store::new(Self { asked_for: Some(Mutex::default()), ..Self::new(0..0, real) })
    }

    fn new(failing: Range<usize>, real: &Store) -> Self {
        Self {
            real: real.clone(),
            changes: 0.into(),
            failing,
            lands: false,
            asked_for: None,
            turn: tokio::sync::Mutex::default(),
        }
    }

    async fn change<T>(&self, change: impl Future<Output = Result<T>>) -> Result<T> {
        let _turn = self.turn.lock().await;
        if !self.failing.contains(&self.changes.fetch_add(1, SeqCst)) {
            return change.await;
        }
        if self.lands {
            change.await?;
        }
        Err(Error::Trouble("no reply".into()))
    }

    fn hides(&self, key: &str) -> bool {
        self.asked_for.as_ref().is_some_and(|asked| asked.lock().unwrap().insert(key.into()))
    }
}

#[async_trait]
impl Backend for Faulty {
    async fn get(&self, key: &str) -> Result<Option<Bytes>> {
        if self.hides(key) { Ok(None) } else { self.real.get(key).await }
    }

    async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        self.change(self.real.put(key, bytes)).await
    }

    async fn get_file(&self, key: &str, destination: &Path) -> Result<Option<Digest>> {
        if self.hides(key) { Ok(None) } else { self.real.get_file(key, destination).await }
    }

    async fn put_file(&self, key: &str, source: &Path) -> Result<Digest> {
        self.change(self.real.put_file(key, source)).await
    }

    async fn list_files(&self, folder: &str) -> Result<Vec<String>> {
        self.real.list_files(folder).await
    }

    async fn list_folders(&self, folder: &str, after: Option<&str>, limit: usize) -> Result<Vec<String>> {
        self.real.list_folders(folder, after, limit).await
    }

    /// Backwards, which is the worst order: a manifest sorts before its files.
    async fn delete(&self, keys: &[String]) -> Result<()> {
        for key in keys.iter().rev() {
            self.change(self.real.delete(std::slice::from_ref(key))).await?;
        }
        Ok(())
    }

    async fn delete_folder(&self, folder: &str) -> Result<()> {
        let keys: Vec<_> = self.list_files(folder).await?.iter().map(|path| format!("{folder}/{path}")).collect();
        self.delete(&keys).await
    }

    async fn abort_uploads(&self, folder: &str, select: Select) -> Result<()> {
        self.change(self.real.abort_uploads(folder, move |key| select(key))).await
    }

    async fn visibility_delay(&self) -> Result<Duration> {
        Ok(if self.asked_for.is_some() { Duration::from_hours(1) } else { Duration::ZERO })
    }
}

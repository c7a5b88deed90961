//! The result files, made from the log in one pass. A large one goes through the pod's disk, not its memory.

use std::{borrow::Cow, fs, io::Write};

use bytes::Bytes;
use cultivar_model::{
    Params,
    results::{json, table::Columns},
};
use tempfile::NamedTempFile;

use super::{Log, PARAMS, PROGRESS, RESULT, events, lines};
use crate::{Error, Result, Store, document, local::CHUNK_BYTES, tasks::in_parallel};

/// Rewrites a trial's result files from its log. `params` are its present values. Gives what was found damaged.
pub async fn write_files(store: &Store, trial_folder: &str, params: &Params) -> Result<Vec<String>> {
    let mut log = Log::open(store, trial_folder).await?;
    let (files, damage) = Files::of(&mut log, !store.can_write_in_place(trial_folder).await?).await?;
    files.write(&log, params).await.map(|()| damage)
}

pub struct Files {
    result: Spool,
    progress: Spool,
    /// Absent where each run adds to a file of its own.
    events: Option<Spool>,
    columns: Columns,
    /// How many columns the header has, once it is written.
    width: Option<usize>,
}

impl Files {
    fn new(store: &Store, columns: Columns, with_events: bool) -> Self {
        let spool = |head| Spool { store: store.clone(), tail: head, file: None };
        let events = with_events.then(|| spool(cultivar_tensorboard::header()));
        Self { result: spool(Vec::new()), progress: spool(Vec::new()), events, columns, width: None }
    }

    /// Also gives what was found damaged.
    pub async fn of(log: &mut Log, with_events: bool) -> Result<(Self, Vec<String>)> {
        let mut columns = Columns::default();
        loop {
            let mut files = Self::new(&log.store, columns, with_events);
            let damage = log.for_each_page(|page| files.add(page)).await?;
            if files.is_whole()? {
                return Ok((files, damage));
            }
            columns = files.columns;
        }
    }

    pub fn of_lines(store: &Store, lines: &[u8], with_events: bool) -> Result<Self> {
        let mut columns = Columns::default();
        loop {
            let mut files = Self::new(store, columns, with_events);
            files.add(lines)?;
            if files.is_whole()? {
                return Ok(files);
            }
            columns = files.columns;
        }
    }

    fn add(&mut self, page: &[u8]) -> Result<()> {
        self.result.write(page)?;
        for (_, row) in lines::split(page).filter_map(json::parse) {
            let fields = row.iter().filter(|(name, _)| *name != json::CONFIG);
            let line = self.columns.encode(&fields.map(|(name, value)| (Cow::from(name), value.clone())).collect());
            self.begin_table()?;
            self.progress.write(&line)?;
            if let Some((file, row)) = self.events.as_mut().and_then(|file| Some((file, json::to_row(row)?))) {
                file.write(&cultivar_tensorboard::scalars(&row))?;
            }
        }
        Ok(())
    }

    fn begin_table(&mut self) -> Result<()> {
        if self.width.is_none() {
            self.width = Some(self.columns.count());
            self.progress.write(&self.columns.header())?;
        }
        Ok(())
    }

    /// Not if a metric first came after the header. The pass is then made again, with its column from the start.
    fn is_whole(&mut self) -> Result<bool> {
        self.begin_table()?;
        Ok(self.width == Some(self.columns.count()))
    }

    fn named(self, log: &Log, params: &Params) -> Vec<(&'static str, Spool)> {
        let params = Spool { store: log.store.clone(), tail: document::pretty(params), file: None };
        let events = self.events.map(|file| (events::WHOLE_FILE, file));
        [(RESULT, self.result), (PROGRESS, self.progress), (PARAMS, params)].into_iter().chain(events).collect()
    }

    pub async fn write(self, log: &Log, params: &Params) -> Result<()> {
        let puts = self.named(log, params).into_iter().map(|(name, file)| file.put(log.key(name)));
        in_parallel(4, puts).await.map(drop)
    }

    /// Writes each, only if there is none yet. `result.json` is left out unless it is asked for. Gives the names of
    /// those that it didn't write.
    pub async fn create(self, log: &Log, params: &Params, with_results: bool) -> Result<Vec<&'static str>> {
        let wanted = self.named(log, params).into_iter().filter(|(name, _)| with_results || *name != RESULT);
        let (small, large): (Vec<_>, Vec<_>) = wanted.partition(|(_, file)| file.file.is_none());
        let (names, files): (Vec<_>, _) =
            small.into_iter().map(|(name, file)| (name, (name.to_owned(), Bytes::from(file.tail)))).unzip();
        let created = log.store.create_all(&log.trial_folder, files).await?;
        let refused = names.into_iter().zip(created).filter(|(_, is_created)| !is_created).map(|(name, _)| name);
        Ok(refused.chain(large.into_iter().map(|(name, _)| name)).collect())
    }
}

/// A file in the making: on disk, but for its last few bytes.
struct Spool {
    store: Store,
    tail: Vec<u8>,
    file: Option<NamedTempFile>,
}

impl Spool {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if (self.tail.len() + bytes.len()) as u64 > CHUNK_BYTES {
            return self.spill(bytes);
        }
        self.tail.extend_from_slice(bytes);
        Ok(())
    }

    fn spill(&mut self, more: &[u8]) -> Result<()> {
        let folder = self.store.scratch();
        let failed = Error::local("write to", &folder);
        let file = match self.file.take() {
            Some(file) => file,
            None => fs::create_dir_all(&folder).and_then(|()| NamedTempFile::new_in(&folder)).map_err(&failed)?,
        };
        let file = self.file.insert(file);
        file.write_all(&self.tail).and_then(|()| file.write_all(more)).map_err(failed)?;
        self.tail.clear();
        Ok(())
    }

    async fn put(mut self, key: String) -> Result<()> {
        if self.file.is_some() {
            self.spill(&[])?;
        }
        match &self.file {
            Some(file) => self.store.put_file_frugally(&key, file.path()).await.map(drop),
            None => self.store.put(&key, Bytes::from(self.tail)).await,
        }
    }
}

//! A folder on the user's disk that follows the trials' files in the store. Each file appears whole, or not at all.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use cultivar_protocol::reader::{FileEntry, Reply, Request};

use super::{PART_BYTES, parts, staging::stays_inside};
use crate::reader::{Answer, Reader, unexpected};

/// Holds whose folder it is, which version of each file it has, and what is on its way.
const OWN: &str = ".cultivar";

pub struct Mirror {
    folder: PathBuf,
    _lock: File,
}

/// By path.
type Versions = BTreeMap<String, String>;

#[derive(Default)]
pub struct Tally {
    pub files: usize,
    pub bytes: u64,
    /// Trials with a file that changed while it was read.
    pub unsteady: Vec<String>,
}

impl Mirror {
    /// `source` tells one search from another.
    pub fn open(folder: &Path, source: &str) -> anyhow::Result<Self> {
        let open = || {
            let own = folder.join(OWN);
            fs::create_dir_all(folder)?;
            ensure!(own.exists() || fs::read_dir(folder)?.next().is_none(), "it is not empty");
            fs::create_dir_all(own.join("versions"))?;
            let lock = File::create(own.join("lock"))?;
            lock.try_lock().context("another download is writing to it")?;
            match fs::read_to_string(own.join("source")) {
                Ok(known) => ensure!(known == source, "it holds another search: {known}"),
                Err(error) if error.kind() == ErrorKind::NotFound => fs::write(own.join("source"), source)?,
                Err(error) => return Err(error.into()),
            }
            // What an interrupted download has left.
            let _ = fs::remove_dir_all(own.join("drafts"));
            fs::create_dir(own.join("drafts"))?;
            Ok(Self { folder: folder.to_owned(), _lock: lock })
        };
        open().with_context(|| format!("cannot download to {}", folder.display()))
    }

    pub fn folder_of(&self, trial: &str) -> PathBuf {
        self.folder.join(trial)
    }

    /// TensorBoard would read a draft whose name had "tfevents" in it.
    pub fn draft(&self, number: usize) -> PathBuf {
        self.folder.join(OWN).join("drafts").join(number.to_string())
    }

    fn versions_file(&self, trial: &str) -> PathBuf {
        self.folder.join(OWN).join("versions").join(trial)
    }

    /// Fetches those of the trials' files that are `wanted`, and that it lacks or has in another version.
    pub async fn update(
        &self,
        reader: &mut Reader<'_>,
        trials: &[&str],
        wanted: impl Fn(&str) -> bool,
        tally: &mut Tally,
    ) -> anyhow::Result<()> {
        let folders: Vec<_> = trials.iter().map(|trial| reader.trial_folder(trial)).collect();
        let known =
            |trial: &&str| fs::read(self.versions_file(trial)).ok().and_then(|it| serde_json::from_slice(&it).ok());
        let mut versions: Vec<Versions> = trials.iter().map(|trial| known(trial).unwrap_or_default()).collect();
        let mut due: Vec<(usize, FileEntry)> = Vec::new();
        for (trial, files) in reader.files(&folders).await?.into_iter().enumerate() {
            let is_here = |file: &FileEntry| {
                versions[trial].get(&file.path) == Some(&file.version)
                    && self.folder_of(trials[trial]).join(&file.path).exists()
            };
            let lacking =
                files.into_iter().filter(|file| wanted(&file.path) && stays_inside(&file.path) && !is_here(file));
            due.extend(lacking.map(|file| (trial, file)));
        }
        let mut is_whole = self.fetch(reader, &folders, &due).await?;
        // A file that was replaced between two of its parts would be a mix of both.
        if due.iter().any(|(_, file)| file.size >= PART_BYTES) {
            let now = reader.files(&folders).await?;
            for ((trial, file), is_whole) in due.iter().zip(&mut is_whole) {
                *is_whole &= file.size < PART_BYTES || now[*trial].contains(file);
            }
        }

        for (number, ((trial, file), is_whole)) in due.iter().zip(is_whole).enumerate() {
            if !is_whole {
                let _ = fs::remove_file(self.draft(number));
                tally.unsteady.push(trials[*trial].to_owned());
                continue;
            }
            let path = self.folder_of(trials[*trial]).join(&file.path);
            let place = || {
                fs::create_dir_all(path.parent().unwrap_or(&path)).and_then(|()| fs::rename(self.draft(number), &path))
            };
            place().with_context(|| format!("cannot write {}", path.display()))?;
            versions[*trial].insert(file.path.clone(), file.version.clone());
            (tally.files, tally.bytes) = (tally.files + 1, tally.bytes + file.size);
        }
        for files in due.chunk_by(|a, b| a.0 == b.0) {
            fs::write(self.versions_file(trials[files[0].0]), serde_json::to_vec(&versions[files[0].0])?)?;
        }
        Ok(())
    }

    /// Into drafts. Says of each whether it could be read whole.
    async fn fetch(
        &self,
        reader: &mut Reader<'_>,
        folders: &[String],
        due: &[(usize, FileEntry)],
    ) -> anyhow::Result<Vec<bool>> {
        // A small file is read at once, so it is whole even if it has grown since it was listed.
        let ranges = |size: u64| parts(size.max(PART_BYTES - 1));
        let parts: Vec<_> = (due.iter().enumerate())
            .flat_map(|(number, (_, file))| ranges(file.size).map(move |range| (number, range)))
            .collect();
        let request = |(number, range): &(usize, std::ops::Range<u64>)| {
            let (trial, file) = &due[*number];
            Request::File { key: format!("{}/{}", folders[*trial], file.path), range: Some(range.clone()) }
        };
        let mut is_whole = vec![true; due.len()];
        let take = |index: usize, Answer { reply, bytes }| {
            let (number, range) = &parts[index];
            match reply {
                Reply::File { length } => is_whole[*number] &= due[*number].1.size >= PART_BYTES || length < PART_BYTES,
                Reply::Missing => is_whole[*number] = false,
                other => return Err(unexpected(other)),
            }
            let is_first = range.start == 0;
            let mut draft = File::options()
                .create(true)
                .write(true)
                .truncate(is_first)
                .append(!is_first)
                .open(self.draft(*number))?;
            draft.write_all(&bytes).with_context(|| format!("cannot write to {}", self.folder.display()))
        };
        reader.ask_all(&parts.iter().map(request).collect::<Vec<_>>(), take).await?;
        Ok(is_whole)
    }
}

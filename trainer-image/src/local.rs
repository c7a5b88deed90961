//! Checkpoints of a run without Cultivar: `epoch-<N>` in one folder, the newest only.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use crate::{Error, Result};

const PREFIX: &str = "epoch-";

#[derive(Debug)]
pub struct LocalCheckpoints {
    folder: PathBuf,
    latest: Option<PathBuf>,
}

impl LocalCheckpoints {
    pub fn open(folder: PathBuf) -> Result<Self> {
        fs::create_dir_all(&folder).map_err(Error::file("create", &folder))?;
        let paths = entries(&folder).map_err(Error::file("list", &folder))?;
        let epoch = |path: &Path| path.file_name()?.to_str()?.strip_prefix(PREFIX)?.parse::<u32>().ok();
        let latest = paths.into_iter().filter_map(|path| Some((epoch(&path)?, path))).max().map(|(_, path)| path);
        Ok(Self { folder, latest })
    }

    pub fn latest(&self) -> Option<&Path> {
        self.latest.as_deref()
    }

    /// The checkpoint gets its name only when it is whole, and the one before goes only after that.
    pub fn commit(&mut self, epoch: u32, save: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let whole = self.folder.join(format!("{PREFIX}{epoch}"));
        let partial = whole.with_extension("partial");
        fs::create_dir_all(&partial).map_err(Error::file("create", &partial))?;
        save(&partial)?;
        let publish = || {
            for path in entries(&partial)?.iter().chain([&partial]) {
                File::open(path)?.sync_all()?;
            }
            fs::rename(&partial, &whole)?;
            File::open(&self.folder)?.sync_all()
        };
        publish().map_err(Error::file("commit", &whole))?;
        match self.latest.replace(whole) {
            Some(previous) => fs::remove_dir_all(&previous).map_err(Error::file("remove", previous)),
            None => Ok(()),
        }
    }
}

fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
}

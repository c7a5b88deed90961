//! The file system calls that make a folder behave like a bucket: atomic, durable writes and no empty folders.

use std::{
    collections::BTreeSet,
    fs::{self, File, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use nix::{errno::Errno, fcntl::OFlag};
use walkdir::{FileType, WalkDir};

use super::{
    draft::Draft,
    failure::failed,
    links::{Folder, open_within, path_of},
};
use crate::{
    Error, Result,
    key::{self, UNFINISHED_PREFIX},
    local::unless_missing,
    tasks::Caller,
};

/// How often a step is tried when another pod's work undoes it.
const RACES: u32 = 20;
const LONGEST_PATH: usize = nix::libc::PATH_MAX as usize;

const FUSE: i128 = 0x6573_5546;
/// What `statfs` calls NFS, SMB (three ways), CephFS, Lustre, GPFS, BeeGFS, 9P and FUSE.
const NETWORK_FILE_SYSTEMS: [i128; 10] =
    [0x6969, 0x517b, 0xff53_4d42, 0xfe53_4d42, 0x00c3_6400, 0x0bd0_0bd0, 0x4750_4653, 0x1983_0326, 0x0102_1997, FUSE];

pub struct Disk {
    root: PathBuf,
}

impl Disk {
    pub fn new(root: PathBuf) -> Self {
        Self { root }
    }

    /// Fails if the volume isn't there, which must never pass for a missing file.
    pub fn is_network(&self) -> Result<bool> {
        Ok(NETWORK_FILE_SYSTEMS.contains(&self.file_system()?))
    }

    pub fn is_fuse(&self) -> Result<bool> {
        Ok(self.file_system()? == FUSE)
    }

    fn file_system(&self) -> Result<i128> {
        let found = nix::sys::statfs::statfs(&self.root.join(".")).map_err(|errno| {
            Error::Trouble(format!("the storage volume is not available at {}: {}", self.root.display(), errno.desc()))
        })?;
        Ok(found.filesystem_type().0.into())
    }

    /// Runs `step`, and gives `None` only if `key` is really missing.
    fn find<T>(&self, verb: &'static str, key: &str, step: impl Fn() -> io::Result<T>) -> Result<Option<T>> {
        let attempt = || unless_missing(step()).map_err(failed(verb, key));
        match attempt()? {
            None if self.is_network()? => {
                self.refresh(key);
                attempt()
            }
            found => Ok(found),
        }
    }

    /// Opening a folder makes NFS ask the server about it, and forget what it found missing there if it has changed.
    fn refresh(&self, key: &str) {
        for folder in std::iter::once("").chain(key::ancestors(key)) {
            if fs::read_dir(self.root.join(folder)).is_err() {
                break;
            }
        }
    }

    pub fn open(&self, key: &str) -> Result<Option<File>> {
        let open = || {
            let file = open_within(&self.root, key)?;
            Ok(file.metadata()?.is_file().then_some(file))
        };
        Ok(self.find("read", key, open)?.flatten())
    }

    /// Lets `produce` write a hidden file, then makes that durable and gives it its name.
    pub fn write<T>(&self, key: &str, caller: &Caller, produce: impl FnOnce(&mut File) -> Result<T>) -> Result<T> {
        let (draft, mut file) = Draft::begin(self, key, "")?;
        let produced = produce(&mut file)?;
        draft.finish(file)?;
        caller.still_waiting()?;
        // Should NFS report a rename as failed that did happen, the caller's retry writes the same again.
        draft.rename().map_err(failed("write", key))?;
        draft.sync_name().map(|()| produced)
    }

    pub fn write_at(&self, key: &str, offset: u64, bytes: &[u8]) -> Result<()> {
        let flags = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK;
        let open = |folder: &Folder, name: &str| {
            File::options().write(true).create(true).truncate(false).custom_flags(flags.bits()).open(folder.join(name))
        };
        let (file, ..) = self.create(key, open)?;
        if file.metadata().map_err(failed("write", key))?.len() < offset {
            return Err(Error::Damaged(format!("{key} has been cut short")));
        }
        file.write_all_at(bytes, offset).map_err(failed("write", key))
    }

    /// Makes the folders above `key`, and has `open` open a file in the last, given the key's name there.
    pub fn create<'k>(
        &self,
        key: &'k str,
        open: impl Fn(&Folder, &str) -> io::Result<File>,
    ) -> Result<(File, Folder, &'k str)> {
        let failed = failed("write", key);
        self.is_network()?;
        // Folder by folder, a path could be written that is too long to be read.
        if self.root.join(key).as_os_str().len() >= LONGEST_PATH {
            return Err(failed(Errno::ENAMETOOLONG.into()));
        }
        let create = || {
            let (folder, name) = Folder::around_with(&self.root, key, make_folder)?;
            Ok((open(&folder, name)?, folder, name))
        };
        let (file, folder, name) = retry_races(create).map_err(&failed).inspect_err(|_| self.prune(key))?;
        // Readable by pods with other UIDs, whatever the umask. Some network file systems have no modes.
        file.set_permissions(Permissions::from_mode(0o644)).ok();
        Ok((file, folder, name))
    }

    /// Links to files count as files, as model caches are made of them. Links to folders are not followed.
    pub fn list_files(&self, folder: &str) -> Result<Vec<String>> {
        let mut entries = self.walk(folder)?;
        entries.retain(|(path, kind)| {
            !is_deleted_but_open(path)
                && (kind.is_file() || (kind.is_symlink() && self.root.join(folder).join(path).is_file()))
        });
        Ok(entries.into_iter().map(|(path, _)| path).collect())
    }

    pub fn describe_files(&self, folder: &str) -> Result<Vec<cultivar_protocol::reader::FileEntry>> {
        use std::os::unix::fs::MetadataExt;

        let mut files = Vec::new();
        for path in self.list_files(folder)? {
            let found =
                unless_missing(fs::metadata(self.root.join(folder).join(&path))).map_err(failed("list", folder))?;
            let Some(about) = found else { continue };
            let version = format!("{} {}.{}", about.len(), about.mtime(), about.mtime_nsec());
            files.push(cultivar_protocol::reader::FileEntry { path, size: about.len(), version });
        }
        Ok(files)
    }

    /// Everything below a folder with its relative path, contents before their folder.
    fn walk(&self, folder: &str) -> Result<Vec<(String, FileType)>> {
        if self.find("list", folder, || fs::read_dir(path_of(&open_within(&self.root, folder)?)))?.is_none() {
            return Ok(Vec::new());
        }
        let top = self.root.join(folder);
        let mut entries = Vec::new();
        for entry in WalkDir::new(&top).min_depth(1).contents_first(true) {
            if let Some(entry) = unless_missing(entry.map_err(io::Error::from)).map_err(failed("list", folder))?
                && let Some(path) = entry.path().strip_prefix(&top).ok().and_then(Path::to_str)
            {
                entries.push((path.to_owned(), entry.file_type()));
            }
        }
        Ok(entries)
    }

    pub fn list_folders(&self, folder: &str) -> Result<Vec<String>> {
        let list = || {
            let (opened, mut names) = (open_within(&self.root, folder)?, Vec::new());
            for entry in fs::read_dir(path_of(&opened))? {
                let entry = entry?;
                if unless_missing(entry.file_type())?.is_some_and(|kind| kind.is_dir()) {
                    names.extend(entry.file_name().into_string());
                }
            }
            Ok(names)
        };
        Ok(self.find("list", folder, list)?.unwrap_or_default())
    }

    pub fn delete(&self, keys: &[String], caller: &Caller) -> Result<()> {
        use ErrorKind::{InvalidFilename, InvalidInput, IsADirectory};
        // One key stands for each folder.
        let mut folders = BTreeSet::new();
        let mut touched = Vec::new();
        for key in keys {
            caller.still_waiting()?;
            self.find("delete", key, || match self.change(key, |path| fs::remove_file(path)) {
                // No file has this name, or could have it.
                Err(error) if matches!(error.kind(), IsADirectory | InvalidFilename | InvalidInput) => Ok(()),
                outcome => outcome,
            })?;
            if folders.insert(key::ancestors(key).last()) {
                touched.push(key);
            }
        }
        for key in touched {
            // Or a crash could bring a manifest back after its files have gone.
            let synced = Folder::around(&self.root, key).and_then(|(folder, _)| sync(&folder));
            unless_missing(synced).map_err(failed("delete", key))?;
            self.prune(key);
        }
        Ok(())
    }

    pub fn delete_folder(&self, folder: &str) -> Result<()> {
        if self.find("delete", folder, || self.change(folder, Path::symlink_metadata))?.is_some() {
            let remove = || unless_missing(self.change(folder, |path| fs::remove_dir_all(path)));
            retry_races(remove).map_err(failed("delete", folder))?;
        }
        self.prune(folder);
        Ok(())
    }

    /// Deletes the hidden files and the empty folders that killed writers left.
    pub fn delete_unfinished(&self, folder: &str, select: &dyn Fn(&str) -> bool, caller: &Caller) -> Result<()> {
        let mut unfinished = Vec::new();
        for (path, kind) in self.walk(folder)? {
            let key = format!("{folder}/{path}");
            if kind.is_dir() {
                if select(&format!("{key}/{UNFINISHED_PREFIX}")) {
                    self.change(&key, |path| fs::remove_dir(path)).ok();
                }
            } else if path.split('/').any(|part| part.starts_with(UNFINISHED_PREFIX)) && select(&key) {
                unfinished.push(key);
            }
        }
        self.delete(&unfinished, caller)
    }

    /// Runs `step` on a path to `key` that has no link among its folders.
    fn change<T>(&self, key: &str, step: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
        let (folder, name) = Folder::around(&self.root, key)?;
        step(&folder.join(name))
    }

    /// Removes the folders above `key` that are now empty. A writer that was about to use one makes it again.
    pub fn prune(&self, key: &str) {
        let folders: Vec<_> = key::ancestors(key).collect();
        for folder in folders.into_iter().rev() {
            if unless_missing(self.change(folder, |path| fs::remove_dir(path))).is_err() {
                break;
            }
        }
    }
}

/// NFS and FUSE keep a file that is deleted or replaced under such a name, until its last reader closes it.
fn is_deleted_but_open(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let number = name.strip_prefix(".nfs").or_else(|| name.strip_prefix(".fuse_hidden"));
    number.is_some_and(|number| number.len() >= 16 && number.bytes().all(|digit| digit.is_ascii_hexdigit()))
}

fn make_folder(parent: &Folder, name: &str) -> io::Result<()> {
    match fs::create_dir(parent.join(name)) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(()),
        made => made?,
    }
    // Pods with other UIDs must be able to add and delete here, and NFS ignores `fsGroup`. The setgid bit stays.
    let folder = parent.enter(name)?;
    let mode = folder.path().metadata()?.permissions().mode();
    fs::set_permissions(folder.path(), Permissions::from_mode(mode | 0o777)).ok();
    sync(parent)
}

/// Makes changes to the names in a folder durable.
pub fn sync(folder: &Folder) -> io::Result<()> {
    match unless_missing(File::open(folder.path()).and_then(|folder| folder.sync_all())) {
        // SMB and some FUSE file systems can't sync a folder, and on NFS another pod may just have removed it.
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::InvalidInput | ErrorKind::Unsupported | ErrorKind::StaleNetworkFileHandle
            ) =>
        {
            Ok(())
        }
        outcome => outcome.map(drop),
    }
}

/// Repeats a step that failed because another pod removed a folder, filled one, or had yet to open its new one to all.
fn retry_races<T>(step: impl Fn() -> io::Result<T>) -> io::Result<T> {
    use ErrorKind::{DirectoryNotEmpty, NotFound, PermissionDenied, StaleNetworkFileHandle};
    for attempt in 0..RACES {
        match step() {
            Err(error)
                if matches!(error.kind(), NotFound | StaleNetworkFileHandle | DirectoryNotEmpty | PermissionDenied) =>
            {
                std::thread::sleep(std::time::Duration::from_millis(attempt.into()));
            }
            outcome => return outcome,
        }
    }
    step()
}

//! The temporary folder of one Experiment's runs, and the lock that lets them take it one at a time.
//!
//! ```text
//! $TMPDIR/cultivar-<digest of user, store and folder>/
//!     lock            held by the runner and by each agent, so also by those that a killed runner has left to save
//!     pods/<n>/       an agent's home
//!     pods/code/0     the archive
//! ```

use std::{
    env,
    fs::{self, DirBuilder, File, TryLockError},
    io::ErrorKind,
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::PathBuf,
};

use anyhow::{Context, ensure};
use k8s_openapi::jiff::Timestamp;
use nix::unistd::getuid;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub struct Workspace {
    pub pods: PathBuf,
    pub lock: File,
    pub owner: Owner,
}

/// A claim passes at once to a younger Experiment of the same installation. The lock is what makes that safe.
#[derive(Serialize, Deserialize)]
pub struct Owner {
    pub installation: String,
    pub created: i64,
}

pub fn random_id() -> String {
    format!("{:032x}", rand::random::<u128>())
}

impl Workspace {
    /// Blocks until the lock is free. `place` tells the Experiment's folder from any other.
    pub fn take(place: &str, on_wait: impl FnOnce()) -> anyhow::Result<Self> {
        // Short, because sockets are made under it.
        let digest = hex::encode(&Sha256::digest(format!("{} {place}", getuid()))[..6]);
        let folder = std::path::absolute(env::temp_dir())?.join(format!("cultivar-{digest}"));
        match DirBuilder::new().mode(0o700).create(&folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            made => made.with_context(|| format!("cannot make {}; set TMPDIR", folder.display()))?,
        }
        let is_ours = folder.symlink_metadata().is_ok_and(|it| it.is_dir() && it.uid() == getuid().as_raw());
        ensure!(is_ours, "{} is somebody else's; set TMPDIR", folder.display());

        let lock = File::options().create(true).append(true).read(true).open(folder.join("lock"))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                on_wait();
                lock.lock()?;
            }
            locked => locked.with_context(|| format!("cannot lock a file in {}; set TMPDIR", folder.display()))?,
        }
        let (record, now) = (folder.join("owner.json"), Timestamp::now().as_second());
        let owner = match fs::read(&record).ok().and_then(|bytes| serde_json::from_slice::<Owner>(&bytes).ok()) {
            Some(last) => Owner { created: now.max(last.created + 1), ..last },
            None => Owner { installation: format!("local-{}", random_id()), created: now },
        };
        fs::write(record, serde_json::to_vec(&owner)?)?;
        let pods = folder.join("pods");
        let _ = fs::remove_dir_all(&pods);
        fs::create_dir_all(&pods)?;
        Ok(Self { pods, lock, owner })
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.pods);
    }
}

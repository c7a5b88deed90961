//! Readies the pod for its first run: unpacks `code`, and runs `workers.setup`. Then each run gets a copy of the code.
//!
//! ```text
//! ConfigMaps, or else the store ──> <home>/code ──> workers.setup ──> a rank's output folder
//! ```

use std::{
    fs,
    io::{self, ErrorKind},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Context, bail, ensure};
use cultivar_protocol::pod::CodeSource;
use cultivar_storage::artifacts::Mirror;
use flate2::read::GzDecoder;
use nix::sys::signal::Signal;
use sha2::{Digest, Sha256};
use tokio::task::spawn_blocking;
use walkdir::WalkDir;

use super::{
    context::RunContext,
    files::{layout, trouble::Work},
    output::Destination,
    pod::{CodeEntry, CodeKind},
    process::{Process, invocation::Invocation},
};

/// The time of every copied file. One that still has it, in its own place, is no output.
const UNTOUCHED: Duration = Duration::from_hours(24 * 365 * 30);

/// A cause of several lines has the end of the setup's output after the first.
pub async fn provide(run: &RunContext, mirror: Option<&Mirror>) -> anyhow::Result<()> {
    let pod = &run.pod;
    // Where this fails, or its run is withdrawn, the next run tries afresh.
    let entries = pod.code.get_or_try_init(|| ready_pod(run)).await?;
    if entries.is_empty() || pod.setup.keep_working_dir {
        return Ok(());
    }
    if let Some(mirror) = mirror {
        let files = entries.iter().filter(|it| it.kind == CodeKind::File).map(|it| (it.path.clone(), it.size));
        mirror.leave_out_copies(SystemTime::UNIX_EPOCH + UNTOUCHED, files);
        entries.iter().filter(|it| it.kind == CodeKind::MadeBySetup).for_each(|it| mirror.leave_out(&it.path));
    }
    let (pod, output) = (pod.clone(), run.paths.output.clone());
    let copy = move || {
        let source = pod.layout.code();
        pod.code.get().into_iter().flatten().try_for_each(|entry| {
            place(entry, &source, &output).with_context(|| format!("cannot copy {} of the code", entry.path.display()))
        })
    };
    spawn_blocking(copy).await?
}

async fn ready_pod(run: &RunContext) -> anyhow::Result<Vec<CodeEntry>> {
    let Some(source) = &run.pod.setup.code else {
        return set_up(run, &run.pod.container.working_dir).await.map(|()| Vec::new());
    };
    let (archive, folder) = (obtain(run, source).await?, run.pod.layout.code());
    layout::remove([folder.clone()]).await;
    let target = folder.clone();
    let unpack = move || {
        fs::create_dir_all(&target)?;
        tar::Archive::new(GzDecoder::new(&*archive)).unpack(&target)?;
        list(&target, |_| true)
    };
    let shipped = spawn_blocking(unpack).await?.context("cannot unpack the code")?;
    set_up(run, &folder).await?;
    let is_shipped = move |path: &Path| shipped.binary_search_by(|entry| entry.path.as_path().cmp(path)).is_ok();
    Ok(spawn_blocking(move || list(&folder, is_shipped)).await??)
}

/// The store keeps a copy, so that an Experiment which is applied again, or elsewhere, needs no ConfigMaps.
async fn obtain(run: &RunContext, CodeSource { digest, dir }: &CodeSource) -> anyhow::Result<Vec<u8>> {
    let key = run.storage().and_then(|(store, trial_folder)| {
        Some((
            store,
            format!("{}/{}", trial_folder.rsplit_once('/')?.0, cultivar_storage::records::code_archive(digest)),
        ))
    });
    let parts = (0..).map_while(|part| fs::read(Path::new(dir).join(part.to_string())).ok());
    let mounted = parts.collect::<Vec<_>>().concat();
    if is_sound(&mounted, digest) {
        if let Some((store, key)) = key.filter(|_| run.rank() == 0) {
            let keep = async || match store.get_range(&key, 0..1).await? {
                Some(_) => Ok(()),
                None => store.put(&key, mounted.clone()).await,
            };
            run.troubles.persist(Work::Artifacts, keep).await.context("cannot store the code")?;
        }
        return Ok(mounted);
    }
    let stored = match key {
        Some((store, key)) => run.troubles.persist(Work::Artifacts, || store.get(&key)).await?,
        None => None,
    };
    let stored = stored.filter(|bytes| is_sound(bytes, digest));
    stored.map(Into::into).context(
        "the folder that spec.code names is neither in ConfigMaps nor whole in the store; \
         ship it with `kubectl cultivar run --code DIR`",
    )
}

fn is_sound(archive: &[u8], digest: &str) -> bool {
    let (mut tar, mut hash, mut piece) = (GzDecoder::new(archive), Sha256::new(), vec![0; 64 << 10]);
    while let Ok(length @ 1..) = io::Read::read(&mut tar, &mut piece) {
        hash.update(&piece[..length]);
    }
    hex::encode(hash.finalize()) == digest
}

/// Sorted, with each folder before its content. What is not shipped is not entered.
fn list(folder: &Path, is_shipped: impl Fn(&Path) -> bool) -> io::Result<Vec<CodeEntry>> {
    let (mut walk, mut entries) = (WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter(), Vec::new());
    while let Some(entry) = walk.next().transpose()? {
        let (path, is_folder) = (entry.relative_path().to_owned(), entry.file_type().is_dir());
        let kind = match (is_shipped(&path), is_folder) {
            (true, true) => CodeKind::Folder,
            (true, false) => CodeKind::File,
            (false, _) => CodeKind::MadeBySetup,
        };
        if is_folder && kind == CodeKind::MadeBySetup {
            walk.skip_current_dir();
        }
        entries.push(CodeEntry { path, kind, size: entry.path().metadata().map_or(0, |it| it.len()) });
    }
    Ok(entries)
}

/// What is there already is the trial's own version, back from the store.
fn place(entry: &CodeEntry, source: &Path, output: &Path) -> io::Result<()> {
    let (from, to): (PathBuf, PathBuf) = (source.join(&entry.path), output.join(&entry.path));
    match (to.symlink_metadata(), entry.kind) {
        (Ok(_), _) => Ok(()),
        (Err(error), _) if error.kind() != ErrorKind::NotFound => Err(error),
        (_, CodeKind::Folder) => fs::create_dir(to),
        // It may be a data set or a virtual environment, too large to copy.
        (_, CodeKind::MadeBySetup) => symlink(from, to),
        (_, CodeKind::File) => {
            fs::copy(from, &to)?;
            fs::File::open(to)?.set_modified(SystemTime::UNIX_EPOCH + UNTOUCHED)
        }
    }
}

async fn set_up(run: &RunContext, folder: &Path) -> anyhow::Result<()> {
    struct KilledIfDropped(Process);
    impl Drop for KilledIfDropped {
        fn drop(&mut self) {
            self.0.signal(Signal::SIGKILL);
        }
    }

    let pod = &run.pod;
    if pod.setup.setup_command.is_empty() {
        return Ok(());
    }
    let invocation = Invocation::of_setup(&pod.container, &pod.setup, folder);
    let destination = Destination { folder: run.paths.output.clone(), label: Some("[setup] ".into()), lines: None };
    let process = match Process::start(pod, &invocation, destination) {
        Ok(process) => KilledIfDropped(process),
        Err(cause) => bail!("workers.setup: {cause}"),
    };
    let exit = process.0.exit(pod, &invocation, run.rank()).await;
    process.0.end().await;
    ensure!(exit.failure.is_none(), "workers.setup {}\n{}", exit.failure.unwrap_or_default(), exit.output);
    Ok(())
}

//! A checkpoint from the store to one folder on the user's disk: all of it, checked, or nothing.
//!
//! `mirror` and `events` bring a trial's other files, for the verb `download`.

pub mod events;
pub mod mirror;
mod staging;

use std::{ops::Range, path::PathBuf};

use anyhow::{Context, bail, ensure};
use cultivar_protocol::{
    RestoreMode, StoredFile,
    reader::{Reply, Request},
};
use indicatif::HumanBytes;

use self::staging::Staging;
use crate::{
    output::{progress, words::count},
    reader::{Answer, Reader, unexpected},
    terminal,
};

/// The pod holds a few of these in memory at a time.
const PART_BYTES: u64 = 2 << 20;
/// Far beyond any model. A damaged manifest mustn't have us list parts without end.
const MAX_BYTES: u64 = 1 << 43;

#[derive(clap::Args)]
pub struct Download {
    /// Copy the checkpoint into this folder, which must be new or empty. The ranks' files are merged
    #[arg(long = "download", id = "download", value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    pub folder: Option<PathBuf>,
    /// Download what this rank would restore: rank 0's files, overlaid with its own
    #[arg(long, requires = "download")]
    rank: Option<u32>,
}

/// The user pressed Ctrl-C, or the process was told to end.
#[derive(Debug, thiserror::Error)]
#[error("interrupted; nothing was downloaded")]
pub struct Interrupted;

impl Download {
    pub async fn fetch(&self, reader: &mut Reader<'_>, checkpoint: &str) -> anyhow::Result<()> {
        let destination = self.folder.as_deref().context("no folder to download to")?;
        // Dying on the spot would leave the staging folder behind.
        let interrupt = interrupt()?;
        let mut staging = Staging::beside(destination)?;
        let files = tokio::select! {
            files = self.fill(reader, checkpoint, &mut staging) => files?,
            () = interrupt => bail!(Interrupted),
        };
        staging.commit()?;
        let size = HumanBytes(files.iter().map(|file| file.size).sum());
        terminal::say(format_args!("Downloaded {} ({size}) to {}", count(files.len(), "file"), destination.display()));
        Ok(())
    }

    async fn fill(
        &self,
        reader: &mut Reader<'_>,
        checkpoint: &str,
        staging: &mut Staging,
    ) -> anyhow::Result<Vec<StoredFile>> {
        let files = self.contents(reader, checkpoint).await?;
        let total = files.iter().fold(0_u64, |total, file| total.saturating_add(file.size));
        ensure!(total <= MAX_BYTES, "the manifest of {checkpoint} is damaged: it lists {}", HumanBytes(total));
        let parts: Vec<_> = files.iter().flat_map(|file| parts(file.size).map(move |range| (file, range))).collect();
        let key = |file: &StoredFile| format!("{checkpoint}/rank_{}/{}", file.rank, file.path);
        let request =
            |(file, range): &(&StoredFile, Range<u64>)| Request::File { key: key(file), range: Some(range.clone()) };
        let bar = progress::download(total);
        let take = |index: usize, answer: Answer| {
            let (file, range) = &parts[index];
            bar.inc(answer.bytes.len() as u64);
            match answer.reply {
                Reply::File { .. } => staging.write(file, range, &answer.bytes),
                Reply::Missing => Err(anyhow::anyhow!("it is missing")),
                other => Err(unexpected(other)),
            }
            .with_context(|| format!("cannot download {}", key(file)))
        };
        reader.ask_all(&parts.iter().map(request).collect::<Vec<_>>(), take).await?;
        Ok(files)
    }

    async fn contents(&self, reader: &mut Reader<'_>, checkpoint: &str) -> anyhow::Result<Vec<StoredFile>> {
        let (rank, mode) = self.rank.map_or((0, RestoreMode::Merged), |rank| (rank, RestoreMode::Own));
        let reply = reader.ask(Request::Contents { checkpoint: checkpoint.to_owned(), rank, mode }).await?.reply;
        let Reply::Contents { files, hidden, world_size } = reply else { return Err(unexpected(reply)) };
        ensure!(
            rank < world_size,
            "there is no rank {rank}: the checkpoint was saved by {}",
            count(world_size, "rank")
        );
        if let Some(file) = files.iter().find(|file| !staging::stays_inside(&file.path)) {
            bail!("the manifest of {checkpoint} lists {:?}, which is not inside it", file.path);
        }
        if let Some(StoredFile { rank, path, .. }) = hidden.first() {
            let others = if hidden.len() > 1 { format!(" (and {} more)", hidden.len() - 1) } else { String::new() };
            terminal::warn(format_args!(
                "rank {rank}'s {path}{others} differs from a lower rank's and is left out; --rank {rank} gets it"
            ));
        }
        Ok(files)
    }
}

/// The last part asks for a byte too many, to notice a file that has grown. So an empty file has a part too.
fn parts(size: u64) -> impl Iterator<Item = Range<u64>> {
    (0..=size / PART_BYTES).map(move |part| part * PART_BYTES..((part + 1) * PART_BYTES).min(size + 1))
}

#[cfg(unix)]
fn interrupt() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    })
}

#[cfg(windows)]
fn interrupt() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await.unwrap_or_default() })
}

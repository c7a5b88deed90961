//! Serves the kubectl plugin, which runs this in a pod of the Experiment and talks to it on stdin and stdout.
//!
//! It only reads. It shares its container's memory with a training run, so it holds little at a time.

mod answer;
mod stored;
mod tail;

use std::{
    env,
    path::Path,
    sync::Mutex,
    time::{Duration, Instant},
};

use anyhow::Context;
use backon::{ConstantBuilder, Retryable};
use cultivar_protocol::{
    pod::{SETUP_VAR, Setup},
    reader::{Reply, Request, TOO_OLD, output_folder},
};
use cultivar_storage::{Error, Store};
use futures::{Stream, StreamExt, channel::mpsc};
use tokio::{io::AsyncWriteExt, runtime, time::timeout};
use tokio_util::codec::{FramedRead, LinesCodec};

use self::{answer::Answer, tail::Tails};
use crate::links::{installed, log_readers};

/// Enough to hide S3's latency.
const PARALLEL_REQUESTS: usize = 8;
const MAX_REQUEST_BYTES: usize = 64 << 10;
/// A long download outlasts a store that is away for this long. A person waits as long to hear of a wrong key.
const OUTAGE: Duration = Duration::from_secs(15);
/// A laptop that is shut closes no connections. A plugin that was only slow starts another reader.
const ABANDONED: Duration = Duration::from_mins(5);
/// Even a slow line takes this much in that time.
const PIECE_BYTES: usize = 512 << 10;

struct Reader {
    home: String,
    store: Option<Store>,
    tails: Mutex<Tails>,
}

/// Returns as soon as stdin is closed, whatever is still unanswered.
pub fn serve() -> anyhow::Result<()> {
    let setup = env::var(SETUP_VAR).with_context(|| format!("cannot read {SETUP_VAR}: this is no worker pod"))?;
    let setup: Setup = serde_json::from_str(&setup).with_context(|| format!("{SETUP_VAR} is not valid"))?;
    // With no store, only logs can be wanted. They can be read without the lock too.
    let _following = setup.store.is_none().then(|| log_readers::join(Path::new(&setup.home)));
    let roots = installed::roots(&installed::bin_dir()?);
    let runtime = runtime::Builder::new_current_thread().enable_all().build().context("cannot start the runtime")?;
    let outcome = runtime.block_on(async {
        let store = setup.store.map(|location| Store::open(&location, roots.as_deref()));
        Reader { home: setup.home, store, tails: Mutex::default() }.serve_requests().await
    });
    // A thread may still be waiting for stdin or stdout.
    runtime.shutdown_background();
    outcome
}

impl Reader {
    async fn serve_requests(&self) -> anyhow::Result<()> {
        let (sender, requests) = mpsc::unbounded();
        // Apart from the answering: when the plugin dies, the container runtime closes stdin but leaves stdout full.
        let listen = async {
            let mut lines = FramedRead::new(tokio::io::stdin(), LinesCodec::new_with_max_length(MAX_REQUEST_BYTES));
            while let Some(line) = lines.next().await {
                sender.unbounded_send(line?)?;
            }
            Ok(())
        };
        tokio::select! {
            outcome = listen => outcome,
            outcome = self.answer_all(requests) => outcome,
        }
    }

    async fn answer_all(&self, requests: impl Stream<Item = String> + Unpin) -> anyhow::Result<()> {
        let mut answers = requests.map(|line| async move { self.answer(&line).await }).buffered(PARALLEL_REQUESTS);
        let mut stdout = tokio::io::stdout();
        while let Some((reply, payload)) = timeout(ABANDONED, answers.next()).await.context("idle for too long")? {
            let mut line = serde_json::to_vec(&reply)?;
            line.push(b'\n');
            for piece in [line.as_slice()].into_iter().chain(payload.chunks(PIECE_BYTES)) {
                let write = async { stdout.write_all(piece).await.and(stdout.flush().await) };
                timeout(ABANDONED, write).await.context("nobody reads the replies")??;
            }
        }
        Ok(())
    }

    async fn answer(&self, line: &str) -> Answer {
        let outcome = match serde_json::from_str(line) {
            Ok(request) => self.look_up_patiently(&request).await,
            Err(error) => Err(Error::Refused(format!("{TOO_OLD}: {error}"))),
        };
        outcome.unwrap_or_else(|error| match error {
            Error::Damaged(cause) => (Reply::Damaged(cause), Vec::new()),
            other => (Reply::Failed(other.to_string()), Vec::new()),
        })
    }

    async fn look_up_patiently(&self, request: &Request) -> cultivar_storage::Result<Answer> {
        let start = Instant::now();
        let may_pass = |error: &Error| matches!(error, Error::Trouble(_)) && start.elapsed() < OUTAGE;
        let look_up = || Box::pin(self.look_up(request.clone()));
        look_up.retry(ConstantBuilder::new().without_max_times()).when(may_pass).await
    }

    async fn look_up(&self, request: Request) -> cultivar_storage::Result<Answer> {
        let store = || self.store.as_ref().ok_or_else(|| Error::Refused("the pod has no storage".into()));
        let reply = match request {
            Request::Log { trial, rank, stream, cursor } => {
                let path = output_folder(Path::new(&self.home), &trial, rank).join(stream.file_name());
                let read = self.tails.lock().expect("reading does not panic").read(&path, cursor.as_ref());
                return read.map_err(|error| Error::Local(format!("can't read {}: {error}", path.display())));
            }
            Request::File { key, range } => return stored::file(store()?, &key, range).await,
            Request::History { trial_folder, cursor } => return stored::history(store()?, &trial_folder, cursor).await,
            Request::Checkpoints { trial_folder } => stored::checkpoints(store()?, &trial_folder).await?,
            Request::Contents { checkpoint, rank, mode } => stored::contents(store()?, &checkpoint, rank, mode).await?,
            Request::Files { folder, after } => stored::files(store()?, &folder, after).await?,
            Request::Clones { trial_folder } => stored::clones(store()?, &trial_folder).await?,
            Request::Schedule { checkpoint } => stored::schedule(store()?, &checkpoint).await?,
        };
        Ok((reply, Vec::new()))
    }
}

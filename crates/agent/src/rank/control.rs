//! What the lead's commands have asked of one run so far. `runner`, `start` and `run` set it, and its parts watch.

use std::{
    fs::File,
    future::pending,
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
};

use cultivar_protocol::peer::Command;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

pub type Commands = mpsc::UnboundedReceiver<Command>;

pub struct RunControl {
    /// Ends the run.
    pub finish: CancellationToken,
    /// Ends it without flushing the output folder.
    pub abandon: CancellationToken,
    /// The rank has been interrupted or told to leave.
    pub unwanted: CancellationToken,
    pub wants_checkpoint: AtomicBool,
    /// Whether this rank's reports go to the lead.
    reports: bool,
    interrupt_file: PathBuf,
}

impl RunControl {
    pub fn new(reports: bool, interrupt_file: PathBuf) -> Self {
        let abandon = CancellationToken::new();
        Self {
            finish: abandon.child_token(),
            abandon,
            unwanted: CancellationToken::new(),
            wants_checkpoint: AtomicBool::new(false),
            reports,
            interrupt_file,
        }
    }

    /// The commands that count whether or not the rank has started.
    pub fn handle_common(&self, command: &Command) {
        match command {
            Command::Expect { wants_checkpoint } => {
                self.wants_checkpoint.store(*wants_checkpoint && self.reports, Ordering::Relaxed);
            }
            Command::Interrupt => {
                self.unwanted.cancel();
                if let Err(error) = File::create(&self.interrupt_file) {
                    tracing::warn!("the rank will learn of the interrupt only at its next report: {error}");
                }
            }
            other => tracing::debug!("nothing to do for {other:?}"),
        }
    }
}

pub async fn next(commands: &mut Commands) -> Command {
    let Some(command) = commands.recv().await else { return pending().await };
    command
}

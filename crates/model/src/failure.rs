//! Why a run failed. Decisions read a [`Cause`]; the words for people are made from it last, and never read back.

mod exception;

use std::fmt;

use serde::{Deserialize, Serialize};

/// The first thing that went wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    /// `reason` in words, such as `rank 1 exited with code 3`.
    pub cause: String,
    /// The end of that rank's output, at most 2 KiB.
    pub output: String,
    /// The run started from a donor's checkpoint and never reported.
    pub loading_clone: bool,
    /// Absent from an agent or a store of 0.1.0, which had only the words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Box<Cause>>,
}

impl Failure {
    pub fn new(cause: Cause, output: String) -> Self {
        Self { cause: cause.to_string(), output, loading_clone: false, reason: Some(Box::new(cause)) }
    }

    /// The line of the output that says what went wrong.
    pub fn exception(&self) -> Option<&str> {
        match self.reason.as_ref().map(|cause| cause.kind) {
            // A program that chose to exit has most likely said why last. One that was killed had no say.
            Some(CauseKind::Exit) => exception::find(&self.output).or_else(|| exception::last_line(&self.output)),
            Some(CauseKind::Signal) | None => exception::find(&self.output),
            Some(_) => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Cause {
    /// Exit or Signal: how a process ended. OutOfMemory: the kernel killed one. Start: the command could not be run.
    /// Timeout: failures.progressTimeout passed. Store: a checkpoint could not be saved or restored. Reports: the
    /// program's reports made no result. Pod: a container died. NoProgress: too many disruptions in a row.
    pub kind: CauseKind,
    /// The rank whose process it was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    /// The process's exit code or, as a shell has it, 128 plus the number of the signal that killed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// That signal, such as SIGSEGV.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal: Option<String>,
    /// What else is known, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum CauseKind {
    Exit,
    Signal,
    OutOfMemory,
    Start,
    Timeout,
    Store,
    Reports,
    Pod,
    NoProgress,
}

impl Cause {
    /// For a cause that is no process's ending.
    pub fn new(kind: CauseKind, detail: impl Into<String>) -> Self {
        Self { kind, rank: None, exit_code: None, signal: None, detail: Some(detail.into()) }
    }

    pub const fn exit(code: i32) -> Self {
        Self { kind: CauseKind::Exit, rank: None, exit_code: Some(code), signal: None, detail: None }
    }

    pub fn signal(number: i32, name: impl Into<String>) -> Self {
        Self { kind: CauseKind::Signal, signal: Some(name.into()), ..Self::exit(128 + number) }
    }

    pub fn was_sigkill(&self) -> bool {
        self.signal.as_deref() == Some("SIGKILL")
    }
}

/// Without a rank, a process's ending reads as the words that follow "rank N".
impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(rank) = self.rank {
            write!(f, "rank {rank} ")?;
        }
        let out_of_memory = self.kind == CauseKind::OutOfMemory;
        match (&self.signal, self.exit_code) {
            _ if out_of_memory && self.was_sigkill() => f.write_str("ran out of memory (OOMKilled)")?,
            (Some(signal), _) => write!(f, "was killed by {signal}")?,
            (None, Some(code)) => write!(f, "exited with code {code}")?,
            (None, None) if self.kind == CauseKind::Start => f.write_str("could not start")?,
            (None, None) => return f.write_str(self.detail.as_deref().unwrap_or_default()),
        }
        if out_of_memory && !self.was_sigkill() {
            f.write_str(" after a process ran out of memory (OOMKilled)")?;
        }
        self.detail.iter().try_for_each(|detail| write!(f, ": {detail}"))
    }
}

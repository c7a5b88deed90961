//! A process that the agent has started, and whatever that starts. Under an external launcher several seats share it.
//!
//! ```text
//! invocation ──> Process::start ──> reaper ──> Process::exit ──> peer::Exit ──> report relay ──> lead
//!                                                   ^
//!                                       diagnosis, oom, torchrun
//! ```

pub mod gpus;
pub mod invocation;
pub mod leak;
pub mod oom;
pub mod reaper;

mod diagnosis;
mod process_tree;
mod torchrun;

use std::{
    env,
    ffi::OsStr,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Command, ExitStatus, Stdio},
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
};

use cultivar_model::{Cause, CauseKind};
use cultivar_protocol::peer::Exit;
use futures::{FutureExt, future::Shared};
use nix::{
    sys::signal::{Signal, kill, killpg},
    unistd::Pid,
};
use tokio::sync::{OnceCell, oneshot};

pub use self::process_tree::kill_descendants;
use self::{
    invocation::Invocation,
    leak::Footprint,
    process_tree::{MARK_VAR, ProcessTree},
};
use super::{
    output::{Destination, Output, Tails, masked},
    pod::Pod,
};

pub struct Process {
    /// Also names its process group.
    pid: Pid,
    tree: ProcessTree,
    status: Shared<oneshot::Receiver<ExitStatus>>,
    pub output: Output,
    /// As its present trial began.
    oom_kills_before: AtomicU64,
    signalled: AtomicBool,
    /// By the agent, and so not by the kernel.
    killed: AtomicBool,
    exit_expected: AtomicBool,
    ending: OnceCell<Ending>,
    ended: OnceCell<()>,
}

struct Ending {
    exit: Exit,
    /// The rank that a launcher blames.
    culprit: Option<u32>,
}

impl Process {
    /// Fails with the cause.
    pub fn start(pod: &Pod, invocation: &Invocation, destination: Destination) -> Result<Self, String> {
        let (program, arguments) = invocation.spec.command.split_first().ok_or("there is no command")?;
        let tree = ProcessTree::new(&pod.reaper);
        let mut command = Command::new(locate(program, invocation).unwrap_or_else(|| program.into()));
        command.arg0(program).args(arguments).current_dir(&invocation.working_dir);
        command.env_clear().envs(invocation.variables()).env(MARK_VAR, &tree.mark);
        command.process_group(0).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());

        let oom_kills_before = pod.oom_kills.count().into();
        let (child, status) = (pod.reaper.spawn(&mut command))
            .map_err(|error| diagnosis::start_failure(&error, invocation, &pod.container.working_dir))?;
        let pid = Pid::from_raw(child.id().cast_signed());
        let (stdout, stderr) = child.stdout.zip(child.stderr).expect("both are piped");
        let output = Output::start(stdout.into(), stderr.into(), destination).map_err(|error| {
            let _ = killpg(pid, Signal::SIGKILL);
            format!("cannot read its output: {error}")
        })?;
        Ok(Self {
            pid,
            tree,
            status: status.shared(),
            output,
            oom_kills_before,
            signalled: false.into(),
            killed: false.into(),
            exit_expected: false.into(),
            ending: OnceCell::new(),
            ended: OnceCell::new(),
        })
    }

    /// Readies a kept process for another trial.
    pub async fn begin_trial(&self, pod: &Pod, destination: Destination) {
        self.oom_kills_before.store(pod.oom_kills.count(), Relaxed);
        self.exit_expected.store(false, Relaxed);
        self.output.redirect(Some(destination)).await;
    }

    /// Reaches the whole process group.
    pub fn signal(&self, signal: Signal) {
        self.signalled.store(true, Relaxed);
        self.killed.fetch_or(signal == Signal::SIGKILL && self.is_alive(), Relaxed);
        // A kept process may have died long ago, and its number have gone to another seat's.
        if self.is_alive() || kill(self.pid, None).is_err() {
            // It fails only when nobody is left.
            let _ = killpg(self.pid, signal);
        }
    }

    /// Stops all that the process has started, or lets it go on.
    pub fn pause(&self, paused: bool) {
        let signal = if paused { Signal::SIGSTOP } else { Signal::SIGCONT };
        // After its exit, what is left of the group is killed, which a stopped process can be.
        for pid in self.is_alive().then(|| self.tree.members(self.pid.as_raw())).into_iter().flatten() {
            let _ = kill(Pid::from_raw(pid), signal);
        }
    }

    /// It has exited with 0, and was never signalled.
    pub fn has_succeeded(&self) -> bool {
        let status = tokio::task::unconstrained(self.status.clone()).now_or_never();
        status.is_some_and(|status| status.is_ok_and(|status| status.success())) && !self.signalled.load(Relaxed)
    }

    /// However it ends from now on, that is no failure.
    pub fn expect_exit(&self) {
        self.exit_expected.fetch_or(self.is_alive(), Relaxed);
    }

    /// Alive, and never signalled.
    pub fn is_untouched(&self) -> bool {
        self.is_alive() && !self.signalled.load(Relaxed)
    }

    fn is_alive(&self) -> bool {
        tokio::task::unconstrained(self.status.clone()).now_or_never().is_none()
    }

    pub fn footprint(&self) -> Footprint {
        leak::footprint(&self.tree.members(self.pid.as_raw()))
    }

    /// Waits for the process itself. What it left in the background runs on until [`Self::end`]. Cancel-safe.
    pub async fn reaped(&self) -> ExitStatus {
        self.status.clone().await.expect("the reaper outlives every run")
    }

    /// The exit of a rank that has said `Done`.
    pub async fn done(&self) -> Exit {
        let at_ms = now_ms();
        Exit::new(None, self.output.tails().await.join(), at_ms)
    }

    /// Waits for the exit, and tells it as that of `rank`.
    pub async fn exit(&self, pod: &Pod, invocation: &Invocation, rank: u32) -> Exit {
        let Ending { exit, culprit } = self.ending.get_or_init(|| self.examine(pod, invocation)).await;
        match (culprit, &exit.cause) {
            (Some(culprit), Some(cause)) if *culprit != rank => {
                let detail = format!("was ended by its launcher when rank {culprit} {cause}");
                // The lead names the earliest failure.
                Exit::new(Some(Cause::new(CauseKind::Signal, detail)), exit.output.clone(), exit.at_ms + 1)
            }
            _ => exit.clone(),
        }
    }

    async fn examine(&self, pod: &Pod, invocation: &Invocation) -> Ending {
        let mut status = self.reaped().await;
        let at_ms = now_ms();
        let Tails { stdout, mut stderr } = self.output.tails().await;
        let failed = !status.success() && !self.exit_expected.load(Relaxed);
        let (shape, mut culprit) = (pod.setup.shape, None);
        if failed
            && pod.setup.external_launcher
            && let Some((first, before)) = torchrun::first_failure(&stderr)
            && let Some(rank) = shape.ranks_in(pod.setup.index).nth(first.local_rank as usize)
        {
            (status, culprit, stderr) = (first.status, Some(rank), before.to_owned());
        }
        let output = Tails { stdout, stderr }.join();
        let is_alone = shape.slots == 1 && (shape.ranks_per_pod == 1 || pod.setup.external_launcher);
        let out_of_memory = failed
            && !self.killed.load(Relaxed)
            && (is_alone || diagnosis::looks_killed(status, &output))
            && pod.oom_kills.claim(self.oom_kills_before.load(Relaxed));
        let cause = diagnosis::exit_failure(status, out_of_memory).filter(|_| failed).map(|cause| Cause {
            detail: diagnosis::misplaced_file(invocation, &pod.container.working_dir, &output),
            ..cause
        });
        Ending { exit: Exit::new(cause, output, at_ms), culprit }
    }

    /// Kills whatever is left, also outside the group, and completes the logs.
    pub async fn end(&self) {
        let end = async {
            self.signal(Signal::SIGKILL);
            self.reaped().await;
            self.tree.kill_survivors().await;
            self.output.close().await;
        };
        self.ended.get_or_init(|| end).await;
    }
}

/// Searches the process's PATH. Left to the standard library, that would take a fork in place of the cheaper spawn.
fn locate(program: &OsStr, invocation: &Invocation) -> Option<PathBuf> {
    let is_bare = !program.as_encoded_bytes().contains(&b'/');
    let search_path = invocation.spec.variables.get(OsStr::new("PATH")).filter(|_| is_bare)?;
    let runs = |path: &Path| path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
    env::split_paths(search_path).map(|dir| invocation.working_dir.join(dir).join(program)).find(|path| runs(path))
}

/// The exit of a rank that never ran. What follows the first line of `cause` is some program's output.
pub fn failed_start(cause: &str) -> Exit {
    let (cause, output) = cause.split_once('\n').unwrap_or((cause, ""));
    Exit::new(Some(Cause::new(CauseKind::Start, masked(cause))), output.to_owned(), now_ms())
}

fn now_ms() -> u64 {
    jiff::Timestamp::now().as_millisecond().try_into().unwrap_or_default()
}

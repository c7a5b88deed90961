//! A rank's process, and whatever it starts.

use std::{
    collections::HashSet,
    fs,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, ExitStatus, Stdio},
};

use cultivar_protocol::{peer::Exit, process::SOCKET_VAR};
use nix::{
    sys::signal::{Signal, kill, killpg},
    unistd::Pid,
};
use tokio::{sync::oneshot, task::spawn_blocking};

use super::{diagnosis, invocation::Invocation, layout::RunPaths, output::Output};
use crate::pod::Pod;

#[derive(Clone, Copy)]
pub struct Group(Pid);

impl Group {
    pub fn signal(self, signal: Signal) {
        // It fails only when nobody is left.
        let _ = killpg(self.0, signal);
    }
}

pub struct Process {
    pub group: Group,
    /// Absent once the process has been reaped.
    status: Option<oneshot::Receiver<ExitStatus>>,
    output: Output,
    invocation: Invocation,
    socket: PathBuf,
    oom_kills_before: Option<u64>,
}

impl Process {
    /// Fails with the cause.
    pub fn start(pod: &Pod, invocation: Invocation, paths: &RunPaths) -> Result<Self, String> {
        let (program, arguments) = invocation.command.split_first().ok_or("there is no command")?;
        let mut command = Command::new(program);
        command.args(arguments).env_clear().envs(&invocation.variables).current_dir(&invocation.working_dir);
        command.process_group(0).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());

        let oom_kills_before = diagnosis::oom_kills();
        let (child, status) = (pod.reaper.spawn(&mut command))
            .map_err(|error| diagnosis::start_failure(&error, &invocation, &pod.container.working_dir))?;
        let group = Group(Pid::from_raw(child.id().cast_signed()));
        let (stdout, stderr) = child.stdout.zip(child.stderr).expect("both are piped");
        let output = Output::start(stdout.into(), stderr.into(), &paths.output).map_err(|error| {
            group.signal(Signal::SIGKILL);
            format!("cannot read its output: {error}")
        })?;
        Ok(Self { group, status: Some(status), output, invocation, socket: paths.socket.clone(), oom_kills_before })
    }

    /// Waits for the process itself. What it left in the background runs on until [`Self::end`].
    pub async fn exit(&mut self, image_dir: &Path) -> Exit {
        let status = self.reaped().await.expect("a process exits once");
        let at_ms = now_ms();
        let out_of_memory =
            !status.success() && self.oom_kills_before.is_some_and(|n| diagnosis::oom_kills() > Some(n));
        let output = self.output.tail().await;
        let failure = diagnosis::exit_failure(status, out_of_memory).map(|failure| {
            match diagnosis::misplaced_file(&self.invocation, image_dir, &output) {
                Some(hint) => format!("{failure}: {hint}"),
                None => failure,
            }
        });
        Exit { failure, output, at_ms, still_offers: false }
    }

    /// Kills whatever is left, also outside the group, and completes the logs.
    pub async fn end(mut self) {
        self.group.signal(Signal::SIGKILL);
        let mark = format!("{SOCKET_VAR}={}", self.socket.display());
        spawn_blocking(move || kill_marked(mark.as_bytes())).await.expect("killing does not panic");
        self.reaped().await;
        self.output.close().await;
    }

    async fn reaped(&mut self) -> Option<ExitStatus> {
        let status = self.status.as_mut()?.await.expect("the reaper outlives every run");
        self.status = None;
        Some(status)
    }
}

/// The exit of a rank that never ran.
pub fn failed_start(cause: &str) -> Exit {
    Exit {
        failure: Some(format!("could not start: {cause}")),
        output: String::new(),
        at_ms: now_ms(),
        still_offers: false,
    }
}

fn now_ms() -> u64 {
    jiff::Timestamp::now().as_millisecond().try_into().unwrap_or_default()
}

/// Daemons and torchrun's workers leave the process group, and would keep their GPU memory into the next trial. They
/// still carry the run's own socket in their environment, which tells them from what a hook or `kubectl exec` started.
fn kill_marked(mark: &[u8]) {
    let is_marked = |pid: &i32| {
        // Empty in the middle of an exec, and after `env -i`.
        fs::read(format!("/proc/{pid}/environ"))
            .is_ok_and(|variables| variables.is_empty() || variables.split(|byte| *byte == 0).any(|one| one == mark))
    };
    let mut killed = HashSet::new();
    // Again after each find, because the process may have forked since the listing.
    loop {
        let found: Vec<i32> = descendants().into_iter().filter(|pid| !killed.contains(pid)).filter(is_marked).collect();
        if found.is_empty() {
            return;
        }
        for pid in found {
            let _ = kill(Pid::from_raw(pid), Signal::SIGKILL);
            killed.insert(pid);
        }
    }
}

/// The processes below the agent. None can slip away, since orphans come back to it.
fn descendants() -> Vec<i32> {
    let with_parent = |entry: fs::DirEntry| {
        let pid: i32 = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // `pid (name) state parent …`, where the name may hold anything.
        let parent: i32 = String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?;
        Some((pid, parent))
    };
    let mut others: Vec<_> = fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(with_parent).collect();
    let (mut found, mut unvisited) = (Vec::new(), vec![Pid::this().as_raw()]);
    while let Some(ancestor) = unvisited.pop() {
        for (child, _) in others.extract_if(.., |(_, parent)| *parent == ancestor) {
            found.push(child);
            unvisited.push(child);
        }
    }
    found
}

//! A pod's own work. The agent runs as a follower, and the test plays its lead.

mod checkpoints;
mod files;
mod joining;
mod launcher;
mod limits;
mod processes;
mod reports;
mod reuse;
mod seats;

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Write},
    net::{Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
    process::{self, Child, ExitStatus},
    thread,
};

use cultivar_model::{CheckpointId, Metrics, RestoreMode, Run};
use cultivar_protocol::{
    ArtifactFilter,
    control::{Down, LeadAddress, Up},
    peer::{Command, Event, Exit, Join, Launch, Seat},
    pod::{POD_IP_VAR, SETUP_VAR, Setup, Shape, StoreLocation},
    process::Verdict,
};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tempfile::TempDir;

use crate::link::{Link, PATIENCE, certificate, eventually};

const SDK: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../python/src");
const CONTINUE: Command = Command::Verdict(Verdict::Continue);
const LEAVE: Command = Command::Verdict(Verdict::Leave);

/// `note WORDS` tells the test something, by way of a report.
const PRELUDE: &str = r#"
report() { cultivar-agent report "$@"; }
note() { report "note=$*"; }
"#;

fn id(sequence: u64) -> CheckpointId {
    CheckpointId { run: Run { incarnation: 1, number: 1 }, sequence }
}

fn checkpoint(sequence: u64) -> String {
    format!("tour/tour-0/checkpoints/{}", id(sequence))
}

fn launch_of(trial: &str) -> Launch {
    Launch { trial: trial.into(), folder: Some(format!("tour/{trial}")), ..launch() }
}

/// The tests' Python, which has PyTorch.
fn python() -> String {
    let wrapper = std::env::var("CULTIVAR_PYTHON").expect("CULTIVAR_PYTHON is not set; run `./dev test unit`");
    let output = process::Command::new(wrapper).args(["-c", "import sys; print(sys.executable)"]).output().unwrap();
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

fn launch() -> Launch {
    Launch {
        run: Run { incarnation: 1, number: 1 },
        trial: "tour-0".into(),
        folder: Some("tour/tour-0".into()),
        params: [].into(),
        seed: 7,
        iteration: 0,
        source: None,
        restore: RestoreMode::Own,
        artifacts: ArtifactFilter { include: vec![], exclude: vec![], max_bytes: 1 << 30 },
        hosts: vec![Ipv4Addr::new(127, 0, 0, 2).into(), Ipv4Addr::LOCALHOST.into()],
        reports: true,
        stdout: None,
    }
}

/// The paths of the files under a folder, sorted.
fn files_in(folder: &Path) -> Vec<String> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    let files = entries.filter(|entry| !entry.file_type().is_dir());
    files.map(|file| file.path().strip_prefix(folder).unwrap().to_str().unwrap().to_owned()).collect()
}

fn is_running(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

fn await_end_of(pid: &str) {
    let pid: u32 = pid.parse().unwrap();
    eventually("a process to be killed and reaped", || (!Path::new(&format!("/proc/{pid}")).exists()).then_some(()));
}

/// Pod 1 of 2. Its folder holds `home`, `store`, `image` (the container's working directory) and the pod's `log`.
struct Worker {
    agent: Child,
    operator: TcpListener,
    operator_link: Link,
    lead: Option<(TcpListener, Link)>,
    folder: TempDir,
    /// The one that commands go to and events are taken from.
    seat: Seat,
    /// Events that came while another seat's were awaited.
    set_aside: Vec<(Seat, Event)>,
}

impl Worker {
    /// A joined pod whose rank runs this script.
    fn with_script(script: &str) -> Self {
        Self::with_setup(script, |_| ())
    }

    fn with_setup(script: &str, adjust: impl FnOnce(&mut Setup)) -> Self {
        Self::joined(&["sh", "-c", &format!("{PRELUDE}{script}")], adjust)
    }

    fn with_command(command: &[&str]) -> Self {
        Self::joined(command, |_| ())
    }

    fn joined(command: &[&str], adjust: impl FnOnce(&mut Setup)) -> Self {
        let mut worker = Self::unjoined(command, adjust);
        worker.join("key");
        worker
    }

    fn unjoined(command: &[&str], adjust: impl FnOnce(&mut Setup)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name).to_str().unwrap().to_owned();
        for name in ["home", "store", "image"] {
            fs::create_dir(path(name)).unwrap();
        }
        fs::write(path("token"), "secret\n").unwrap();
        let operator = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let mut setup = Setup {
            operator: operator.local_addr().unwrap().to_string(),
            operator_certificate: certificate(),
            index: 1,
            shape: Shape { replicas: 2, ..Shape::SINGLE },
            reuse_processes: false,
            external_launcher: false,
            store: Some(StoreLocation::Volume { root: path("store") }),
            home: path("home"),
            staging: None,
            token_path: path("token"),
            keep_working_dir: false,
            own_rank_variables: Vec::new(),
            code: None,
            setup_command: Vec::new(),
            grace_seconds: 300,
        };
        adjust(&mut setup);
        let log = File::options().create(true).append(true).open(path("log")).unwrap();
        let agent = process::Command::new(env!("CARGO_BIN_EXE_cultivar-agent"))
            .args(["run", "--"])
            .args(command)
            .env_clear()
            .envs([("PATH", "/usr/bin:/bin"), (POD_IP_VAR, "127.0.0.1"), ("TEST_DIR", &path(""))])
            .envs([("PYTHONPATH", SDK), ("PYTHONDONTWRITEBYTECODE", "1")])
            .env(SETUP_VAR, serde_json::to_string(&setup).unwrap())
            .current_dir(path("image"))
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .unwrap();
        let seat = setup.shape.seats_in(setup.index).next().unwrap();
        Self { agent, operator_link: Self::greeted(&operator), operator, lead: None, folder, seat, set_aside: vec![] }
    }

    fn greeted(operator: &TcpListener) -> Link {
        let mut link = Link::accept(operator);
        let Up::Hello(hello) = link.receive() else { panic!("the agent began without a hello") };
        assert_eq!((hello.token.as_str(), hello.lead), ("secret", None));
        link
    }

    /// Becomes a new lead and has the operator announce it. Hands back the old lead's connection, still open.
    fn join(&mut self, key: &str) -> Option<(TcpListener, Link)> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        self.operator_link.send(&Down::Lead(LeadAddress {
            address: listener.local_addr().unwrap(),
            key: key.into(),
            certificate: certificate(),
        }));
        self.admit(listener, key)
    }

    fn admit(&mut self, listener: TcpListener, key: &str) -> Option<(TcpListener, Link)> {
        let mut link = Link::accept(&listener);
        assert_eq!(link.receive::<Join>(), Join { key: key.into(), index: 1, host: Ipv4Addr::LOCALHOST.into() });
        self.lead.replace((listener, link))
    }

    fn at(&mut self, slot: u32, rank: u32) -> &mut Self {
        self.seat = Seat { slot, rank };
        self
    }

    fn send(&mut self, command: &Command) {
        self.lead.as_mut().unwrap().1.send(&(self.seat, command));
    }

    #[track_caller]
    fn event(&mut self) -> Event {
        loop {
            if let Some(found) = self.set_aside.iter().position(|(seat, _)| *seat == self.seat) {
                return self.set_aside.remove(found).1;
            }
            self.set_aside.push(self.lead.as_mut().unwrap().1.receive());
        }
    }

    #[track_caller]
    fn prepare(&mut self, launch: Launch) -> Event {
        self.send(&Command::Prepare(Box::new(launch)));
        self.event()
    }

    #[track_caller]
    fn start(&mut self, launch: Launch) {
        self.start_as(launch, false);
    }

    /// `warm` is what the seat must offer, and is then told.
    #[track_caller]
    fn start_as(&mut self, launch: Launch, warm: bool) {
        assert_eq!(self.prepare(launch), Event::Prepared { warm });
        self.send(&Command::Start { master_port: 29500, warm });
    }

    #[track_caller]
    fn reported(&mut self) -> Metrics {
        match self.event() {
            Event::Reported { metrics, .. } => metrics,
            other => panic!("expected a report, got {other:?}"),
        }
    }

    /// The script's next note. The script waits until it is sent a verdict.
    #[track_caller]
    fn held_note(&mut self) -> String {
        let note = &self.reported()["note"];
        note.as_str().map_or_else(|| note.to_string(), Into::into)
    }

    #[track_caller]
    fn note(&mut self) -> String {
        let note = self.held_note();
        self.send(&CONTINUE);
        note
    }

    /// Saves what is on offer, and waits until it is stored.
    #[track_caller]
    fn save(&mut self, sequence: u64) -> Vec<cultivar_model::StoredFile> {
        self.send(&Command::Save { id: id(sequence) });
        assert_eq!(self.event(), Event::Staged { id: id(sequence) });
        match self.event() {
            Event::Stored { id: stored, files } if stored == id(sequence) => files,
            other => panic!("expected the checkpoint to be stored, got {other:?}"),
        }
    }

    #[track_caller]
    fn exited(&mut self) -> Exit {
        match self.event() {
            Event::Exited(exit) => exit,
            other => panic!("expected an exit, got {other:?}"),
        }
    }

    /// The output of a rank that succeeded.
    #[track_caller]
    fn succeeded(&mut self) -> String {
        let exit = self.exited();
        assert_eq!(exit.failure, None, "{}", exit.output);
        exit.output
    }

    #[track_caller]
    fn finish_seat(&mut self) {
        self.send(&Command::Finish);
        assert_eq!(self.event(), Event::Finished);
    }

    /// For the pod's only run, or its last.
    #[track_caller]
    fn finish(&mut self) {
        self.finish_seat();
        assert_eq!(self.files_of_runs(), [""; 0]);
    }

    /// All that is in the pod's home, but for its Python package.
    fn files_of_runs(&self) -> Vec<String> {
        files_in(&self.path("home")).into_iter().filter(|file| !file.starts_with("python/")).collect()
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    #[track_caller]
    fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    /// Puts a file where the store belongs, so every write to the store fails until it is mended.
    fn break_store(&self) {
        fs::rename(self.path("store"), self.path("away")).unwrap();
        fs::write(self.path("store"), "").unwrap();
    }

    fn mend_store(&self) {
        // In one step: a store that is missing for a moment would be another trouble.
        let (here, flags) = (nix::fcntl::AT_FDCWD, nix::fcntl::RenameFlags::RENAME_EXCHANGE);
        nix::fcntl::renameat2(here, &self.path("away"), here, &self.path("store"), flags).unwrap();
    }

    fn terminate(&self) {
        kill(Pid::from_raw(self.agent.id().cast_signed()), Signal::SIGTERM).unwrap();
    }

    fn agent_exit(&mut self) -> ExitStatus {
        eventually("the agent to exit", || self.agent.try_wait().unwrap())
    }
}

impl Drop for Worker {
    /// A terminating agent that has no lead kills its rank and exits.
    fn drop(&mut self) {
        self.lead = None;
        if self.agent.try_wait().unwrap().is_none() {
            self.terminate();
            self.agent_exit();
        }
        if thread::panicking() {
            eprintln!("the pod's log:\n{}", self.read("log"));
        }
    }
}

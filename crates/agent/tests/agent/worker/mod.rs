//! A pod's own work. The agent runs as a follower, and the test plays its lead.

mod checkpoints;
mod files;
mod joining;
mod processes;
mod reports;

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, ErrorKind, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::{self, Child, ExitStatus},
    thread,
    time::{Duration, Instant},
};

use cultivar_protocol::{
    ArtifactFilter, CheckpointId, Metrics, RestoreMode, Run,
    control::{Down, LeadAddress, Up},
    peer::{Command, Event, Exit, Join, Launch, Seat},
    pod::{POD_IP_VAR, SETUP_VAR, Setup, Shape, StoreLocation},
    process::Verdict,
};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde::{Serialize, de::DeserializeOwned};
use tempfile::TempDir;

/// Only there to turn a hang into a failure.
const PATIENCE: Duration = Duration::from_mins(1);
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

const SEAT: Seat = Seat { slot: 0, rank: 1 };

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

fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

/// The paths of the files under a folder, sorted.
fn files_in(folder: &Path) -> Vec<String> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    let files = entries.filter(|entry| !entry.file_type().is_dir());
    files.map(|file| file.path().strip_prefix(folder).unwrap().to_str().unwrap().to_owned()).collect()
}

fn await_end_of(pid: &str) {
    let pid: u32 = pid.parse().unwrap();
    eventually("a process to be killed and reaped", || (!Path::new(&format!("/proc/{pid}")).exists()).then_some(()));
}

struct Link(BufReader<TcpStream>);

impl Link {
    fn accept(listener: &TcpListener) -> Self {
        listener.set_nonblocking(true).unwrap();
        let (stream, _) = eventually("the agent to connect", || match listener.accept() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => None,
            result => Some(result.unwrap()),
        });
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(BufReader::new(stream))
    }

    fn send(&mut self, message: &impl Serialize) {
        let line = serde_json::to_string(message).unwrap() + "\n";
        self.0.get_mut().write_all(line.as_bytes()).unwrap();
    }

    #[track_caller]
    fn receive<T: DeserializeOwned>(&mut self) -> T {
        let mut line = String::new();
        self.0.read_line(&mut line).expect("the agent went quiet");
        serde_json::from_str(&line).unwrap()
    }
}

/// Pod 1 of 2. Its folder holds `home`, `store`, `image` (the container's working directory) and the pod's `log`.
struct Worker {
    agent: Child,
    operator: TcpListener,
    operator_link: Link,
    lead: Option<(TcpListener, Link)>,
    folder: TempDir,
}

impl Worker {
    /// A joined pod whose rank runs this script.
    fn with_script(script: &str) -> Self {
        Self::with_command(&["sh", "-c", &format!("{PRELUDE}{script}")])
    }

    fn with_command(command: &[&str]) -> Self {
        let mut worker = Self::unjoined(command, |_| ());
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
            index: 1,
            shape: Shape { replicas: 2, ..Shape::SINGLE },
            reuse_processes: false,
            external_launcher: false,
            store: Some(StoreLocation::Volume { root: path("store") }),
            home: path("home"),
            staging: None,
            token_path: path("token"),
            keep_working_dir: false,
            grace_seconds: 300,
        };
        adjust(&mut setup);
        let log = File::options().create(true).append(true).open(path("log")).unwrap();
        let agent = process::Command::new(env!("CARGO_BIN_EXE_cultivar-agent"))
            .args(["run", "--"])
            .args(command)
            .env_clear()
            .envs([("PATH", "/usr/bin:/bin"), (POD_IP_VAR, "127.0.0.1"), ("TEST_DIR", &path(""))])
            .env(SETUP_VAR, serde_json::to_string(&setup).unwrap())
            .current_dir(path("image"))
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .unwrap();
        Self { agent, operator_link: Self::greeted(&operator), operator, lead: None, folder }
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
        self.operator_link.send(&Down::Lead(LeadAddress { address: listener.local_addr().unwrap(), key: key.into() }));
        self.admit(listener, key)
    }

    fn admit(&mut self, listener: TcpListener, key: &str) -> Option<(TcpListener, Link)> {
        let mut link = Link::accept(&listener);
        assert_eq!(link.receive::<Join>(), Join { key: key.into(), index: 1, host: Ipv4Addr::LOCALHOST.into() });
        self.lead.replace((listener, link))
    }

    fn send(&mut self, command: &Command) {
        self.lead.as_mut().unwrap().1.send(&(SEAT, command));
    }

    #[track_caller]
    fn event(&mut self) -> Event {
        let (seat, event): (Seat, Event) = self.lead.as_mut().unwrap().1.receive();
        assert_eq!(seat, SEAT);
        event
    }

    #[track_caller]
    fn prepare(&mut self, launch: Launch) -> Event {
        self.send(&Command::Prepare(Box::new(launch)));
        self.event()
    }

    #[track_caller]
    fn start(&mut self, launch: Launch) {
        assert_eq!(self.prepare(launch), Event::Prepared { warm: false });
        self.send(&Command::Start { master_port: 29500, warm: false });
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
    fn save(&mut self, sequence: u64) -> Vec<cultivar_protocol::StoredFile> {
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
    fn finish(&mut self) {
        self.send(&Command::Finish);
        assert_eq!(self.event(), Event::Finished);
        assert_eq!(files_in(&self.path("home")), [""; 0]);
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

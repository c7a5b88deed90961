//! A whole worker group of two real agents. The test plays the operator.

mod printed;
mod runs;
mod saved;

use std::{
    fs::{self, File},
    net::{Ipv4Addr, TcpListener},
    path::PathBuf,
    process::{self, Child, ExitStatus},
    thread,
};

use cultivar_model::{CheckpointRef, Ending, Keep, Mode, Objective, Run, RunState, Score, TrialReport};
use cultivar_protocol::{
    Settings,
    control::{Assignment, Barrier, Down, Due, LeadAddress, Need, Orders, Report, Up},
    pod::{POD_IP_VAR, SETUP_VAR, Setup, Shape, StoreLocation},
};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;
use tempfile::TempDir;

use crate::link::{Link, certificate, eventually};
const REPLICAS: u32 = 2;

/// A model is a sum for each rank, and `step` adds the parameter `gain` to it. Rank 1 starts from 1000.
const PRELUDE: &str = r#"
sum=$((RANK * 1000)); i=$CULTIVAR_ITERATION
[ -z "$CULTIVAR_RESTORE_DIR" ] || sum=$(cat "$CULTIVAR_RESTORE_DIR/sum")
step() {
    i=$((i + 1)); sum=$((sum + PARAM_gain))
    mkdir -p model; echo $sum > model/sum
    cultivar-agent report --checkpoint model score=$sum || exit 0
}
"#;

fn round_at(iteration: u64) -> Barrier {
    Barrier { number: iteration, due: Due::Iteration(iteration), need: Need::Checkpoint }
}

fn assignment(trial: &str, number: u32, gain: i32) -> Assignment {
    Assignment::plain(
        trial,
        format!("uid-{trial}"),
        Run { incarnation: 1, number },
        [("gain".to_owned(), gain.into())].into(),
        1,
    )
}

struct Group {
    folder: TempDir,
    script: String,
    listener: TcpListener,
    agents: Vec<Child>,
    /// By pod.
    links: Vec<Link>,
    orders: Orders,
}

impl Group {
    /// By default every iteration is saved, and only the latest is kept.
    fn start(script: &str, adjust: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = Settings {
            folder: Some("tour".into()),
            objective: Some(Objective { metric: "score".into(), mode: Mode::Maximize, score: Score::Best }),
            keep: Keep { best: 0, latest: 1 },
            ..Settings::default()
        };
        adjust(&mut settings);
        let mut group = Self {
            folder: tempfile::tempdir().unwrap(),
            script: format!("{PRELUDE}{script}"),
            listener: TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap(),
            agents: Vec::new(),
            links: Vec::new(),
            orders: Orders {
                acknowledged: 0,
                settings,
                assignments: vec![],
                holds: vec![],
                heartbeat: None,
                tracking: None,
                chore: None,
            },
        };
        group.listener.set_nonblocking(true).unwrap();
        fs::create_dir(group.path("store")).unwrap();
        fs::write(group.path("token"), "secret").unwrap();
        group.replace_pods();
        group
    }

    /// Brings up new pods with nothing assigned, and waits until they are ready.
    fn replace_pods(&mut self) {
        self.stop_pods();
        (self.orders.assignments, self.orders.acknowledged) = (Vec::new(), 0);
        self.agents = (0..REPLICAS).map(|index| self.spawn(index)).collect();
        self.introduce_pods();
        self.wait_until(|report| report.ready.then_some(()));
    }

    fn spawn(&self, index: u32) -> Child {
        let path = |name: &str| self.path(name).to_str().unwrap().to_owned();
        let home = path(&format!("home-{index}"));
        fs::create_dir_all(&home).unwrap();
        let setup = Setup {
            operator: self.listener.local_addr().unwrap().to_string(),
            operator_certificate: certificate(),
            index,
            shape: Shape { replicas: REPLICAS, ..Shape::SINGLE },
            reuse_processes: false,
            external_launcher: false,
            store: Some(StoreLocation::Volume { root: path("store") }),
            home,
            staging: None,
            token_path: path("token"),
            keep_working_dir: false,
            own_rank_variables: Vec::new(),
            code: None,
            setup_command: Vec::new(),
            grace_seconds: 100,
        };
        let log = File::options().create(true).append(true).open(path("log")).unwrap();
        process::Command::new(env!("CARGO_BIN_EXE_cultivar-agent"))
            .args(["run", "--", "sh", "-c", &self.script])
            .env_clear()
            .envs([("PATH", "/usr/bin:/bin"), (POD_IP_VAR, "127.0.0.1"), ("TEST_DIR", &path(""))])
            .env(SETUP_VAR, serde_json::to_string(&setup).unwrap())
            .current_dir(self.folder.path())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .unwrap()
    }

    /// Takes each pod's call, and tells the follower where its lead is.
    fn introduce_pods(&mut self) {
        let mut calls: Vec<_> = (0..REPLICAS).map(|_| self.accept()).collect();
        calls.sort_by_key(|(_, lead)| lead.is_none());
        let address = calls[0].1.clone().unwrap();
        self.links = calls.into_iter().map(|(link, _)| link).collect();
        self.links[1].send(&Down::Lead(address));
    }

    fn accept(&self) -> (Link, Option<LeadAddress>) {
        let mut link = Link::accept(&self.listener);
        let Up::Hello(hello) = link.receive() else { panic!("an agent began without a hello") };
        (link, hello.lead)
    }

    fn assign(&mut self, assignment: Assignment) {
        self.orders.assignments = vec![assignment];
        self.send_orders();
    }

    fn send_orders(&mut self) {
        self.links[0].send(&Down::Orders(Box::new(self.orders.clone())));
    }

    /// Acknowledges reports, holding what they name and what a clone needs, until one has what `look` looks for.
    #[track_caller]
    fn wait_until<T>(&mut self, look: impl Fn(&Report) -> Option<T>) -> T {
        loop {
            let Up::Report(report) = self.links[0].receive() else { panic!("a second hello") };
            let sources = self.orders.assignments.iter().filter_map(|run| Some(run.clone.clone()?.source));
            self.orders.holds = report.trials.iter().flat_map(named).chain(sources).collect();
            self.orders.acknowledged = report.sequence;
            self.send_orders();
            if let Some(found) = look(&report) {
                return found;
            }
        }
    }

    /// The first report of the assigned run that passes the test.
    #[track_caller]
    fn wait_for(&mut self, test: impl Fn(&TrialReport) -> bool) -> TrialReport {
        let Assignment { uid, run, .. } = self.orders.assignments[0].clone();
        self.wait_until(|report| report.trials.iter().find(|t| (&t.uid, t.run) == (&uid, run) && test(t)).cloned())
    }

    #[track_caller]
    fn ending(&mut self) -> Ending {
        match self.wait_for(|trial| matches!(trial.state, RunState::Ended { .. })).state {
            RunState::Ended { ending, .. } => ending,
            _ => unreachable!(),
        }
    }

    fn signal(&self, pod: usize, signal: Signal) {
        kill(Pid::from_raw(self.agents[pod].id().cast_signed()), signal).unwrap();
    }

    fn exit_of(&mut self, pod: usize) -> ExitStatus {
        eventually("an agent to exit", || self.agents[pod].try_wait().unwrap())
    }

    fn stop_pods(&mut self) {
        for pod in 0..self.agents.len() {
            if self.agents[pod].try_wait().unwrap().is_none() {
                self.signal(pod, Signal::SIGTERM);
            }
        }
        for pod in 0..self.agents.len() {
            self.exit_of(pod);
        }
        self.links.clear();
        // Calls from the pods that have just gone.
        while self.listener.accept().is_ok() {}
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    #[track_caller]
    fn read(&self, trial: &str, file: &str) -> String {
        fs::read_to_string(self.path(&format!("store/tour/{trial}/{file}"))).unwrap()
    }

    /// The score of each row of `result.json`, which must hold every iteration once.
    fn scores(&self, trial: &str) -> Vec<f64> {
        let rows: Vec<Value> = self.read(trial, "result.json").lines().map(|line| line.parse().unwrap()).collect();
        assert!(rows.iter().zip(1..).all(|(row, iteration)| row["training_iteration"] == iteration), "{rows:?}");
        rows.iter().map(|row| row["score"].as_f64().unwrap()).collect()
    }

    fn checkpoint_folders(&self, trial: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.path(&format!("store/tour/{trial}/checkpoints"))).unwrap();
        let mut folders: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        folders.sort();
        folders
    }

    /// The ranks' sums in each checkpoint folder, all of which must be committed.
    fn sums(&self, trial: &str) -> Vec<[i64; 2]> {
        let sums = |folder: PathBuf| {
            assert!(folder.join("manifest.json").exists(), "{} is debris", folder.display());
            ["rank_0/sum", "rank_1/sum"]
                .map(|file| fs::read_to_string(folder.join(file)).unwrap().trim().parse().unwrap())
        };
        self.checkpoint_folders(trial).into_iter().map(sums).collect()
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("the pods' log:\n{}", fs::read_to_string(self.path("log")).unwrap_or_default());
            for agent in &mut self.agents {
                let _ = agent.kill().and_then(|()| agent.wait());
            }
        } else {
            self.stop_pods();
        }
    }
}

fn named(report: &TrialReport) -> Vec<CheckpointRef> {
    let ids = report.progress.iter().flat_map(|at| [at.latest, at.best.as_ref().and_then(|best| best.checkpoint)]);
    ids.flatten().map(|id| CheckpointRef { trial: report.trial.clone(), id }).collect()
}

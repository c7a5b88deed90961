//! An agent on loopback, and just enough of an operator to give it one run after another.

use std::{
    env, fs,
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    path::Path,
    process::{Child, Command},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use cultivar_model::{Ending, Metrics, Run, RunState, score};
use cultivar_protocol::{
    Settings,
    control::{Assignment, Down, Orders, Up},
    pod::{POD_IP_VAR, SETUP_VAR, Setup, Shape, StoreLocation},
};
use cultivar_tls::Credentials;
use serde_json::json;
use tokio_rustls::rustls::{ServerConnection, StreamOwned};

use crate::{
    text,
    trainer::{HELD, SAVE_PARAM, SAVED_AT, STARTED_AT, Save, now},
};

pub struct Worker {
    agent: Child,
    link: BufReader<StreamOwned<ServerConnection, TcpStream>>,
    acknowledged: u64,
    runs: u32,
}

/// In seconds.
pub struct Saved {
    /// The time in `report`, less that in the program's own `save`.
    pub held: f64,
    /// From the end of `save` until the operator hears of the commit.
    pub committed_after: f64,
}

struct Finished {
    metrics: Metrics,
    committed_at: Option<f64>,
}

impl Finished {
    fn reading(&self, name: &str) -> Result<f64> {
        score(&self.metrics, name).with_context(|| format!("the trainer did not report {name}"))
    }
}

impl Worker {
    pub fn start(agent: &Path, scratch: &Path, store: &StoreLocation) -> Result<Self> {
        let (listener, token) = (TcpListener::bind("127.0.0.1:0")?, scratch.join("token"));
        fs::write(&token, "token")?;
        let credentials = Credentials::generate();
        let setup = Setup {
            operator: listener.local_addr()?.to_string(),
            operator_certificate: credentials.certificate.clone(),
            index: 0,
            shape: Shape::SINGLE,
            reuse_processes: false,
            external_launcher: false,
            store: Some(store.clone()),
            home: text(&scratch.join("home"))?.into(),
            staging: None,
            token_path: text(&token)?.into(),
            keep_working_dir: false,
            own_rank_variables: Vec::new(),
            code: None,
            setup_command: Vec::new(),
            grace_seconds: 1,
        };
        let mut agent = Command::new(agent)
            .args(["run", "--", text(&env::current_exe()?)?, "train"])
            .env(SETUP_VAR, serde_json::to_string(&setup)?)
            .envs([(POD_IP_VAR, "127.0.0.1"), ("CULTIVAR_LOG", "warn")])
            .spawn()
            .with_context(|| format!("cannot run {}", agent.display()))?;
        listener.set_nonblocking(true)?;
        loop {
            if let Ok((link, _)) = listener.accept() {
                link.set_nodelay(true)?;
                let link = StreamOwned::new(ServerConnection::new(credentials.server()?)?, link);
                return Ok(Self { agent, link: BufReader::new(link), acknowledged: 0, runs: 0 });
            }
            ensure!(agent.try_wait()?.is_none(), "the agent ended before it connected");
            thread::sleep(Duration::from_millis(10));
        }
    }

    /// Runs a new trial, which saves once. Its queue is empty, since the trial before has ended.
    pub fn save(&mut self, trial: &str, save: &Save) -> Result<Saved> {
        let run = self.run(trial, save)?;
        let committed_at = run.committed_at.context("no checkpoint was committed")?;
        Ok(Saved { held: run.reading(HELD)?, committed_after: committed_at - run.reading(SAVED_AT)? })
    }

    /// Runs a saved trial again, and gives the seconds from the order until its process has started.
    pub fn restore(&mut self, trial: &str, save: &Save) -> Result<f64> {
        let ordered_at = now();
        let run = self.run(trial, save)?;
        Ok(run.reading(STARTED_AT)? - ordered_at)
    }

    pub fn peak_memory_mib(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.agent.id()))?;
        let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        Ok(kib.context("the agent's status has no VmHWM")?.trim().parse::<f64>()? / 1024.0)
    }

    fn run(&mut self, trial: &str, save: &Save) -> Result<Finished> {
        self.runs += 1;
        let assignment = Assignment::plain(
            trial,
            trial.into(),
            Run { incarnation: 1, number: self.runs },
            [(SAVE_PARAM.to_owned(), json!(save))].into(),
            0,
        );
        let mut committed_at = None;
        loop {
            if self.acknowledged > 0 {
                self.order(&assignment)?;
            }
            let mut line = String::new();
            ensure!(self.link.read_line(&mut line)? > 0, "the agent hung up");
            let Up::Report(report) = serde_json::from_str(&line)? else { continue };
            self.acknowledged = report.sequence;
            let Some(run) = report.trials.into_iter().find(|run| run.uid == trial && run.run == assignment.run) else {
                continue;
            };
            if let Some(problem) = run.problem {
                bail!("{trial}: {problem}");
            }
            let progress = run.progress.unwrap_or_default();
            committed_at = committed_at.or(progress.latest.map(|_| now()));
            if let RunState::Ended { ending, .. } = run.state {
                ensure!(ending == Ending::Completed, "{trial} ended with {ending:?}");
                return Ok(Finished { metrics: progress.metrics, committed_at });
            }
        }
    }

    fn order(&mut self, assignment: &Assignment) -> Result<()> {
        let settings = Settings {
            folder: Some("bench".into()),
            // Raised for each run, since only that takes up a trial that has completed.
            iterations: Some(u64::from(self.runs) + 1),
            ..Settings::default()
        };
        let orders = Down::Orders(Box::new(Orders {
            acknowledged: self.acknowledged,
            settings,
            assignments: vec![assignment.clone()],
            holds: Vec::new(),
            heartbeat: None,
            tracking: None,
            chore: None,
        }));
        Ok(self.link.get_mut().write_all(format!("{}\n", json!(orders)).as_bytes())?)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.agent.kill().and_then(|()| self.agent.wait());
    }
}

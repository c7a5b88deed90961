//! Everything around the machine. Work waits in lanes, which a test can stall to choose the order of events.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    net::Ipv4Addr,
};

use cultivar_protocol::{
    ArtifactFilter, CheckpointId, CheckpointRef, Keep, Metrics, Mode, Objective, Ranks, RestoreMode, Run, SavePolicy,
    Score, Settings, StopRules, StoredFile,
    control::{Assignment, Barrier, Directive, Due, Need, Orders, Report, TrialReport},
    metric_value,
    peer::{Command, Event, Exit, Launch, Seat, Source},
    pod::Shape,
    process::Verdict,
};

use super::store::FakeStore;
use crate::lead::machine::{
    Lead,
    job::{Delete, Job, TrialFolder, Write},
    turn::{Effect, Input, Millis},
};

pub const GRACE: Millis = 100_000;
pub const CONTINUE: Command = Command::Verdict(Verdict::Continue);
pub const LEAVE: Command = Command::Verdict(Verdict::Leave);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    Writes,
    Deletes,
    Operator,
    Pod(usize),
    Uploads(usize),
}

pub enum Work {
    Write(Box<Write>),
    Delete(Delete),
    Report(Box<Report>),
    Command(usize, Command),
    Upload(usize, CheckpointId),
}

#[derive(Clone, Default)]
pub struct Pod {
    pub commands: Vec<Command>,
    pub launch: Option<Launch>,
    pub alive: bool,
    /// Its process doesn't exit when told to leave, nor on SIGTERM.
    pub stubborn: bool,
    pub save_error: Option<String>,
}

pub struct Sim {
    lead: Lead,
    now: Millis,
    wake: Option<Millis>,
    pub queue: VecDeque<(Lane, Work)>,
    stalled: BTreeSet<Lane>,
    pub folder: Option<TrialFolder>,
    pub store: FakeStore,
    pub pods: Vec<Pod>,
    pub orders: Orders,
    /// Holds beside those that the recorded reports name.
    pub pins: Vec<CheckpointRef>,
    /// What the operator has recorded, by trial.
    pub recorded: BTreeMap<String, TrialReport>,
    /// As sent, recorded or not.
    pub reports: Vec<Report>,
    /// Chores and heartbeats.
    pub errands: Vec<Effect>,
}

/// Each pod here has one seat.
fn seat(pod: usize) -> Seat {
    Seat { slot: 0, rank: pod.try_into().unwrap() }
}

fn shape(replicas: usize) -> Shape {
    Shape { replicas: replicas.try_into().unwrap(), ..Shape::SINGLE }
}

pub fn run(number: u32) -> Run {
    Run { incarnation: 1, number }
}

pub fn id(number: u32, sequence: u64) -> CheckpointId {
    CheckpointId { run: run(number), sequence }
}

pub fn checkpoint(trial: &str, number: u32, sequence: u64) -> CheckpointRef {
    CheckpointRef { trial: trial.into(), id: id(number, sequence) }
}

pub fn round_at(iteration: u64) -> Barrier {
    Barrier { number: iteration, due: Due::Iteration(iteration), need: Need::Checkpoint }
}

pub fn assignment(trial: &str, number: u32) -> Assignment {
    Assignment {
        trial: trial.into(),
        uid: format!("uid-{trial}"),
        run: run(number),
        params: [("lr".to_owned(), number.into())].into(),
        seed: 1,
        clone: None,
        lineage: None,
        barrier: None,
        directive: Directive::Continue,
        reached: 0,
        restart_cause: None,
        record: serde_json::Value::Null,
    }
}

pub fn scored(score: f64, offers: bool) -> Event {
    Event::Reported { metrics: Metrics::from([("score".to_owned(), metric_value(score))]), offers, last: false }
}

impl Sim {
    /// By default every iteration is saved, and the best and the latest are kept.
    pub fn new(replicas: usize, adjust: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = Settings {
            folder: Some("tour".into()),
            objective: Some(Objective { metric: "score".into(), mode: Mode::Maximize, score: Score::Best }),
            iterations: None,
            stop: StopRules::default(),
            save: SavePolicy { every: 1, period_ms: 0, on_improvement: false, max_pending: 2 },
            keep: Keep { best: 1, latest: 1 },
            restore: RestoreMode::Own,
            initial_checkpoint: None,
            artifacts: ArtifactFilter { include: Vec::new(), exclude: Vec::new(), max_bytes: 0 },
            ranks: Ranks::All,
            stdout: None,
            progress_timeout_ms: None,
            progress_interval_ms: 0,
        };
        adjust(&mut settings);
        let mut sim = Self {
            lead: Lead::new(shape(replicas), GRACE),
            now: 0,
            wake: None,
            queue: VecDeque::new(),
            stalled: BTreeSet::new(),
            folder: None,
            store: FakeStore::default(),
            pods: vec![Pod::default(); replicas],
            orders: Orders {
                acknowledged: 0,
                settings,
                assignments: vec![],
                holds: vec![],
                heartbeat: None,
                chore: None,
            },
            pins: Vec::new(),
            recorded: BTreeMap::new(),
            reports: Vec::new(),
            errands: Vec::new(),
        };
        sim.crash();
        sim
    }

    /// A group that is running trial `a`.
    pub fn running(replicas: usize, adjust: impl FnOnce(&mut Settings)) -> Self {
        let mut sim = Self::new(replicas, adjust);
        sim.assign(assignment("a", 1));
        sim
    }

    /// Kills every pod with all that is under way, and brings up new ones with nothing assigned.
    pub fn crash(&mut self) {
        self.lead = Lead::new(shape(self.pods.len()), GRACE);
        self.queue.clear();
        self.stalled.clear();
        self.pods.fill(Pod::default());
        self.orders.assignments.clear();
        for pod in 0..self.pods.len() {
            self.join(pod);
        }
        self.send(Input::OperatorConnected);
    }

    pub fn join(&mut self, pod: usize) {
        self.send(Input::Joined { pod: seat(pod).rank, host: Ipv4Addr::LOCALHOST.into() });
    }

    pub fn lose(&mut self, pod: usize) {
        self.queue.retain(|(lane, _)| ![Lane::Pod(pod), Lane::Uploads(pod)].contains(lane));
        self.send(Input::Lost { pod: seat(pod).rank });
    }

    pub fn assign(&mut self, assignment: Assignment) {
        self.order(|orders| orders.assignments = vec![assignment]);
    }

    pub fn order(&mut self, change: impl FnOnce(&mut Orders)) {
        change(&mut self.orders);
        self.send_orders();
        self.settle();
    }

    fn send_orders(&mut self) {
        self.orders.holds = self.named().into_iter().chain(self.pins.iter().cloned()).collect();
        self.feed(Input::Orders(Box::new(self.orders.clone())));
    }

    pub fn send(&mut self, input: Input) {
        self.feed(input);
        self.settle();
    }

    pub fn event(&mut self, pod: usize, event: Event) {
        self.send(Input::Event { seat: seat(pod), event });
    }

    pub fn all(&mut self, event: &Event) {
        (0..self.pods.len()).for_each(|pod| self.event(pod, event.clone()));
    }

    /// Every rank reports each score in turn, with an offer.
    pub fn train(&mut self, scores: &[f64]) {
        for score in scores {
            self.all(&scored(*score, true));
        }
    }

    pub fn exit(&mut self, pod: usize, failure: Option<&str>, output: &str) {
        self.end_process(pod, failure, output);
        self.settle();
    }

    fn end_process(&mut self, pod: usize, failure: Option<&str>, output: &str) {
        if std::mem::take(&mut self.pods[pod].alive) {
            let (failure, output) = (failure.map(Into::into), output.into());
            let event = Event::Exited(Exit { failure, output, at_ms: self.now, still_offers: false });
            self.feed(Input::Event { seat: seat(pod), event });
        }
    }

    pub fn pass(&mut self, span: Millis) {
        let until = self.now + span;
        while let Some(wake) = self.wake.filter(|wake| *wake <= until) {
            self.now = wake;
            self.send(Input::Woken);
        }
        self.now = until;
    }

    pub fn stall(&mut self, lane: Lane) {
        self.stalled.insert(lane);
    }

    pub fn unstall(&mut self, lane: Lane) {
        self.stalled.remove(&lane);
        self.settle();
    }

    fn settle(&mut self) {
        while let Some(lane) = self.queue.iter().map(|(lane, _)| *lane).find(|lane| !self.stalled.contains(lane)) {
            self.step(lane);
        }
    }

    /// Does the next piece of work in the lane, stalled or not.
    pub fn step(&mut self, lane: Lane) {
        let next = self.queue.iter().position(|(other, _)| *other == lane);
        let Some((_, work)) = next.and_then(|index| self.queue.remove(index)) else { return };
        match work {
            Work::Write(write) => {
                let answer = self.store.write(self.folder.as_ref().unwrap(), *write);
                self.feed(Input::Store { slot: 0, answer });
            }
            Work::Delete(delete) => {
                let answer = self.store.delete(self.folder.as_ref().unwrap(), &delete);
                self.feed(Input::Store { slot: 0, answer });
            }
            Work::Report(report) => {
                self.record(&report);
                self.orders.acknowledged = report.sequence;
                self.send_orders();
            }
            Work::Command(pod, command) => self.obey(pod, command),
            Work::Upload(pod, id) => {
                let trial = self.store.trial(&self.pods[pod].launch.as_ref().unwrap().trial);
                trial.checkpoints.entry(id).or_default().ranks.insert(pod);
                let (rank, path, checksum) = (pod.try_into().unwrap(), "weights".into(), String::new());
                let files = vec![StoredFile { rank, path, size: 1, checksum, executable: false }];
                self.feed(Input::Event { seat: seat(pod), event: Event::Stored { id, files } });
            }
        }
    }

    fn record(&mut self, report: &Report) {
        for trial in &report.trials {
            let progress = trial.progress.clone().or_else(|| self.recorded.get(&trial.trial)?.progress.clone());
            self.recorded.insert(trial.trial.clone(), TrialReport { progress, ..trial.clone() });
        }
    }

    /// The connection breaks after the operator has recorded the report in flight, and before it can say so.
    pub fn lose_acknowledgement(&mut self) {
        if let Some(index) = self.queue.iter().position(|(lane, _)| *lane == Lane::Operator)
            && let Some((_, Work::Report(report))) = self.queue.remove(index)
        {
            self.record(&report);
        }
        self.feed(Input::OperatorLost);
        self.send(Input::OperatorConnected);
    }

    fn obey(&mut self, pod: usize, command: Command) {
        let Pod { stubborn, save_error, .. } = self.pods[pod].clone();
        let event = match command {
            Command::Prepare(launch) => {
                let whole = match &launch.source {
                    Some(Source::Checkpoint(folder)) => {
                        self.store.is_whole(&CheckpointRef::from_folder(folder).unwrap())
                    }
                    Some(Source::Initial(folder)) => !folder.contains("missing"),
                    None => true,
                };
                self.pods[pod].launch = Some(*launch);
                if whole {
                    Event::Prepared { warm: false }
                } else {
                    Event::RestoreFailed { cause: "weights is missing".into() }
                }
            }
            Command::Save { id } => save_error.map_or_else(
                || {
                    self.queue.push_back((Lane::Uploads(pod), Work::Upload(pod, id)));
                    Event::Staged { id }
                },
                |cause| Event::SaveFailed { id, cause },
            ),
            Command::Collect { folders } => {
                for folder in &folders {
                    self.store.delete_rank(&CheckpointRef::from_folder(folder).unwrap(), pod);
                }
                Event::Collected { folders, complete: true }
            }
            Command::Discard { id } => {
                return self.queue.retain(|(_, work)| !matches!(work, Work::Upload(p, i) if (*p, *i) == (pod, id)));
            }
            Command::Finish | Command::Abandon => {
                self.queue.retain(|(lane, _)| *lane != Lane::Uploads(pod));
                self.pods[pod].alive = false;
                Event::Finished
            }
            LEAVE if !stubborn => return self.end_process(pod, None, ""),
            Command::Terminate if !stubborn => return self.end_process(pod, Some("was killed by SIGTERM"), ""),
            Command::Kill => return self.end_process(pod, Some("was killed by SIGKILL"), "last words"),
            _ => return,
        };
        self.feed(Input::Event { seat: seat(pod), event });
    }

    fn feed(&mut self, input: Input) {
        let turn = self.lead.step(self.now, input);
        self.wake = turn.wake;
        for effect in turn.effects {
            match effect {
                Effect::Command { seat, command } => {
                    let pod = seat.rank as usize;
                    self.pods[pod].commands.push(command.clone());
                    self.queue.push_back((Lane::Pod(pod), Work::Command(pod, command)));
                }
                Effect::StartRanks { .. } => self.pods.iter_mut().for_each(|pod| {
                    pod.alive = true;
                    pod.commands.push(Command::Start { master_port: 0, warm: false });
                }),
                Effect::Report(report) => {
                    self.reports.push((*report).clone());
                    self.queue.push_back((Lane::Operator, Work::Report(report)));
                }
                Effect::Store { job: Job::Open(folder), .. } => self.folder = Some(folder),
                Effect::Store { job: Job::Close, .. } => {
                    self.queue.retain(|(lane, _)| !matches!(lane, Lane::Writes | Lane::Deletes))
                }
                Effect::Store { job: Job::Write(write), .. } => {
                    self.queue.push_back((Lane::Writes, Work::Write(write)))
                }
                Effect::Store { job: Job::Delete(delete), .. } => {
                    self.queue.push_back((Lane::Deletes, Work::Delete(delete)))
                }
                errand @ (Effect::Chore { .. } | Effect::Heartbeat { .. }) => self.errands.push(errand),
            }
        }
    }
}

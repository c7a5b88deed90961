//! Everything around the machine. Work waits in lanes, which a test can stall to choose the order of events.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    net::Ipv4Addr,
};

use cultivar_model::{
    Cause, CheckpointId, CheckpointRef, Metrics, Mode, Objective, Run, Score, StoredFile, TrialReport, metric_value,
};
use cultivar_protocol::{
    Settings,
    control::{Assignment, Barrier, Due, Need, Orders, Report},
    peer::{Command, Event, Exit, Launch, Seat, Source},
    pod::Shape,
    process::Verdict,
};

use super::store::FakeStore;
use crate::{
    Lead,
    effects::{Effect, Input, Millis},
    job::{Answer, Delete, Job, TrialFolder, Write},
};

pub const GRACE: Millis = 100_000;
pub const CONTINUE: Command = Command::Verdict(Verdict::Continue);
pub const LEAVE: Command = Command::Verdict(Verdict::Leave);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    Writes,
    Deletes,
    Operator,
    Runner(usize),
    Uploads(usize),
}

pub enum Work {
    Write(u32, Box<Write>),
    Delete(u32, Delete),
    Report(Box<Report>),
    Command(usize, Command),
    Upload(usize, CheckpointId),
}

#[derive(Clone, Default)]
pub struct Runner {
    pub commands: Vec<Command>,
    pub launch: Option<Launch>,
    pub alive: bool,
    /// Its process doesn't exit when told to leave, nor on SIGTERM.
    pub stubborn: bool,
    pub save_error: Option<String>,
    /// It has kept a process.
    pub warm: bool,
}

pub struct Sim {
    lead: Lead,
    shape: Shape,
    now: Millis,
    wake: Option<Millis>,
    pub queue: VecDeque<(Lane, Work)>,
    stalled: BTreeSet<Lane>,
    /// The folder that each slot last opened.
    pub opened: BTreeMap<u32, TrialFolder>,
    pub store: FakeStore,
    /// One for each seat, by slot and then by rank.
    pub runners: Vec<Runner>,
    pub orders: Orders,
    /// Pins beside those that the recorded reports name.
    pub pins: Vec<CheckpointRef>,
    /// What the operator has recorded, by trial.
    pub recorded: BTreeMap<String, TrialReport>,
    /// As sent, recorded or not.
    pub reports: Vec<Report>,
    /// StoreTasks and heartbeats.
    pub errands: Vec<Effect>,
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
    Assignment::plain(trial, format!("uid-{trial}"), run(number), [("lr".to_owned(), number.into())].into(), 1)
}

pub fn scored(score: f64, offers: bool) -> Event {
    Event::Reported { metrics: Metrics::from([("score".to_owned(), metric_value(score))]), offers, last: false }
}

impl Sim {
    /// Each pod has one seat.
    pub fn new(replicas: u32, adjust: impl FnOnce(&mut Settings)) -> Self {
        Self::shaped(Shape { replicas, ..Shape::SINGLE }, adjust)
    }

    /// By default every iteration is saved, and the best and the latest are kept.
    pub fn shaped(shape: Shape, adjust: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = Settings {
            folder: Some("tour".into()),
            objective: Some(Objective { metric: "score".into(), mode: Mode::Maximize, score: Score::Best }),
            ..Settings::default()
        };
        adjust(&mut settings);
        let mut sim = Self {
            lead: Lead::new(shape, GRACE),
            shape,
            now: 0,
            wake: None,
            queue: VecDeque::new(),
            stalled: BTreeSet::new(),
            opened: BTreeMap::new(),
            store: FakeStore::default(),
            runners: vec![Runner::default(); (shape.slots * shape.world_size()) as usize],
            orders: Orders {
                acknowledged: 0,
                settings,
                assignments: vec![],
                holds: vec![],
                heartbeat: None,
                tracking: None,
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
    pub fn running(replicas: u32, adjust: impl FnOnce(&mut Settings)) -> Self {
        let mut sim = Self::new(replicas, adjust);
        sim.assign(assignment("a", 1));
        sim
    }

    /// Kills every pod with all that is under way, and brings up new ones with nothing assigned.
    pub fn crash(&mut self) {
        self.lead = Lead::new(self.shape, GRACE);
        self.queue.clear();
        self.stalled.clear();
        self.runners.fill(Runner::default());
        self.orders.assignments.clear();
        for pod in 0..self.shape.replicas {
            self.join(pod);
        }
        self.send(Input::OperatorConnected);
    }

    fn seat(&self, at: usize) -> Seat {
        let (at, size) = (u32::try_from(at).unwrap(), self.shape.world_size());
        Seat { slot: at / size, rank: at % size }
    }

    fn position(&self, Seat { slot, rank }: Seat) -> usize {
        (slot * self.shape.world_size() + rank) as usize
    }

    pub fn join(&mut self, pod: u32) {
        self.send(Input::Joined { pod, host: Ipv4Addr::LOCALHOST.into() });
    }

    pub fn lose(&mut self, pod: u32) {
        for seat in self.shape.seats_in(pod) {
            let at = self.position(seat);
            self.queue.retain(|(lane, _)| ![Lane::Runner(at), Lane::Uploads(at)].contains(lane));
        }
        self.send(Input::Lost { pod });
    }

    pub fn assign(&mut self, assignment: Assignment) {
        self.order(|orders| orders.assignments = vec![assignment]);
    }

    /// Also waits out the time in which a crashed predecessor might still commit.
    pub fn resume(&mut self, assignment: Assignment) {
        self.assign(assignment);
        self.pass(1000);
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

    pub fn event(&mut self, at: usize, event: Event) {
        self.send(Input::Event { seat: self.seat(at), event });
    }

    pub fn all(&mut self, event: &Event) {
        (0..self.runners.len()).for_each(|at| self.event(at, event.clone()));
    }

    /// Every rank reports each score in turn, with an offer.
    pub fn train(&mut self, scores: &[f64]) {
        for score in scores {
            self.all(&scored(*score, true));
        }
    }

    /// As [`Self::train`], in one slot.
    pub fn train_in(&mut self, slot: u32, scores: &[f64]) {
        for score in scores {
            for rank in 0..self.shape.world_size() {
                self.send(Input::Event { seat: Seat { slot, rank }, event: scored(*score, true) });
            }
        }
    }

    pub fn exit(&mut self, at: usize, failure: Option<Cause>, output: &str) {
        self.end_process(at, failure, output);
        self.settle();
    }

    fn end_process(&mut self, at: usize, failure: Option<Cause>, output: &str) {
        if std::mem::take(&mut self.runners[at].alive) {
            let event = Event::Exited(Exit::new(failure, output.into(), self.now));
            self.feed(Input::Event { seat: self.seat(at), event });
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
            Work::Write(slot, write) => {
                let answer = self.store.write(&self.opened[&slot], *write);
                self.feed(Input::Store { slot, answer });
            }
            Work::Delete(slot, delete) => {
                let answer = self.store.delete(&self.opened[&slot], &delete);
                self.feed(Input::Store { slot, answer });
            }
            Work::Report(report) => {
                self.record(&report);
                self.orders.acknowledged = report.sequence;
                self.send_orders();
            }
            Work::Command(at, command) => self.obey(at, command),
            Work::Upload(at, id) => {
                let rank = self.seat(at).rank;
                let trial = self.store.trial(&self.runners[at].launch.as_ref().unwrap().trial);
                trial.checkpoints.entry(id).or_default().ranks.insert(rank as usize);
                let (path, checksum) = ("weights".into(), String::new());
                let files = vec![StoredFile { rank, path, size: 1, checksum, executable: false }];
                self.feed(Input::Event { seat: self.seat(at), event: Event::Stored { id, files } });
            }
        }
    }

    /// Answers the next write like this, of which only the rows reach the store.
    pub fn answer_write(&mut self, answer: Answer) {
        let next = self.queue.iter().position(|(lane, _)| *lane == Lane::Writes);
        let Some((_, Work::Write(slot, write))) = next.and_then(|index| self.queue.remove(index)) else { panic!() };
        if let Write::Commit { history, .. } = *write {
            self.store.write(&self.opened[&slot], Write::Results(history));
        }
        self.send(Input::Store { slot, answer });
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

    fn obey(&mut self, at: usize, command: Command) {
        let Runner { stubborn, save_error, warm, .. } = self.runners[at].clone();
        let event = match command {
            Command::Prepare(launch) => {
                let whole = match &launch.source {
                    Some(Source::Checkpoint(folder)) => {
                        self.store.is_whole(&CheckpointRef::from_folder(folder).unwrap())
                    }
                    Some(Source::Initial(folder)) => !folder.contains("missing"),
                    None => true,
                };
                self.runners[at].launch = Some(*launch);
                if whole {
                    Event::Prepared { warm }
                } else {
                    Event::RestoreFailed { cause: "weights is missing".into() }
                }
            }
            Command::Save { id } => save_error.map_or_else(
                || {
                    self.queue.push_back((Lane::Uploads(at), Work::Upload(at, id)));
                    Event::Staged { id }
                },
                |cause| Event::SaveFailed { id, cause },
            ),
            Command::Collect { folders } => {
                for folder in &folders {
                    self.store.delete_rank(&CheckpointRef::from_folder(folder).unwrap(), self.seat(at).rank as usize);
                }
                Event::Collected { folders }
            }
            Command::Discard { id } => {
                return self.queue.retain(|(_, work)| !matches!(work, Work::Upload(p, i) if (*p, *i) == (at, id)));
            }
            Command::Finish | Command::Abandon => {
                self.queue.retain(|(lane, _)| *lane != Lane::Uploads(at));
                self.runners[at].alive = false;
                Event::Finished
            }
            LEAVE if !stubborn => return self.end_process(at, None, ""),
            Command::Terminate if !stubborn => return self.end_process(at, Some(Cause::signal(15, "SIGTERM")), ""),
            Command::Kill => return self.end_process(at, Some(Cause::signal(9, "SIGKILL")), "last words"),
            _ => return,
        };
        self.feed(Input::Event { seat: self.seat(at), event });
    }

    fn feed(&mut self, input: Input) {
        let effects = self.lead.step(self.now, input);
        self.wake = effects.wake;
        for effect in effects.list {
            match effect {
                Effect::Command { seat, command } => {
                    let at = self.position(seat);
                    self.runners[at].commands.push(command.clone());
                    self.queue.push_back((Lane::Runner(at), Work::Command(at, command)));
                }
                Effect::StartRanks { slot, warm } => {
                    let first = self.position(Seat { slot, rank: 0 });
                    for runner in &mut self.runners[first..][..self.shape.world_size() as usize] {
                        runner.alive = true;
                        runner.commands.push(Command::Start { master_port: 0, warm });
                    }
                }
                Effect::Report(report) => {
                    self.reports.push((*report).clone());
                    self.queue.push_back((Lane::Operator, Work::Report(report)));
                }
                Effect::Store { slot, job } => match job {
                    Job::Open(folder) => drop(self.opened.insert(slot, folder)),
                    Job::Close => self
                        .queue
                        .retain(|(_, work)| !matches!(work, Work::Write(of, _) | Work::Delete(of, _) if *of == slot)),
                    Job::Write(write) => self.queue.push_back((Lane::Writes, Work::Write(slot, write))),
                    Job::Delete(delete) => self.queue.push_back((Lane::Deletes, Work::Delete(slot, delete))),
                },
                errand @ (Effect::StoreTask { .. } | Effect::Heartbeat { .. }) => self.errands.push(errand),
            }
        }
    }
}

//! One run of the simulation, and many side by side.

use std::{
    fmt,
    num::NonZero,
    ops::Range,
    panic::{self, AssertUnwindSafe},
    sync::atomic::{AtomicU64, Ordering},
    thread,
};

use cultivar_protocol::control::{Orders, Report};
use serde_json::Value;

use crate::{Fault, Moment, Outcome, Promise, Scenario, cluster::api::Api, fault, world::World};

#[derive(Clone)]
pub struct Case {
    pub scenario: &'static Scenario,
    /// Decides every delay and every victim.
    pub seed: u64,
    pub faults: Vec<(Moment, Fault)>,
    pub bug: Option<Bug>,
}

/// A defect planted between the real parts, to show that the checks notice it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bug {
    PinsStripped,
    VersionsDropped,
    CloneOrderDropped,
    OneTooManyKept,
    /// A pod says that its files are in the store before they are.
    StoredTooSoon,
    SigtermKills,
    /// The operator never hears how much a restore has lost.
    SetbacksHidden,
    /// The lead can't tell a peer's broken connection from the failure that caused it.
    OutputDropped,
    VerdictNeedsOperator,
    /// The lead can't tell a Trial that was made again from the one whose folder it finds.
    OriginDropped,
    /// The operator puts each best result down to the values that its Trial has now.
    BestRelabelled,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Failure {
    pub promise: Promise,
    pub detail: String,
    /// The seed, the scenario and the faults.
    pub case: String,
    pub trace: Vec<String>,
}

impl Case {
    pub fn new(scenario: &'static Scenario, faults: Vec<(Moment, Fault)>) -> Self {
        Self { scenario, seed: 0, faults, bug: None }
    }

    /// The seed picks the scenario as well as the faults.
    pub fn from_seed(seed: u64) -> Result<Self, Failure> {
        Self::drawn(Scenario::of_seed(seed), seed)
    }

    pub fn drawn(scenario: &'static Scenario, seed: u64) -> Result<Self, Failure> {
        Ok(Self { seed, ..Self::new(scenario, fault::draw(seed, scenario, scenario.undisturbed()?)) })
    }

    pub fn play(&self) -> Result<Outcome, Failure> {
        self.play_against(Some(self.scenario.undisturbed()?))
    }

    /// Everything that happens, whether or not the case fails.
    pub fn trace(&self) -> Vec<String> {
        self.run(self.scenario.undisturbed().ok(), true).1
    }

    pub(crate) fn play_against(&self, undisturbed: Option<&Outcome>) -> Result<Outcome, Failure> {
        // Tracing is slow, so only a case that has failed is played again for its trace.
        self.run(undisturbed, false).0.map_err(|(promise, detail)| Failure {
            promise,
            detail,
            case: format!("seed {}, scenario {}, faults {:?}", self.seed, self.scenario.name, self.faults),
            trace: self.run(undisturbed, true).1,
        })
    }

    fn run(&self, undisturbed: Option<&Outcome>, traced: bool) -> (Result<Outcome, (Promise, String)>, Vec<String>) {
        let mut world = World::new(self, traced);
        let result = match (panic::catch_unwind(AssertUnwindSafe(|| world.play(undisturbed))), world.broken.take()) {
            (_, Some(broken)) => Err(broken),
            (Ok(outcome), None) => Ok(outcome),
            (Err(_), None) => Err((Promise::NoPanic, "the panic's message is above".to_owned())),
        };
        (result, world.trace.unwrap_or_default())
    }
}

impl Bug {
    pub(crate) fn spoil_orders(self, orders: &mut Orders) {
        match self {
            Self::PinsStripped => orders.holds.clear(),
            Self::CloneOrderDropped => orders.assignments.iter_mut().for_each(|assignment| assignment.clone = None),
            Self::OriginDropped => {
                orders.assignments.iter_mut().for_each(|it| it.record["status"]["origin"] = Value::Null);
            }
            Self::OneTooManyKept => orders.settings.keep.latest += 1,
            _ => {}
        }
    }

    pub(crate) fn spoil_report(self, report: &mut Report, api: &Api) {
        for run in report.trials.iter_mut().filter(|_| self == Self::BestRelabelled) {
            let best = run.progress.as_mut().and_then(|progress| progress.best.as_mut());
            if let Some((best, trial)) = best.zip(api.trials.get(&run.trial)) {
                best.params.clone_from(&trial.spec.parameters);
            }
        }
        if self == Self::SetbacksHidden {
            report.notices.clear();
            report.trials.iter_mut().for_each(|run| run.setback = None);
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n  broke {:?}: {}", self.case, self.promise, self.detail)
    }
}

/// With the trace.
impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{}\n\n{self}", self.trace.join("\n"))
    }
}

/// Tries the numbers on every core, and gives what the lowest one to find anything has found.
pub fn first_of<T: Send>(numbers: Range<u64>, attempt: impl Fn(u64) -> Option<T> + Sync) -> Option<T> {
    let (next, end) = (AtomicU64::new(numbers.start), AtomicU64::new(numbers.end));
    let work = || {
        loop {
            let number = next.fetch_add(1, Ordering::Relaxed);
            if number >= end.load(Ordering::Relaxed) {
                return None;
            }
            if let Some(found) = attempt(number) {
                end.fetch_min(number, Ordering::Relaxed);
                return Some((number, found));
            }
        }
    };
    thread::scope(|scope| {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        let finds =
            workers.into_iter().filter_map(|worker| worker.join().unwrap_or_else(|panic| panic::resume_unwind(panic)));
        finds.min_by_key(|(number, _)| *number).map(|(_, found)| found)
    })
}

//! The state of everything, and the agenda of what happens next.

use std::{
    collections::BTreeMap,
    fmt,
    ops::Range,
    pin::Pin,
    task::{Context, Poll, Waker},
};

use k8s_openapi::jiff::Timestamp;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{
    Bug, Case, Fault, Moment, Promise, Scenario,
    cluster::{api::Api, operator::Operator},
    fault::Troubles,
    network::Connection,
    outcome::Counts,
    promises::Ledger,
    store::SharedFiles,
    worker::{Pod, rank::Ring},
};

pub type Millis = u64;
type Step = Box<dyn FnOnce(&mut World)>;

/// What the clock shows at the start.
const EPOCH: Millis = 1_800_000_000_000;

pub struct World {
    pub scenario: &'static Scenario,
    pub bug: Option<Bug>,
    pub now: Millis,
    pub api: Api,
    /// Absent while it is down.
    pub operator: Option<Operator>,
    /// Every pod that there has ever been.
    pub pods: Vec<Pod>,
    pub connections: Vec<Connection>,
    pub rings: Vec<Ring>,
    pub files: SharedFiles,
    pub troubles: Troubles,
    pub ledger: Ledger,
    pub counts: Counts,
    /// The first promise that was broken.
    pub broken: Option<(Promise, String)>,
    pub trace: Option<Vec<String>>,
    /// The faults that have yet to strike.
    pub faults: Vec<(Moment, Fault)>,
    agenda: BTreeMap<(Millis, u64), Step>,
    last_id: u64,
    dice: ChaCha8Rng,
}

impl World {
    pub fn new(case: &Case, traced: bool) -> Self {
        Self {
            scenario: case.scenario,
            bug: case.bug,
            now: EPOCH,
            api: Api { quota: case.scenario.quota, ..Api::default() },
            operator: None,
            pods: Vec::new(),
            connections: Vec::new(),
            rings: Vec::new(),
            files: SharedFiles::default(),
            troubles: Troubles::default(),
            ledger: Ledger::default(),
            counts: Counts::default(),
            broken: None,
            trace: traced.then(Vec::new),
            faults: case.faults.clone(),
            agenda: BTreeMap::new(),
            last_id: 0,
            dice: ChaCha8Rng::seed_from_u64(case.seed),
        }
    }

    pub fn timestamp(&self) -> Timestamp {
        Timestamp::from_millisecond(self.now.cast_signed()).expect("a run lasts minutes")
    }

    pub fn roll(&mut self, range: Range<u64>) -> u64 {
        self.dice.random_range(range)
    }

    pub fn toss(&mut self) -> bool {
        self.dice.random()
    }

    pub fn pick<T: Clone>(&mut self, among: &[T]) -> Option<T> {
        (!among.is_empty()).then(|| among[self.dice.random_range(0..among.len())].clone())
    }

    pub fn fresh_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// Steps that are due at the same time keep their order.
    pub fn at(&mut self, time: Millis, step: impl FnOnce(&mut Self) + 'static) {
        let key = (time, self.fresh_id());
        self.agenda.insert(key, Box::new(step));
    }

    pub fn after(&mut self, delay: Range<Millis>, step: impl FnOnce(&mut Self) + 'static) {
        let time = self.now + self.roll(delay);
        self.at(time, step);
    }

    /// Takes steps until `done` holds, a promise is broken or `limit` has passed. Tells whether it was the first.
    pub fn run_until(&mut self, limit: Millis, done: impl Fn(&Self) -> bool) -> bool {
        let deadline = self.now + limit;
        self.react();
        while self.broken.is_none() {
            if done(self) {
                return true;
            }
            let Some(next) = self.agenda.first_entry().filter(|next| next.key().0 <= deadline) else {
                self.now = deadline;
                break;
            };
            self.now = next.key().0;
            next.remove()(self);
            self.counts.steps += 1;
            self.react();
            if let Some(fault) = self.take_fault(Moment::Step(self.counts.steps)) {
                self.strike(fault);
                self.react();
            }
        }
        false
    }

    pub fn take_fault(&mut self, now: Moment) -> Option<Fault> {
        let position = self.faults.iter().position(|(moment, _)| *moment == now)?;
        Some(self.faults.remove(position).1)
    }

    fn react(&mut self) {
        self.check_store_changes();
        self.spread_api_changes();
    }

    pub fn note(&mut self, who: &str, what: fmt::Arguments) {
        if let Some(trace) = &mut self.trace {
            let elapsed = self.now - EPOCH;
            trace.push(format!("{:4}.{:03} {who:<18} {what}", elapsed / 1000, elapsed % 1000));
        }
    }

    pub fn require(&mut self, holds: bool, promise: Promise, otherwise: impl FnOnce() -> String) {
        if !holds && self.broken.is_none() {
            self.broken = Some((promise, otherwise()));
        }
    }
}

/// Runs a future as far as it goes. Nothing wakes it: the agenda says when it is polled again.
pub fn poll<T>(future: Pin<&mut (impl Future<Output = T> + ?Sized)>) -> Poll<T> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

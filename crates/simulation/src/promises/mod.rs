//! The promises, checked against what a user could see: API objects, Events, the store and the processes.

mod ending;
mod objects;
mod results;
mod store;
mod training;

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use cultivar_model::{Params, Run};

use crate::{worker::weights::Weights, world::Millis};

/// A run may still start this long after a fault that is to end it: a pod that was removed by force has its least grace.
const AFTERMATH: Millis = 2500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Promise {
    /// Nothing is lost to an orderly interrupt, and whatever else is lost is told of.
    NoSilentLoss,
    /// A manifest's files are all there, and so is every checkpoint that a status names.
    WholeCheckpoints,
    /// No more is kept than was asked for, and nothing goes that a resume or a clone needs.
    KeepN,
    TrueClones,
    NoNeedlessWait,
    /// Only real failures spend retries, and each is shown by its own cause.
    FirstCause,
    BoundedObjects,
    /// A score is shown only with the parameters, code and weights that produced it.
    TrueResults,
    EachIterationOnce,
    /// A trial runs in the image that its parameters ask for, and shares its pods as `workers` says.
    RightPods,
    /// Everything ends, as the scenario expects.
    Ends,
    QuietWhenIdle,
    SameAsUndisturbed,
    NoPanic,
}

/// What has really happened, to hold against what the product says.
#[derive(Default)]
pub struct Ledger {
    trials: BTreeMap<String, TrialLedger>,
    /// The state that each state was trained from.
    parents: BTreeMap<Weights, Weights>,
    /// Each trial's `result.json` as it was last checked, and the states behind its rows.
    histories: BTreeMap<String, (Bytes, Vec<Weights>)>,
    /// How each state was trained.
    makings: BTreeMap<Weights, Making>,
    /// The most bytes that an object of each kind has had.
    pub largest: BTreeMap<String, usize>,
    /// The reasons of all warning Events.
    pub warnings: BTreeSet<String>,
    /// What each checkpoint folder has ever held.
    saved: BTreeMap<String, Weights>,
    /// Words that tell of a failure which no Trial has counted yet, each with its trial unless it was a pod's.
    uncounted_failures: Vec<(Option<String>, String)>,
    /// The runs that started before this may rightly have lost work to a fault.
    lossy_until: Millis,
    /// Checkpoints whose manifests have been deleted.
    collected: BTreeSet<String>,
    /// Checkpoint folders that a pod which was given up wrote to when their trial had already ended. The sweep may be
    /// over, and then only that pod's lead can remove them, if it lives to find itself replaced.
    late: BTreeSet<String>,
}

/// The last iteration that led to a state.
struct Making {
    parameters: Params,
    /// The image's digest each time that it was done.
    digests: BTreeSet<String>,
}

#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
struct TrialLedger {
    /// The latest run to have started its processes, and the state that it has reached.
    frontier: Option<(Run, Weights)>,
    started_at: Millis,
    /// What its status said when it was last Running, and of which run.
    assigned: Option<(u32, Params)>,
    /// The newest checkpoint that the store had when each run opened the folder.
    resumable: BTreeMap<Run, String>,
    /// The score of every checkpoint that it has committed, by id.
    scores: BTreeMap<String, f64>,
    /// A clone was decided that it has yet to start from.
    to_be_cloned: bool,
    /// A rank has failed since the latest start.
    has_failed: bool,
    /// An Event or its message has told of trouble since it last trained.
    warned: bool,
    /// A loss that nothing has told of yet.
    untold: Option<String>,
    /// Its status has gone back, and nothing has said by how much yet.
    unmeasured: Option<String>,
    /// Something has said how much the latest start lost.
    measured: bool,
}

impl Ledger {
    fn trial(&mut self, name: &str) -> &mut TrialLedger {
        self.trials.entry(name.to_owned()).or_default()
    }

    pub fn excuse_losses(&mut self, now: Millis) {
        self.lossy_until = now + AFTERMATH;
    }

    pub fn note_failure(&mut self, trial: Option<&str>, words: String) {
        self.uncounted_failures.push((trial.map(str::to_owned), words));
        if let Some(trial) = trial {
            self.trial(trial).has_failed = true;
        }
    }

    /// Whether `state` is `ancestor`, or was trained from it.
    fn descends(&self, state: Weights, ancestor: Weights) -> bool {
        std::iter::successors(Some(state), |state| self.parents.get(state).copied()).any(|state| state == ancestor)
    }

    /// Takes in what an Event or a Trial's message tells the user.
    fn hear(&mut self, trial: &str, text: &str) {
        let measured = text.contains("losing");
        let trial = self.trial(trial);
        if measured || ["latest checkpoint", "retry", "checkpoint again"].iter().any(|words| text.contains(words)) {
            (trial.warned, trial.untold) = (true, None);
        }
        if measured {
            (trial.measured, trial.unmeasured) = (true, None);
        }
    }
}

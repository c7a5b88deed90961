//! What came of a run, and how much of it must equal an undisturbed run's.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Debug,
};

use cultivar_api::TrialPhase;
use cultivar_protocol::Params;

use crate::{Fault, Promise, fault::Harm, worker::weights::Weights, world::World};

#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub counts: Counts,
    /// The faults that found something to strike.
    pub struck: Vec<Fault>,
    /// The reasons of all warning Events.
    pub warnings: BTreeSet<String>,
    pub(crate) trials: BTreeMap<String, TrialOutcome>,
    /// The best trial and its value.
    pub(crate) best: Option<(String, f64)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TrialOutcome {
    pub phase: TrialPhase,
    pub iteration: u64,
    pub parameters: Params,
    /// The state behind each row of `result.json`.
    pub history: Vec<Weights>,
    pub clones: u32,
    pub attempts: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub steps: u64,
    /// The operator's, including those that were refused.
    pub writes: u64,
    pub store_writes: u64,
    pub trial_creates: u64,
    pub worker_pods: u64,
    pub clones: u64,
    /// Those that were done twice count twice.
    pub iterations: u64,
    /// The most Trials that any pass has had to look at.
    pub widest_view: usize,
}

impl World {
    pub fn compare(&mut self, outcome: &Outcome, undisturbed: &Outcome) {
        let planned = self.scenario.suspend_after.map(|_| Fault::Suspension);
        let harm = outcome.struck.iter().chain(&planned).map(|fault| fault.harm()).max().unwrap_or_default();
        let recreated = outcome.struck.iter().any(|fault| fault.recreates_trials());
        let (counts, usual) = (outcome.counts, undisturbed.counts);
        self.same("Trials created", &counts.trial_creates, &usual.trial_creates, !recreated);
        if self.scenario.expect.races {
            return;
        }
        // A round that was being decided when its Trials went is not in the store, so it may be decided otherwise.
        let same_lineage = !recreated || usual.clones == 0;
        // An edit changes its own trial, and those that learn from it or are compared with it.
        let (edited, spec) = (self.troubles.edited.clone(), &self.scenario.spec);
        let independent = spec.scheduler.is_none() && spec.search().is_ok_and(|search| !search.is_adaptive());
        if !edited.is_empty() && !independent {
            return;
        }
        // An interrupt adds checkpoints, and the best result is the best that has one.
        let same_saves = harm == Harm::Delay || self.scenario.spec.checkpoints.every() == 1;
        for ((name, trial), usual) in outcome.trials.iter().zip(undisturbed.trials.values()) {
            if edited.contains(name) {
                continue;
            }
            self.same(&format!("{name}'s end"), &(trial.phase, trial.iteration), &(usual.phase, usual.iteration), true);
            self.same(&format!("{name}'s parameters"), &trial.parameters, &usual.parameters, same_lineage);
            self.same(&format!("{name}'s history"), &trial.history, &usual.history, same_lineage);
            self.same(&format!("{name}'s clones"), &trial.clones, &usual.clones, same_lineage);
            self.same(&format!("{name}'s attempts"), &trial.attempts, &usual.attempts, harm == Harm::Delay);
        }
        self.same("the best result", &outcome.best, &undisturbed.best, same_lineage && same_saves && edited.is_empty());
        self.same("clones written", &counts.clones, &usual.clones, !recreated);
        let same_work = harm < Harm::LostWork && same_lineage && (edited.is_empty() || spec.stop.when.is_empty());
        self.same("iterations trained", &counts.iterations, &usual.iterations, same_work);
        // Fewer will do where trials have ended before the operator got round to making them all.
        let extra_pods = counts.worker_pods.saturating_sub(usual.worker_pods);
        self.same("further worker pods", &extra_pods, &0, harm == Harm::Delay && !self.scenario.expect.pods_vary);
    }

    fn same<T: PartialEq + Debug>(&mut self, what: &str, found: &T, usual: &T, applies: bool) {
        self.require(!applies || found == usual, Promise::SameAsUndisturbed, || {
            format!("{what}: {found:?}, against {usual:?} undisturbed")
        });
    }
}

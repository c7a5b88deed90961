//! Checks on each version of a Trial or the Experiment, and on each Event.

use cultivar_api::{BestTrial, Experiment, ExperimentPhase, ExperimentStatus, Trial, TrialPhase, TrialStatus};
use cultivar_operator::plan::Event;
use kube::{Resource, ResourceExt};
use serde::Serialize;

use super::Promise;
use crate::{cluster::api::Change, worker::rank::ECHO, world::World};

const SIZE_LIMIT: usize = 8 << 10;

fn named_by(status: &TrialStatus) -> impl Iterator<Item = &String> {
    status.checkpoint.iter().chain(status.best.iter().flat_map(|best| &best.checkpoint))
}

impl World {
    pub fn check_experiment_change(&mut self, change: &Change<Experiment>) {
        let status = change.object.status.clone().unwrap_or_default();
        let best = status.best.as_ref().and_then(|best| best.result.checkpoint.as_ref());
        let (uid, gone) = (change.object.uid().unwrap_or_default(), if change.deleted { " is gone" } else { "" });
        self.note("api", format_args!("{uid}{gone}: {:?}, {:?}, best {best:?}", status.phase, status.message));
        if change.deleted {
            return;
        }
        self.check_size(&*change.object);
        self.check_text(&status.message);
        let before = change.before.as_ref().and_then(|before| before.status.as_ref()?.phase);
        for BestTrial { result, .. } in status.named_results() {
            if let Some(folder) =
                result.checkpoint.as_ref().filter(|_| change.object.metadata.deletion_timestamp.is_none())
            {
                self.check_named("the Experiment", folder);
            }
            self.check_best("the Experiment", result);
        }
        // The operator may have yet to hear that a Trial was deleted.
        let is_whole = || self.troubles.deleted.iter().all(|name| self.api.trials.get(name).is_some());
        if status.phase == Some(ExperimentPhase::Succeeded) && before != status.phase && is_whole() {
            self.check_retention();
        }
    }

    pub fn check_trial_change(&mut self, change: &Change<Trial>) {
        let (trial, name) = (&*change.object, change.object.name_any());
        let status = trial.status.clone().unwrap_or_default();
        let TrialStatus { phase, iteration, run, message, checkpoint, .. } = &status;
        if change.deleted {
            return self.note("api", format_args!("{name} is gone"));
        }
        self.note("api", format_args!("{name}: {phase:?}, run {run}, at {iteration}, {checkpoint:?}, {message:?}"));
        self.counts.trial_creates += u64::from(change.before.is_none());
        if self.is_orphan(trial) {
            // A pass that began before the deletion may still make a clone, and the lead will carry it out.
            let cloned = change.before.as_ref().is_some_and(|before| before.spec.clone != trial.spec.clone);
            self.ledger.trial(&name).to_be_cloned |= cloned;
            return;
        }
        if let (TrialPhase::Running, Some(parameters)) = (phase, &status.parameters) {
            self.ledger.trial(&name).assigned = Some((*run, parameters.clone()));
        }
        self.check_size(trial);
        self.check_text(message);
        named_by(&status).for_each(|folder| self.check_named(&name, folder));
        if let Some(best) = &status.best {
            self.check_best(&name, best);
        }
        let before = change.before.as_deref().and_then(|before| Some((before, before.status.as_ref()?)));
        if before.is_none_or(|(_, old)| old.message != *message) {
            self.ledger.hear(&name, message);
        }
        let Some((before, old)) = before else { return };
        // It takes over a deleted Trial's clone and failures, which were checked when they happened.
        if self.troubles.deleted.contains(&name)
            && old.origin == trial.metadata.uid
            && old.iteration == 0
            && (status.origin != old.origin || before.spec.clone != trial.spec.clone)
        {
            return;
        }
        self.check_clone(before, trial);
        if status.run != old.run {
            self.ledger.trial(&name).measured = false;
        }
        let ledger = self.ledger.trial(&name);
        if status.iteration < old.iteration && !ledger.measured && status.clones == old.clones {
            ledger.unmeasured = Some(format!("{name} went back from iteration {} to {iteration}", old.iteration));
        }
        if status.failures > old.failures && !self.scenario.program.misnames_objective(&name) {
            let failures = &mut self.ledger.uncounted_failures;
            let fits =
                |(of, words): &(Option<String>, String)| of.iter().all(|of| *of == name) && message.contains(words);
            let cause = failures.iter().position(fits).map(|position| failures.remove(position));
            let real = failures.clone();
            self.require(cause.is_some(), Promise::FirstCause, || {
                format!("{name} spent a retry on {message:?}; the real failures are {real:?}")
            });
        }
    }

    fn check_clone(&mut self, before: &Trial, trial: &Trial) {
        let Some(clone) = trial.spec.clone.as_ref().filter(|_| trial.spec.clone != before.spec.clone) else { return };
        let name = trial.name_any();
        if let Some(cause) = &clone.abandoned {
            // No scenario damages a checkpoint, or fails twice on one. But nothing pins a donor's for a Trial that is gone.
            return self.require(self.troubles.deleted.contains(&name), Promise::KeepN, || {
                format!("{name} had to give up its clone: {cause}")
            });
        }
        self.note("api", format_args!("{name} is to be a clone of {}", clone.source));
        self.counts.clones += 1;
        self.ledger.trial(&name).to_be_cloned = true;
        self.check_named(&name, &clone.source);
        let is_feasible = self.ledger.saved.get(&clone.source).is_some_and(|donor| self.scenario.is_feasible(*donor));
        self.require(is_feasible, Promise::TrueClones, || format!("{name}'s donor breaks a constraint"));
    }

    pub fn check_event(&mut self, event: &Event) {
        self.check_text(&event.note);
        self.ledger.warnings.extend(event.warning.then(|| event.reason.clone()));
        // No fault damages the store.
        self.require(event.reason != "StoreDamaged", Promise::FirstCause, || format!("a false alarm: {}", event.note));
        if let Some(trial) = &event.trial {
            self.note("event", format_args!("{trial}: {}: {:?}", event.reason, event.note));
            self.ledger.hear(trial, &event.note);
        }
    }

    /// Asked when the checkpoint has lost its manifest. Nothing looks after the Trials of a deleted Experiment.
    pub(super) fn check_unnamed(&mut self, folder: &str) {
        let Some(experiment) = self.api.experiment().filter(|it| it.metadata.deletion_timestamp.is_none()) else {
            return;
        };
        let mut results = experiment.status.iter().flat_map(ExperimentStatus::named_results);
        let is_shown = results.any(|it| it.result.checkpoint.as_deref() == Some(folder));
        drop(results);
        let trials = self.api.trials.all().filter(|trial| !self.is_orphan(&***trial));
        let mut naming = trials.filter(|trial| trial.status.iter().flat_map(named_by).any(|named| named == folder));
        let who = naming.next().map(|trial| trial.name_any());
        drop(naming);
        if let Some(who) = who.or_else(|| is_shown.then(|| "the Experiment".to_owned())) {
            self.require(false, Promise::WholeCheckpoints, || format!("{folder} was deleted while {who} names it"));
        }
    }

    fn check_named(&mut self, who: &str, folder: &str) {
        let exists = self.files.lock().get(&format!("{folder}/manifest.json")).is_some();
        let fate = if self.ledger.collected.contains(folder) { "has been deleted" } else { "was never committed" };
        self.require(exists, Promise::WholeCheckpoints, || format!("{who} names {folder}, which {fate}"));
    }

    fn check_text(&mut self, text: &str) {
        self.require(!text.contains(ECHO), Promise::FirstCause, || format!("a peer's echo is shown: {text:?}"));
    }

    fn check_size<K: Serialize + Resource<DynamicType = ()>>(&mut self, object: &K) {
        let size = serde_json::to_vec(object).expect("an object can be written").len();
        let most = self.ledger.largest.entry(K::kind(&()).into_owned()).or_default();
        *most = size.max(*most);
        let limit = self.scenario.expect.object_bytes.unwrap_or(SIZE_LIMIT);
        self.require(size <= limit, Promise::BoundedObjects, || format!("{} has {size} bytes", object.name_any()));
    }
}

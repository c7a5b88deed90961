//! Plays an Experiment to its end, and checks what is left.

use std::collections::{BTreeMap, BTreeSet};

use cultivar_api::{ExperimentPhase, TrialPhase};
use cultivar_model::same_parameters;
use kube::ResourceExt;

use super::Promise;
use crate::{
    Outcome,
    cluster::{
        api::{EXPERIMENT, NAMESPACE},
        kubelet::Node,
    },
    outcome::TrialOutcome,
    scenario::trial_name,
    worker::Life,
    world::{Millis, World},
};

/// Far longer than any scenario takes with the worst faults.
const PATIENCE: Millis = 600_000;
const IDLE_TIME: Millis = 12_000;

fn folder() -> String {
    format!("{NAMESPACE}/{EXPERIMENT}")
}

impl World {
    pub fn play(&mut self, undisturbed: Option<&Outcome>) -> Outcome {
        self.start_operator();
        self.apply_experiment();
        let ended = self.run_until(PATIENCE, Self::is_over);
        let status = self.api.experiment().and_then(|experiment| experiment.status.clone()).unwrap_or_default();
        self.require(ended && status.phase == Some(ExperimentPhase::Succeeded), Promise::Ends, || {
            format!("the Experiment is {:?}, or its pods are still there: {}", status.phase, status.message)
        });
        self.faults.clear();
        let best = status.best.map(|best| (best.trial, best.result.value));
        let outcome = Outcome {
            counts: self.counts,
            struck: self.troubles.struck.clone(),
            warnings: self.ledger.warnings.clone(),
            trials: self.trial_outcomes(),
            best,
        };
        self.check_trials(&outcome.trials);
        self.check_retention();
        self.check_losses_were_told();
        if let Some(undisturbed) = undisturbed {
            self.compare(&outcome, undisturbed);
        } else {
            self.check_undisturbed(&outcome);
        }
        self.check_idleness();
        self.check_deletion();
        outcome
    }

    fn check_undisturbed(&mut self, Outcome { counts, trials, .. }: &Outcome) {
        let (expect, pods) = (&self.scenario.expect, counts.worker_pods);
        if let Some(most) = expect.pods {
            self.require(pods <= most, Promise::RightPods, || format!("it took {pods} worker pods, not {most}"));
        }
        let found = (counts.clones > 0, trials.values().any(|trial| trial.phase == TrialPhase::Stopped));
        self.require(found == (expect.clones, expect.stops), Promise::Ends, || {
            format!("it has cloned: {}, and has stopped a trial: {}", found.0, found.1)
        });
    }

    fn is_over(&self) -> bool {
        let phase = self.api.experiment().and_then(|experiment| experiment.status.as_ref()?.phase);
        matches!(phase, Some(ExperimentPhase::Succeeded | ExperimentPhase::Failed))
            && self.troubles.lasting == 0
            && self.has_no_pods()
            && self.troubles.edited.iter().chain(&self.troubles.deleted).all(|name| self.has_come_to_rest(name))
    }

    /// The operator has answered what a person did to it.
    fn has_come_to_rest(&self, name: &str) -> bool {
        self.api.trials.get(name).is_some_and(|trial| {
            let ended = trial.status.as_ref().filter(|status| status.end.as_ref().is_some_and(|end| !end.unsettled));
            ended
                .and_then(|status| status.parameters.as_ref())
                .is_some_and(|it| same_parameters(it, &trial.spec.parameters))
        })
    }

    /// Nothing can remove a pod from a dead node.
    pub fn has_no_pods(&self) -> bool {
        let is_gone = |pod: usize| self.pods[pod].life != Life::Running && self.object_of(pod).is_none();
        (0..self.pods.len()).all(|pod| is_gone(pod) || self.pods[pod].node == Node::Dead)
    }

    fn trial_outcomes(&mut self) -> BTreeMap<String, TrialOutcome> {
        let trials: Vec<_> = self.api.trials.all().cloned().collect();
        let outcomes = trials.into_iter().map(|trial| {
            let (name, status) = (trial.name_any(), trial.status.clone().unwrap_or_default());
            let outcome = TrialOutcome {
                phase: status.phase,
                iteration: status.iteration,
                parameters: trial.spec.parameters.clone(),
                history: self.history(&format!("{}/{name}", folder())),
                clones: status.clones,
                attempts: status.attempts,
            };
            self.check_ended_trial(&trial, &outcome.history);
            (name, outcome)
        });
        outcomes.collect()
    }

    fn check_trials(&mut self, trials: &BTreeMap<String, TrialOutcome>) {
        let expect = &self.scenario.expect;
        let last = self.scenario.program.ends_after.or(self.scenario.spec.iteration_limit());
        let distinct: BTreeSet<_> = trials.values().map(|trial| format!("{:?}", trial.parameters)).collect();
        let cloned = trials.values().any(|trial| trial.clones > 0);
        self.require(
            trials.len() == expect.trials && (cloned || distinct.len() == trials.len()),
            Promise::Ends,
            || format!("there are {} Trials, with {} sets of parameters", trials.len(), distinct.len()),
        );
        let has_winner = trials.values().any(|trial| trial.phase == TrialPhase::Succeeded);
        self.require(has_winner || !self.scenario.spec.promotes(), Promise::Ends, || {
            "no trial was finished".to_owned()
        });
        for (name, trial) in trials {
            let message = self.api.trials.get(name).and_then(|trial| Some(trial.status.as_ref()?.message.clone()));
            let as_expected = match expect.failed.iter().find(|(index, _)| trial_name(**index) == *name) {
                Some((_, words)) => {
                    trial.phase == TrialPhase::Failed && message.iter().any(|text| text.contains(words))
                }
                None if trial.phase == TrialPhase::Succeeded => Some(trial.iteration) == last,
                None => trial.phase == TrialPhase::Stopped && expect.stops,
            };
            self.require(as_expected, Promise::Ends, || format!("{name} is {:?}: {message:?}", trial.phase));

            let iterations: Vec<_> = trial.history.iter().map(|state| state.iteration).collect();
            // A clone that is not made at a barrier may jump ahead to its donor's iteration.
            let complete = iterations.len() as u64 == trial.iteration || (expect.races && trial.clones > 0);
            let ends_there = iterations.last().copied().unwrap_or_default() == trial.iteration;
            self.require(complete && ends_there, Promise::EachIterationOnce, || {
                format!("{name} ended at iteration {}, and its history has {iterations:?}", trial.iteration)
            });
        }
    }

    /// Holds from the moment that the Experiment has succeeded.
    pub(super) fn check_retention(&mut self) {
        let policy = &self.scenario.spec.checkpoints;
        let (mut keepers, mut dropped_keepers) = (0, 0);
        let status = self.api.experiment().and_then(|experiment| experiment.status.clone()).unwrap_or_default();
        for name in self.api.trials.all().map(|trial| trial.name_any()).collect::<Vec<_>>() {
            let (committed, mut debris) = self.checkpoints(&format!("{}/{name}", folder()));
            debris.retain(|id| !self.ledger.late.contains(&format!("{}/{name}/checkpoints/{id}", folder())));
            keepers += u32::from(!committed.is_empty());
            let within = committed.len() <= (policy.keep_best + policy.keep_latest) as usize;
            self.require(within && debris.is_empty(), Promise::KeepN, || {
                format!("{name} has ended with the checkpoints {committed:?} and the debris {debris:?}")
            });
            self.check_best_are_kept(&name, &committed);
            let never_ran = self.ledger.trial(&name).frontier.is_none();
            let record = self.api.trials.get(&name).and_then(|trial| trial.status.as_ref()?.scheduler.as_ref());
            let is_shown = status.named_results().any(|result| result.trial == name);
            let was_dropped = record.is_some_and(|record| record.held) && !is_shown;
            dropped_keepers += u32::from(was_dropped && !committed.is_empty());
            let may_have_none = never_ran || was_dropped || policy.keep_trials.is_some();
            self.require(!committed.is_empty() || may_have_none, Promise::KeepN, || {
                format!("{name} has ended with no checkpoint")
            });
        }
        self.require(dropped_keepers <= 1, Promise::KeepN, || {
            format!("{dropped_keepers} dropped trials have checkpoints")
        });
        self.require(policy.keep_trials.is_none_or(|limit| keepers == limit), Promise::KeepN, || {
            format!("{keepers} trials have kept checkpoints")
        });
    }

    /// A run that lost its work may have committed checkpoints that no later run has ranked.
    fn check_best_are_kept(&mut self, trial: &str, kept: &BTreeSet<String>) {
        if kept.is_empty() || self.ledger.lossy_until > 0 {
            return;
        }
        let count = self.scenario.spec.checkpoints.keep_best as usize;
        let scores = &self.ledger.trial(trial).scores;
        let best = |mut scores: Vec<f64>| {
            scores.sort_by(|a, b| b.total_cmp(a));
            scores.truncate(count);
            scores
        };
        let ever = best(scores.values().copied().collect());
        let left = best(kept.iter().filter_map(|id| scores.get(id).copied()).collect());
        self.require(left == ever, Promise::KeepN, || {
            format!("{trial}'s best were {ever:?}, and it has kept {left:?}")
        });
    }

    fn check_losses_were_told(&mut self) {
        let mut trials = self.ledger.trials.values();
        if let Some(loss) = trials.find_map(|trial| trial.untold.clone().or_else(|| trial.unmeasured.clone())) {
            self.require(false, Promise::NoSilentLoss, || format!("{loss}, and no Event or message says so"));
        }
    }

    /// Not even a new operator finds anything to write.
    fn check_idleness(&mut self) {
        // The last pod's going may still be on its way into status.
        self.run_until(IDLE_TIME / 2, |_| false);
        let before = self.counts;
        self.crash_operator(1..2);
        self.run_until(IDLE_TIME / 2, |_| false);
        let writes = (self.counts.writes - before.writes, self.counts.store_writes - before.store_writes);
        self.require(writes == (0, 0), Promise::QuietWhenIdle, || {
            format!("{} writes to the API and {} to the store follow the end", writes.0, writes.1)
        });
    }

    fn check_deletion(&mut self) {
        let count_files = |world: &Self| world.files.lock().below(&folder()).count();
        let (expected, now) = (if self.scenario.reclaims() { 0 } else { count_files(self) }, self.timestamp());
        self.api.delete_experiment(now);
        let gone = self.run_until(PATIENCE, |world| world.api.experiment().is_none() && world.has_no_pods());
        let left = count_files(self);
        self.require(gone, Promise::Ends, || "the Experiment can't be deleted".to_owned());
        self.require(left == expected, Promise::KeepN, || format!("deleting it left {left} files, not {expected}"));
    }
}

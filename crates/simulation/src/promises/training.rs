//! Checks on the processes: what they start from, and what they wait for.

use std::mem;

use cultivar_api::{Reuse, TrialPhase};
use cultivar_model::same_parameters;
use cultivar_protocol::{
    CheckpointRef, Run,
    peer::{Launch, Source},
};

use super::Promise;
use crate::{
    cluster::kubelet::Node,
    worker::{Pod, PodId, RunnerId, rank::Process, weights::Weights},
    world::World,
};

impl World {
    pub fn check_start(&mut self, at: RunnerId) {
        let Some(run) = self.run_at(at) else { return };
        let (launch, weights, number) = (run.launch.clone(), run.rank.weights, run.launch.run);
        let name = &launch.trial;
        self.note_pod(at.pod, format_args!("starts {name}, run {}, from {weights}", number.number));
        self.require(launch.iteration == weights.iteration, Promise::EachIterationOnce, || {
            format!("{name} starts from {weights}, and is told that it has done {} iterations", launch.iteration)
        });
        self.check_pod(at.pod, &launch);

        let incarnation = self.api.experiment().and_then(|experiment| experiment.status.as_ref()?.incarnation);
        let current = self.api.trials.get(name).filter(|trial| {
            let run = trial.status.as_ref().map(|status| status.run);
            // The run may be that of a deleted namesake, until the Trial has taken that one over.
            let is_remade = self.troubles.deleted.contains(name)
                && trial.status.as_ref().is_some_and(|it| it.origin == trial.metadata.uid);
            !is_remade
                && !self.is_orphan(&***trial)
                && (incarnation, run) == (Some(number.incarnation), Some(number.number))
        });
        if let Some(trial) = current.cloned() {
            // The spec may hold an edit that the next run will take up, and so may the status once this one is given up.
            let assigned = self.ledger.trial(name).assigned.clone().filter(|(run, _)| *run == number.number);
            let in_force = assigned.as_ref().map(|(_, parameters)| parameters);
            let in_force = in_force.or_else(|| trial.status.as_ref()?.parameters.as_ref());
            let said = in_force.filter(|_| self.troubles.edited.contains(name)).unwrap_or(&trial.spec.parameters);
            self.require(same_parameters(&launch.params, said), Promise::TrueClones, || {
                format!("{name} starts with {:?}, but its Trial says {said:?}", launch.params)
            });
            if let Some(clone) = trial.spec.clone.as_ref().filter(|clone| clone.abandoned.is_none()) {
                let donor = self.ledger.saved.get(&clone.source).copied();
                self.require(
                    donor.is_some_and(|donor| self.ledger.descends(weights, donor)),
                    Promise::TrueClones,
                    || format!("{name} is a clone of {}, but starts from {weights}", clone.source),
                );
            }
        }

        let from_donor = matches!(&launch.source, Some(Source::Checkpoint(folder))
            if CheckpointRef::from_folder(folder).is_some_and(|from| from.trial != *name));
        let (now, lossy_until) = (self.now, self.ledger.lossy_until);
        let ledger = self.ledger.trial(name);
        if ledger.frontier.is_some_and(|(latest, _)| latest >= number) {
            return;
        }
        let excused = mem::take(&mut ledger.has_failed) | (mem::replace(&mut ledger.started_at, now) < lossy_until);
        let newest = ledger.resumable.remove(&number).filter(|_| !from_donor);
        let newly_cloned = from_donor && mem::take(&mut ledger.to_be_cloned);
        let before = ledger.frontier.replace((number, weights)).map(|(_, reached)| reached);
        if let Some(reached) = before.filter(|reached| !newly_cloned && reached.iteration > weights.iteration) {
            let loss = format!("{name} had reached {reached}, and starts again from {weights}");
            ledger.untold = Some(loss.clone()).filter(|_| !ledger.warned);
            self.require(excused, Promise::NoSilentLoss, || format!("{loss}, though its interrupt was orderly"));
        }
        if let Some(newest) = newest {
            let resumes = matches!(&launch.source, Some(Source::Checkpoint(folder)) if *folder >= newest);
            self.require(resumes, Promise::NoSilentLoss, || {
                format!("{name} starts from {:?}, though the store had {newest}", launch.source)
            });
        }
    }

    pub fn note_opening(&mut self, trial: &str, run: Run, trial_folder: &str) {
        if let Some(id) = self.checkpoints(trial_folder).0.last() {
            self.ledger.trial(trial).resumable.insert(run, format!("{trial_folder}/checkpoints/{id}"));
        }
    }

    fn check_pod(&mut self, pod: PodId, Launch { trial, params, .. }: &Launch) {
        let workers = &self.scenario.spec.workers;
        let template = workers.template["spec"]["containers"][0]["image"].as_str().unwrap_or_default();
        let texts = params.iter().filter_map(|(name, value)| Some((name, value.as_str()?)));
        let wanted =
            texts.fold(template.to_owned(), |image, (name, text)| image.replace(&format!("${{params.{name}}}"), text));
        let image = self.pods[pod].image.clone();
        self.require(image == wanted, Promise::RightPods, || format!("{trial} needs {wanted}, and starts in {image}"));

        self.pods[pod].trials.insert(trial.clone());
        let reused = self.pods[pod].trials.len() > workers.trials_per_group as usize;
        self.require(!reused || workers.reuse != Reuse::Never, Promise::RightPods, || {
            format!("{trial} starts in a pod that another trial has used")
        });
    }

    pub fn note_iteration(&mut self, trial: &str, run: Run, before: Weights, after: Weights) {
        self.counts.iterations += 1;
        if self.scenario.suspend_after == Some(self.counts.iterations) {
            self.suspend_fully();
        }
        if self.scenario.add_trial_after == Some(self.counts.iterations) {
            self.add_trial();
        }
        self.ledger.parents.insert(after, before);
        // The warning that a run was given up covers whatever its pod trains afterwards.
        let status = self.api.trials.get(trial).and_then(|trial| trial.status.as_ref());
        let given_up = status.is_some_and(|status| status.run > run.number || status.phase == TrialPhase::Pending);
        let ledger = self.ledger.trial(trial);
        if ledger.frontier.is_some_and(|(latest, _)| latest == run) {
            (ledger.frontier, ledger.warned) = (Some((run, after)), ledger.warned && given_up);
        }
    }

    /// Asked a second after rank 0 has reported `reported`, which is far longer than any verdict takes.
    pub fn check_wait(&mut self, at: RunnerId, reported: Weights) {
        let (Some(run), Some(leader)) = (self.run_at(at), &self.pods[at.pod].leader) else { return };
        if run.rank.process != Process::Waiting || run.rank.weights != reported {
            return;
        }
        let decision_due = self.scenario.expect.decisions_at.contains(&reported.iteration);
        let queue_full = leader.pending_saves(at.seat.slot) >= self.scenario.spec.checkpoints.max_pending as usize;
        let is_apart = |pod: &Pod| pod.node != Node::Up || self.pods[at.pod].node != Node::Up;
        let peer_silent = self.pods.iter().any(|pod| pod.lead == Some(at.pod) && is_apart(pod));
        // A rank that the queue has only just let through is still saving, so its second counts from then.
        if let Some(due) = leader.relieved_at(at.seat.slot).map(|time| time + 1000).filter(|due| *due > self.now) {
            let left = due - self.now;
            return self.in_run(at, left..left + 1, move |world| world.check_wait(at, reported));
        }
        let trial = run.launch.trial.clone();
        self.require(decision_due || queue_full || peer_silent, Promise::NoNeedlessWait, || {
            format!("{trial} has waited for a second after iteration {}", reported.iteration)
        });
    }
}

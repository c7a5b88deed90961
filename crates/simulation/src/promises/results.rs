//! Checks that whatever shows a score shows the parameters, code and weights that produced it.

use std::{pin::pin, task::Poll};

use cultivar_api::{BestResult, Trial};
use cultivar_model::{Params, Revision, revision_at, same_parameters};
use cultivar_storage::lineage;
use kube::ResourceExt;

use super::{Making, Promise};
use crate::{
    worker::{RunnerId, weights::Weights},
    world::{World, poll},
};

impl Making {
    /// A revision lists the digests of all the group's pods.
    fn is_of(&self, revision: Option<&Revision>) -> bool {
        let digests = revision.and_then(|revision| revision.digest.as_deref()).unwrap_or_default();
        digests.split('+').any(|digest| self.digests.contains(digest))
    }
}

impl World {
    pub fn note_making(&mut self, at: RunnerId, state: Weights) {
        let parameters = self.run_at(at).expect("it has just trained").launch.params.clone();
        let making = self.ledger.makings.entry(state).or_insert_with(|| Making { parameters, digests: [].into() });
        making.digests.insert(self.pods[at.pod].digest.clone());
    }

    pub(super) fn check_parameters(&mut self, who: &str, state: Weights, shown: &Params) {
        let real = self.ledger.makings.get(&state).map(|making| &making.parameters);
        if real.is_none_or(|real| !same_parameters(real, shown)) {
            let detail = format!("{who} puts {state} down to {shown:?}, and it was trained with {real:?}");
            self.require(false, Promise::TrueResults, || detail);
        }
    }

    pub(super) fn check_best(&mut self, who: &str, best: &BestResult) {
        let is_it = |state: &Weights| state.iteration == best.iteration && state.score().total_cmp(&best.value).is_eq();
        let state = if let Some(folder) = &best.checkpoint {
            self.ledger.saved.get(folder).copied().filter(is_it)
        } else {
            let mut makings = self.ledger.makings.iter();
            makings
                .find(|(state, it)| is_it(state) && same_parameters(&it.parameters, &best.parameters))
                .map(|it| *it.0)
        };
        let Some(state) = state else {
            return self.require(false, Promise::TrueResults, || format!("{who} shows {best:?}, which nothing made"));
        };
        let is_true =
            self.scenario.is_feasible(state) && best.others.values().all(|it| it.total_cmp(&state.cost()).is_eq());
        self.require(is_true, Promise::TrueResults, || format!("{who} shows {best:?}, whose cost is {}", state.cost()));
        self.check_parameters(who, state, &best.parameters);
        self.check_revision(who, state, best.revision.as_ref());
    }

    fn check_revision(&mut self, who: &str, state: Weights, shown: Option<&Revision>) {
        let making = &self.ledger.makings[&state];
        if !making.is_of(shown) {
            let detail = format!("{who} puts {state} down to {shown:?}, and it was trained by {:?}", making.digests);
            self.require(false, Promise::TrueResults, || detail);
        }
    }

    /// Asked once the Experiment has ended, with the states behind the trial's rows.
    pub(super) fn check_ended_trial(&mut self, trial: &Trial, history: &[Weights]) {
        let (name, status) = (trial.name_any(), trial.status.clone().unwrap_or_default());
        // Nothing need have been trained since a clone or an edit.
        if let Some(last) = history.last().filter(|_| status.edit.is_none() && trial.spec.clone.is_none()) {
            self.check_parameters(&format!("{name}'s spec"), *last, &trial.spec.parameters);
        }
        for state in history {
            self.check_revision(&name, *state, revision_at(&status.revisions, state.iteration));
            self.check_other_code_is_told(*state);
        }
        if let Some(folder) = &status.checkpoint {
            self.check_schedule(folder);
        }
    }

    fn check_other_code_is_told(&mut self, state: Weights) {
        let status = self.api.experiment().and_then(|experiment| experiment.status.clone()).unwrap_or_default();
        let (making, present) = (&self.ledger.makings[&state], status.revision.as_ref());
        let image = present.and_then(|present| present.image.as_ref()).map(|image| format!("{image}#"));
        let of_same_image = making.digests.iter().all(|digest| image.iter().all(|image| digest.starts_with(image)));
        let (is_other, told) =
            (of_same_image && !making.is_of(present), status.message.contains("results of other code"));
        let is_true = if told { self.troubles.build > 0 } else { !is_other };
        self.require(is_true, Promise::TrueResults, || {
            format!("other code made {state}: {is_other}, yet {:?}", status.message)
        });
    }

    /// The schedule that the store gives for a checkpoint is the one that its weights went through.
    fn check_schedule(&mut self, folder: &str) {
        let store = self.files.mounted_by(usize::MAX);
        let mut reading = pin!(lineage::schedule(&store, folder));
        let schedule = loop {
            if let Poll::Ready(schedule) = poll(reading.as_mut()) {
                break schedule.expect("every outage has passed");
            }
        };
        let ancestors =
            std::iter::successors(Some(self.ledger.saved[folder]), |it| self.ledger.parents.get(it).copied());
        for state in ancestors.filter(|state| state.iteration > 0).collect::<Vec<_>>() {
            let stretch = schedule.iter().rfind(|stretch| stretch.after < state.iteration).expect("one begins at 0");
            self.check_parameters(&format!("the schedule of {folder}"), state, &stretch.params);
        }
    }
}

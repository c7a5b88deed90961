//! The Trials that have ended and need nothing more. They are summed up as they come, so that a pass costs the same
//! however many there are.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use cultivar_api::{Trial, TrialCounts, TrialPhase};
use cultivar_model::{Front, Revision};
use cultivar_tuning::{
    History,
    scheduler::{Field, Pruner, Scheduler, Standings},
};

use super::{Compiled, Spending, TrialExt, evidence, inputs::Inputs};

#[derive(Clone, Default)]
pub struct Archive {
    trials: BTreeMap<String, Arc<Trial>>,
    pub counts: TrialCounts,
    /// How many of them the search made.
    pub searched: u64,
    /// The code behind their results.
    pub revisions: BTreeSet<Revision>,
    pub inputs: Inputs,
    /// Empty unless the searcher learns from results.
    pub history: History,
    /// Empty unless there is a pruner.
    pub standings: Standings,
    pub field: Field,
    /// Empty unless there are further objectives.
    pub front: Front<Arc<Trial>>,
    pub spending: Spending,
    /// For each of [`QUESTIONS`], the trial that answers it.
    notables: [Option<Arc<Trial>>; QUESTIONS.len()],
}

/// Each puts a trial above those that it outdoes. Whatever a pass asks about "the best", "the first" or "any" of an
/// Experiment's Trials has the same answer among the winners of these as among the whole archive.
const QUESTIONS: [fn(&Compiled, &Trial, &Trial) -> Ordering; 6] = [
    Compiled::compare,
    |compiled, a, b| a.is_reused().cmp(&b.is_reused()).then_with(|| compiled.compare_scores(a, b)),
    |compiled, a, b| compiled.reaches_goal(a).cmp(&compiled.reaches_goal(b)).then_with(|| b.name().cmp(a.name())),
    |compiled, a, b| {
        a.has_failed().cmp(&b.has_failed()).then_with(|| compiled.end_order(b).cmp(&compiled.end_order(a)))
    },
    |_, a, b| a.shows_life().cmp(&b.shows_life()),
    |_, a, b| a.state().attempts.cmp(&b.state().attempts),
];

impl Archive {
    /// No stage would change the Trial, until it or the spec is edited.
    pub fn accepts(compiled: &Compiled, trial: &Trial) -> bool {
        // A later trial may push it out of the best few.
        let contends = compiled.may_discard(trial);
        let is_done = trial.has_ended() && !trial.is_unsettled() && !trial.is_edited();
        is_done && !contends && !compiled.is_untracked(trial) && compiled.reason_to_go_on(trial).is_none()
    }

    pub fn add(&mut self, compiled: &Compiled, trial: Arc<Trial>) {
        count(&mut self.counts, &trial);
        self.revisions.extend(trial.result_revisions());
        self.inputs.add(&trial);
        self.searched += u64::from(compiled.is_searched(&trial));
        if let (Some(search), Some(mode)) = (compiled.search.as_ref().filter(|it| it.is_adaptive()), compiled.mode()) {
            self.history.add_rated(search, mode, evidence::of(compiled, &trial));
        }
        if let (Some(Scheduler::Pruner(pruner)), Some(mode)) = (&compiled.scheduler, compiled.mode()) {
            pruner.file(mode, compiled.seed, &mut self.standings, (compiled.ordinal(&trial), &trial.record().curve()));
            if matches!(pruner, Pruner::Asha(_)) || !compiled.criteria.is_empty() {
                self.field.file(pruner, compiled.seed, evidence::entrant(compiled, &trial));
            }
        }
        compiled.enter(&mut self.front, &trial);
        self.spending.add(&trial);
        for (notable, question) in self.notables.iter_mut().zip(QUESTIONS) {
            if notable.as_ref().is_none_or(|known| question(compiled, &trial, known).is_gt()) {
                *notable = Some(trial.clone());
            }
        }
        self.trials.insert(trial.name().to_owned(), trial);
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Trial>> {
        self.trials.get(name)
    }

    /// Sorted by name.
    pub fn trials(&self) -> impl ExactSizeIterator<Item = &Arc<Trial>> {
        self.trials.values()
    }

    /// May repeat a trial.
    pub fn notables(&self) -> impl Iterator<Item = &Arc<Trial>> {
        self.notables.iter().flatten()
    }
}

pub(super) fn count(counts: &mut TrialCounts, trial: &Trial) {
    counts.total += 1;
    *match trial.state().phase {
        TrialPhase::Pending => &mut counts.pending,
        TrialPhase::Running => &mut counts.running,
        TrialPhase::Paused => &mut counts.paused,
        TrialPhase::Succeeded => &mut counts.succeeded,
        TrialPhase::Stopped => &mut counts.stopped,
        TrialPhase::Failed => &mut counts.failed,
    } += 1;
}

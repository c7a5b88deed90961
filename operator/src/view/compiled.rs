//! What follows from one generation of an Experiment. It takes parsing expressions and counting a space, so it is kept
//! between passes.

use std::{cmp::Ordering, sync::Arc};

use cultivar_api::{Experiment, ExperimentSpec, NoRetry, Trial, TrialPhase};
use cultivar_model::{Cause, Criteria, Front, fingerprint};
use cultivar_tuning::{
    Mode, Search,
    scheduler::{Explore, Scheduler},
};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use super::TrialExt;
use crate::{names, worker_pod};

pub struct Compiled {
    pub uid: String,
    pub generation: Option<i64>,
    pub label: String,
    /// The archive depends on it. A resume may bring another within one generation.
    pub(super) seed: u64,
    pub spec: ExperimentSpec,
    pub criteria: Criteria,
    /// The digest that up-to-date pods carry.
    pub pods: String,
    /// The fingerprint of the pod template and the shipped code, for revisions.
    pub template: String,
    /// A digest of what people correct when trials fail: the template and the objective's metric.
    pub setup: String,
    /// A digest of what must match at a resume.
    pub identity: String,
    /// The parameters that the template's images and resources use.
    pub shaping: Vec<String>,
    pub scheduler: Option<Scheduler>,
    pub search: Option<Search>,
    /// How many trials the search makes.
    pub total: u64,
    pub error: Option<String>,
    /// What a valid spec says that its author probably didn't mean.
    pub doubts: Vec<String>,
    /// A digest of the MLflow server that results go to.
    pub mlflow: Option<String>,
}

impl Compiled {
    pub fn new(experiment: &Experiment) -> Self {
        let spec = &experiment.spec;
        let (scheduler, search) = (spec.scheduler(), spec.search().ok());
        // A source that was removed since has given points, which a draw must still be checked against.
        let had_sources = experiment.status.as_ref().is_some_and(|status| !status.sources.is_empty());
        let search = search.map(|search| if had_sources { search.with_earlier(Vec::new()) } else { search });
        let error = spec.validate().err().map(|error| error.to_string());
        Self {
            uid: experiment.uid().unwrap_or_default(),
            generation: experiment.metadata.generation,
            label: names::experiment_label(&experiment.name_any()),
            seed: seed_of(experiment),
            spec: spec.clone(),
            criteria: spec.criteria(),
            setup: spec.setup_digest(),
            pods: spec.pods_digest(),
            mlflow: spec.mlflow().map(cultivar_api::Mlflow::destination),
            identity: fingerprint::identity_digest(&fingerprint::identity(
                &experiment.name_any(),
                &serde_json::json!(spec),
            )),
            template: spec.code_digest(),
            shaping: worker_pod::shaping_parameters(spec),
            total: match scheduler {
                Some(Scheduler::Replay { .. }) => 1,
                _ => search.as_ref().map_or(0, Search::total),
            },
            scheduler,
            search,
            doubts: if error.is_none() { spec.doubts().iter().map(ToString::to_string).collect() } else { Vec::new() },
            error,
        }
    }

    pub fn is_of(&self, experiment: &Experiment) -> bool {
        let metadata = &experiment.metadata;
        metadata.uid.as_deref().unwrap_or_default() == self.uid
            && metadata.generation == self.generation
            && seed_of(experiment) == self.seed
    }

    /// It has ended, and MLflow has yet to hear of that.
    pub fn is_untracked(&self, trial: &Trial) -> bool {
        self.mlflow.is_some() && trial.end().is_some_and(|end| end.tracked != self.mlflow)
    }

    /// Whether a pass may have to fit a model, or work out expressions for many trials.
    pub fn computes_much(&self) -> bool {
        let is_pb2 = matches!(&self.scheduler, Some(Scheduler::Population(it)) if it.explore == Explore::Pb2);
        let has_expressions = self.spec.parameters.iter().any(|it| it.when.is_some() || it.expression.is_some());
        is_pb2 || has_expressions || !self.criteria.is_empty() || self.search.as_ref().is_some_and(Search::is_adaptive)
    }

    pub fn mode(&self) -> Option<Mode> {
        self.spec.objective.as_ref().map(|objective| objective.mode)
    }

    /// Stands for the trial in seeded draws: its index, or a number from its name if a person added it.
    pub fn ordinal(&self, trial: &Trial) -> u64 {
        const BEYOND_ANY_INDEX: u64 = 1 << 32;
        names::trial_index(&self.label, trial.name())
            .unwrap_or_else(|| BEYOND_ANY_INDEX + names::number_from(trial.name()))
    }

    pub fn is_searched(&self, trial: &Trial) -> bool {
        self.ordinal(trial) < self.total
    }

    /// The better trial is greater. A result with a checkpoint beats any without, and the earlier trial wins a tie.
    pub fn compare(&self, a: &Trial, b: &Trial) -> Ordering {
        let saved = |trial: &Trial| trial.state().best.as_ref().is_some_and(|best| best.checkpoint.is_some());
        saved(a).cmp(&saved(b)).then_with(|| self.compare_scores(a, b))
    }

    /// The same, whether or not they have checkpoints.
    pub fn compare_scores(&self, a: &Trial, b: &Trial) -> Ordering {
        let value = |trial: &Trial| trial.state().best.as_ref().map(|best| best.value);
        let by_value = self.mode().map_or(Ordering::Equal, |mode| mode.compare(value(a), value(b)));
        by_value.then_with(|| self.ordinal(b).cmp(&self.ordinal(a)))
    }

    /// Adds the trial's score, if there are further objectives.
    pub fn enter(&self, front: &mut Front<Arc<Trial>>, trial: &Arc<Trial>) {
        if let Some((mode, best)) =
            self.mode().zip(trial.state().best.as_ref()).filter(|_| !self.criteria.others.is_empty())
        {
            front.add(
                self.criteria.rate(mode, best.value, &best.others, Vec::new()),
                self.ordinal(trial),
                trial.clone(),
            );
        }
    }

    /// It has ended with checkpoints, which it keeps only while it is among the best.
    pub fn may_discard(&self, trial: &Trial) -> bool {
        let was_dropped = trial.record().held && trial.state().stop_reason.is_some();
        let is_limited = self.spec.checkpoints.keep_trials.is_some() || was_dropped;
        is_limited && trial.has_ended() && trial.named_checkpoints().next().is_some()
    }

    pub fn reaches_goal(&self, trial: &Trial) -> bool {
        let result = self.spec.objective.as_ref().zip(trial.state().best.as_ref());
        result.is_some_and(|(objective, best)| objective.is_reached_by(best.value))
    }

    /// Sorts trials by when they ended.
    pub fn end_order(&self, trial: &Trial) -> (Option<Timestamp>, u64) {
        (trial.end().map(|end| end.time.0), self.ordinal(trial))
    }

    pub fn retries(&self, trial: &Trial) -> u32 {
        trial.spec.retries.unwrap_or(self.spec.failures.retries)
    }

    pub fn forbids_retry(&self, cause: Option<&Cause>) -> bool {
        cause
            .and_then(|cause| cause.exit_code)
            .is_some_and(|code| self.spec.failures.no_retry_exit_codes.contains(&code))
    }

    pub fn setup_changed(&self, trial: &Trial) -> bool {
        trial.end().and_then(|end| end.failed_setup.as_ref()).is_some_and(|setup| *setup != self.setup)
    }

    /// Which edit lets an ended trial go on, if any does.
    pub fn reason_to_go_on(&self, trial: &Trial) -> Option<&'static str> {
        // A settlement in flight would write over the new run's record.
        let end = trial.end().filter(|end| !end.unsettled && !trial.is_to_stop())?;
        let status = trial.state();
        let below_limit = self.spec.iteration_limit().is_none_or(|limit| status.iteration < limit);
        match status.phase {
            TrialPhase::Succeeded if end.at_limit && below_limit && !end.discarded => {
                Some("stop.iterations was raised")
            }
            TrialPhase::Stopped => Some("spec.stop was cleared"),
            TrialPhase::Failed if self.setup_changed(trial) => Some("the pod template or the objective was changed"),
            TrialPhase::Failed if status.failures <= self.retries(trial) => match end.no_retry {
                Some(NoRetry { retries }) if retries == trial.spec.retries => {
                    let cause = status.failure.as_ref().and_then(|failure| failure.cause.as_ref());
                    (!self.forbids_retry(cause)).then_some("its exit code has left failures.noRetryExitCodes")
                }
                Some(_) => Some("its spec.retries was changed"),
                None => Some("it was given more retries"),
            },
            _ => None,
        }
    }
}

pub(super) fn seed_of(experiment: &Experiment) -> u64 {
    let chosen = experiment.status.as_ref().and_then(|status| status.seed).or(experiment.spec.search.seed);
    chosen.unwrap_or_else(|| names::number_from(experiment.metadata.uid.as_deref().unwrap_or_default()))
}

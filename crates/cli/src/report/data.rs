//! What the page's scripts are given. Columns are addressed by index, so that no user's name becomes a key there.

use std::collections::BTreeSet;

use cultivar_api::{
    Algorithm, BestResult, Experiment, ExperimentPhase, ExperimentSpec, Objective, Trial, TrialPhase, Usage,
};
use cultivar_model::{Metrics, results::table::flatten, revision_at};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use serde::Serialize;
use serde_json::Value;

use super::{
    Report, TrialHistory,
    columns::{self, ParameterColumn},
    curves::{self, Curve, Point},
    launch::{Code, Launch},
    lineage::{self, Branch},
    reasons::{self, Failure},
};
use crate::{
    cluster::{index_order, name},
    insight::Insight,
    provenance::{self, Standing, criteria, is_mixed, mixed_revisions, reported_with, state},
};

const MOST_METRICS: usize = 40;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Page<'a> {
    name: String,
    namespace: Option<String>,
    phase: ExperimentPhase,
    message: &'a str,
    method: String,
    made_at: String,
    seconds: Option<i64>,
    has_storage: bool,
    /// Its metric is the first of the metrics.
    objective: Option<&'a Objective>,
    /// The trial that the Experiment's status names.
    best: Option<&'a str>,
    warnings: Vec<String>,
    parameters: Vec<ParameterColumn>,
    metrics: Vec<String>,
    /// Some curves have lost points.
    thinned: bool,
    /// Best first.
    trials: Vec<TrialRow<'a>>,
    branches: Vec<Branch>,
    launch: Launch<'a>,
    /// The revisions that the trials' scores are of.
    codes: Vec<Code<'a>>,
    /// Absent while a dashboard works it out.
    insight: Option<&'a Insight>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TrialRow<'a> {
    name: String,
    phase: TrialPhase,
    message: &'a str,
    iteration: u64,
    /// In seconds since 1970.
    started: Option<i64>,
    seconds: Option<i64>,
    attempts: u32,
    clones: u32,
    score: Option<f64>,
    score_iteration: Option<u64>,
    checkpoint: Option<&'a str>,
    /// Why the score has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    no_checkpoint: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<Failure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Usage>,
    /// Its place by name, and by when it ended, with those last that have not.
    ordinal: usize,
    finish: usize,
    /// An index into the codes.
    code: Option<usize>,
    /// Where there are constraints.
    feasible: Option<bool>,
    /// The score's further objectives, in the spec's order, and whether those put it on the front.
    others: Vec<Option<f64>>,
    pareto: bool,
    /// Those that the score was reached with, which under PBT need not be the present ones.
    parameters: Vec<Value>,
    /// Which of them are JSON, since they are neither text nor a number that the page can hold.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    encoded: Vec<usize>,
    /// The score's code, where results are mixed.
    #[serde(skip_serializing_if = "Option::is_none")]
    revision: Option<String>,
    /// There too: the iterations done before each revision began, and its name.
    #[serde(skip_serializing_if = "Option::is_none")]
    revisions: Option<Vec<(u64, String)>>,
    /// The last report. It is blank if `later` has it.
    latest: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    later: Option<Later>,
    curves: Vec<Vec<Point>>,
}

/// A last report that an edit or a change of code parts from the trial's score.
#[derive(Serialize)]
struct Later {
    parameters: Vec<Value>,
    revision: Option<String>,
    metrics: Vec<Value>,
}

impl<'a> Page<'a> {
    pub fn new(report: &'a Report, insight: Option<&'a Insight>) -> Self {
        let Report { experiment, made_at, .. } = report;
        let (spec, status) = (&experiment.spec, experiment.status.as_ref());
        let trials = ranked(experiment, &report.trials);
        let parameters = columns::parameters(spec, trials.iter().map(|history| provenance::parameters(&history.trial)));

        let mut metrics = metric_names(spec, &trials);
        let mut warnings = report.warnings.clone();
        warnings.extend(mixed_revisions(experiment).map(|(present, others)| {
            format!("There are results of other code: revision {}. The present one is {present}.", others.join(", "))
        }));
        if metrics.len() > MOST_METRICS {
            let count = metrics.len();
            warnings.push(format!("This shows {MOST_METRICS} of {count} metrics. `kubectl cultivar export` has all."));
            metrics.truncate(MOST_METRICS);
        }
        let shown = trials.iter().flat_map(|history| metrics.iter().filter_map(|name| history.curves.get(name)));
        let lengths: Vec<_> = shown.map(Curve::length).collect();
        let allowance = curves::allowance(&lengths);
        let thinned = lengths.iter().any(|&length| length > allowance);

        let front = criteria::front(experiment, trials.iter().map(|history| &history.trial));
        let ordinals = places(&trials, |trial| index_order(name(trial)));
        let finishes = places(&trials, |trial| {
            let status = state(trial);
            let (start, end) = (status.start_time.as_ref(), status.end.as_ref());
            (end.is_none(), end.map(|end| end.time.0), start.map(|start| start.0), index_order(name(trial)))
        });
        let mut codes = Vec::new();
        let rows = trials.iter().enumerate().map(|(at, history)| {
            let thin = |name: &String| history.curves.get(name).map(|curve| curve.thin(allowance)).unwrap_or_default();
            let row = TrialRow::new(report, history, &parameters, &metrics, metrics.iter().map(thin).collect());
            let (pareto, code) = (front.contains(row.name.as_str()), code_index(&history.trial, &mut codes));
            TrialRow { pareto, ordinal: ordinals[at], finish: finishes[at], code, ..row }
        });
        let rows = rows.collect();
        Self {
            name: experiment.name_any(),
            namespace: experiment.namespace(),
            phase: status.and_then(|status| status.phase).unwrap_or(ExperimentPhase::Pending),
            message: status.map_or("", |status| &status.message),
            method: method(spec, status.and_then(|status| status.algorithm)),
            made_at: made_at.strftime("%Y-%m-%d %H:%M UTC").to_string(),
            seconds: status.and_then(|it| Some(elapsed(report, it.start_time.as_ref()?, it.completion_time.as_ref()))),
            has_storage: spec.storage.is_some(),
            objective: spec.objective.as_ref(),
            best: status.and_then(|status| Some(&*status.best.as_ref()?.trial)),
            warnings,
            thinned,
            trials: rows,
            launch: Launch::of(experiment),
            codes,
            insight,
            branches: lineage::tree(&trials, &parameters),
            parameters,
            metrics,
        }
    }
}

impl<'a> TrialRow<'a> {
    fn new(
        report: &Report,
        history: &'a TrialHistory,
        parameters: &[ParameterColumn],
        metrics: &[String],
        curves: Vec<Vec<Point>>,
    ) -> Self {
        let (trial, best) = (&history.trial, best(history));
        let status = state(trial);
        let Standing { scored, latest } = Standing::of(&report.experiment, trial);
        let cells = |reported: &Metrics| {
            let flat = flatten(reported);
            metrics.iter().map(|name| flat.get(name).copied().map_or(Value::Null, columns::cell)).collect()
        };
        let spans = || {
            let known = status.revisions.iter().map(|span| (span.after, span.revision.to_string()));
            [(0, provenance::revision_name(None))].into_iter().chain(known).collect()
        };
        let later = latest.filter(|latest| !latest.metrics.is_empty()).map(|latest| Later {
            parameters: columns::cells(parameters, latest.parameters),
            revision: latest.revision,
            metrics: cells(latest.metrics),
        });
        let unscored = || reported_with(trial).unwrap_or_else(|| history.trained_with());
        let values = best.map_or_else(unscored, |best| &best.parameters);
        let (start, end) = (status.start_time.as_ref(), status.end.as_ref().map(|end| &end.time));
        Self {
            name: trial.name_any(),
            phase: status.phase,
            message: &status.message,
            iteration: status.iteration,
            started: start.map(|start| start.0.as_second()),
            seconds: start.map(|start| elapsed(report, start, end)),
            attempts: status.attempts,
            clones: status.clones,
            score: best.map(|best| best.value),
            score_iteration: best.map(|best| best.iteration),
            checkpoint: best.and_then(|best| best.checkpoint.as_deref()),
            no_checkpoint: reasons::no_checkpoint(&report.experiment.spec, status),
            failure: reasons::failure(status),
            usage: status.usage,
            ordinal: 0,
            finish: 0,
            code: None,
            feasible: criteria::is_feasible(trial).filter(|_| criteria::has_constraints(&report.experiment)),
            others: criteria::other_objectives(&report.experiment)
                .map(|name| best?.others.get(name).copied())
                .collect(),
            pareto: false,
            parameters: columns::cells(parameters, values),
            encoded: columns::encoded(parameters, values),
            revision: scored.revision,
            revisions: is_mixed(&report.experiment).then(spans),
            latest: cells(scored.metrics),
            later,
            curves,
        }
    }
}

fn best(history: &TrialHistory) -> Option<&BestResult> {
    history.trial.status.as_ref()?.best.as_ref()
}

/// Where each trial would be if they were sorted by `key`.
fn places<'a, K: Ord>(trials: &[&'a TrialHistory], key: impl Fn(&'a Trial) -> K) -> Vec<usize> {
    let mut sorted: Vec<_> = (0..trials.len()).collect();
    sorted.sort_by_cached_key(|&at| key(&trials[at].trial));
    let mut places = vec![0; trials.len()];
    for (place, at) in sorted.into_iter().enumerate() {
        places[at] = place;
    }
    places
}

/// Of the code that reached the trial's score, or else its latest report. It is added to `codes` if it is new.
fn code_index<'a>(trial: &'a Trial, codes: &mut Vec<Code<'a>>) -> Option<usize> {
    let status = state(trial);
    let latest = || revision_at(&status.revisions, status.iteration.max(1));
    let code = match status.best.as_ref().map_or_else(latest, |best| best.revision.as_ref()) {
        Some(revision) => Code::of(revision),
        None if status.iteration > 0 => Code::unrecorded(),
        None => return None,
    };
    codes.iter().position(|known| *known == code).or_else(|| {
        codes.push(code);
        Some(codes.len() - 1)
    })
}

/// Of equal scores, the one that the Experiment names comes first, and then the earlier trial.
fn ranked<'a>(experiment: &Experiment, trials: &'a [TrialHistory]) -> Vec<&'a TrialHistory> {
    let winner = experiment.status.as_ref().and_then(|status| Some(&status.best.as_ref()?.trial));
    let mut trials: Vec<_> = trials.iter().collect();
    trials.sort_by_cached_key(|history| {
        let name = history.trial.name_any();
        (Some(&name) != winner, name.len(), name)
    });
    if let Some(objective) = &experiment.spec.objective {
        let score = |history| best(history).map(|best| best.value);
        trials.sort_by(|a, b| objective.mode.compare(score(b), score(a)));
    }
    trials
}

/// The objective's metric, then the others that have a number somewhere.
fn metric_names(spec: &ExperimentSpec, trials: &[&TrialHistory]) -> Vec<String> {
    let statuses = trials.iter().filter_map(|history| history.trial.status.as_ref());
    let latest = statuses.flat_map(|status| flatten(&status.metrics));
    let mut names: BTreeSet<_> = latest.filter_map(|(name, value)| curves::number(value).and(Some(name))).collect();
    names.extend(trials.iter().flat_map(|history| history.curves.names()).cloned());
    let objective = spec.objective.as_ref().map(|objective| objective.metric.clone());
    names.retain(|name| Some(name) != objective.as_ref());
    objective.into_iter().chain(names).collect()
}

fn elapsed(report: &Report, start: &Time, end: Option<&Time>) -> i64 {
    (end.map_or(report.made_at.as_second(), |end| end.0.as_second()) - start.0.as_second()).max(0)
}

fn method(spec: &ExperimentSpec, picked: Option<Algorithm>) -> String {
    let is_grid = spec.parameters.iter().any(|it| it.grid.is_some())
        && spec.parameters.iter().all(|it| it.grid.is_some() || it.value.is_some() || it.expression.is_some());
    let search = match picked.unwrap_or(spec.search.algorithm) {
        _ if is_grid => "Grid search",
        Algorithm::Random => "Random search",
        Algorithm::Sobol => "Sobol search",
        Algorithm::Tpe => "TPE search",
        Algorithm::Bayesian => "Bayesian search",
        Algorithm::Forest => "Forest search",
        Algorithm::Auto => "Search",
    };
    match &spec.scheduler {
        Some(scheduler) if scheduler.pbt.is_some() => "Population based training".to_owned(),
        Some(scheduler) if scheduler.pb2.is_some() => "Population based bandits".to_owned(),
        Some(scheduler) if scheduler.replay.is_some() => "Replay of a schedule".to_owned(),
        Some(scheduler) if scheduler.asha.is_some() => format!("{search} with ASHA"),
        Some(scheduler) if scheduler.median.is_some() => format!("{search} with median stopping"),
        _ => search.to_owned(),
    }
}

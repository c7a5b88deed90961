//! `export --trials`: a row for each trial, failed ones too. It reads no store.

use std::collections::BTreeSet;

use cultivar_api::{Experiment, Trial};
use cultivar_model::results::table::flatten;
use serde_json::{Map, Value, json};

use super::state;
use crate::{
    cluster::name,
    output::{Column, Sheet},
    provenance::{Standing, criteria},
};

pub struct Row {
    own: Vec<(&'static str, Value)>,
    metrics: Map<String, Value>,
    config: Map<String, Value>,
}

/// `all` are the Experiment's, which decide the front.
pub fn rows(experiment: &Experiment, trials: &[Trial], all: &[Trial]) -> Vec<Row> {
    let front = criteria::front(experiment, all);
    trials.iter().map(|trial| row(experiment, trial, &front)).collect()
}

fn row(experiment: &Experiment, trial: &Trial, front: &BTreeSet<&str>) -> Row {
    let (status, scored) = (state(trial), Standing::of(experiment, trial).scored);
    let (best, usage) = (status.best.as_ref(), status.usage.as_ref());
    // A trial that got over a failure has no cause to show.
    let failure = status.failure.as_ref().filter(|_| status.phase == cultivar_api::TrialPhase::Failed);
    let cause = failure.and_then(|failure| failure.cause.as_ref());
    let mut own = vec![
        ("trial_id", json!(name(trial))),
        ("phase", json!(status.phase)),
        ("score", json!(best.map(|best| best.value))),
        ("score_iteration", json!(best.map(|best| best.iteration))),
        ("iterations", json!(status.iteration)),
        ("cause", json!(cause.map(|cause| &cause.kind))),
        ("exit_code", json!(json!(cause)["exitCode"])),
        ("reason", json!(failure.map(|failure| &failure.summary).or(status.stop_reason.as_ref()))),
        ("attempts", json!(status.attempts)),
        ("failures", json!(status.failures)),
        ("clones", json!(status.clones)),
        ("start_time", json!(status.start_time)),
        ("end_time", json!(status.end.as_ref().map(|end| &end.time))),
        ("pod_seconds", json!(usage.map(|usage| usage.pod_seconds))),
        ("gpu_seconds", json!(usage.map(|usage| usage.gpu_seconds))),
        ("checkpoint", json!(best.and_then(|best| best.checkpoint.as_ref()))),
    ];
    own.extend(crate::provenance::is_mixed(experiment).then(|| ("revision", json!(scored.revision))));
    own.extend(criteria::has_constraints(experiment).then(|| ("feasible", json!(criteria::is_feasible(trial)))));
    own.extend(criteria::has_front(experiment).then(|| ("pareto", front.contains(name(trial)).into())));
    let metrics = flatten(scored.metrics.iter().map(|(name, value)| (name.as_str(), value)));
    Row {
        own,
        metrics: metrics.into_iter().map(|(name, value)| (name, value.clone())).collect(),
        config: scored.parameters.clone().into_iter().collect(),
    }
}

impl Row {
    pub fn document(&self) -> Value {
        let own = self.own.iter().map(|(name, value)| (*name, value.clone()));
        own.chain([("metrics", self.metrics.clone().into()), ("config", self.config.clone().into())]).collect()
    }
}

pub fn sheet(rows: &[Row]) -> Sheet {
    let metrics: BTreeSet<_> = rows.iter().flat_map(|row| row.metrics.keys()).collect();
    let parameters: BTreeSet<_> = rows.iter().flat_map(|row| row.config.keys()).collect();
    let own = rows.first().into_iter().flat_map(|row| &row.own).map(|(name, _)| Column::own(name));
    let cells = |row: &Row| {
        let given = metrics
            .iter()
            .map(|name| row.metrics.get(*name))
            .chain(parameters.iter().map(|name| row.config.get(*name)));
        row.own
            .iter()
            .map(|(_, value)| Some(value))
            .chain(given)
            .map(|value| value.cloned().unwrap_or_default())
            .collect()
    };
    Sheet {
        rows: rows.iter().map(cells).collect(),
        columns: own
            .chain(metrics.iter().map(|it| Column::metric(it)))
            .chain(parameters.iter().map(|it| Column::parameter(it)))
            .collect(),
    }
}

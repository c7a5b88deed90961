//! An Experiment and its Trials, made from their records by the operator's own resume and summary.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use cultivar_api::{
    BestResult, Experiment, ExperimentPhase, ExperimentStatus, ExperimentUsage, Trial, TrialPhase, TrialStatus,
};
use cultivar_lead::recap::Tally;
use cultivar_model::{Best, Objective, Others, RunState, StoredTrial, revision_at, summarize_metrics};
use cultivar_operator::{
    names,
    plan::{self, Write},
    view::{Compiled, Observation, Roster, Spending, View},
};
use cultivar_storage::{
    Store,
    checkpoint::{self, Manifest},
    history::Log,
    records,
};
use cultivar_tuning::{
    assessor::{Assessor, Measured},
    retention::{self, Candidate},
};
use futures::{StreamExt, stream};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde_json::json;

use super::{Found, PARALLEL_REQUESTS};

const HEARTBEAT_SECONDS: i64 = 10;
/// Several heartbeats.
const ALIVE_SECONDS: i64 = 45;
const UNBEGUN: &str = "no trial has begun, and the store doesn't record why: it may be starting, be suspended or have \
                       failed, as it does on a search.from that can't be read";

pub struct Objects {
    pub experiment: Experiment,
    pub trials: Vec<Trial>,
    pub warnings: Vec<String>,
}

/// What the records of some trials' folders come to.
struct Reading {
    trials: Vec<Trial>,
    /// The folders that should have a record, and have none that can be read.
    unread: BTreeSet<String>,
    is_running: bool,
}

async fn read(store: &Store, found: &Found, empty: &View, folders: Vec<String>) -> anyhow::Result<Reading> {
    let heartbeat = found.record.heartbeat.as_second();
    let (is_alive, mut is_running) = (Timestamp::now().as_second() - heartbeat < ALIVE_SECONDS, false);
    let mut trials = Vec::new();
    let mut unread: BTreeSet<_> =
        folders.iter().filter(|name| name.starts_with(&empty.compiled.label)).cloned().collect();
    let read = async |name: String| (records::load_trial(store, &format!("{}/{name}", found.folder)).await, name);
    let mut records = stream::iter(folders).map(read).buffered(PARALLEL_REQUESTS);
    while let Some((loaded, name)) = records.next().await {
        let stored = &match loaded?.map(|loaded| loaded.content) {
            Some(Ok(stored)) => stored,
            Some(Err(_)) => {
                unread.insert(name);
                continue;
            }
            None => continue,
        };
        let Some(mut trial) = plan::restored(empty, stored) else {
            unread.insert(stored.trial.clone());
            continue;
        };
        unread.remove(&stored.trial);
        let status = trial.status.get_or_insert_default();
        move_to(&found.folder, status);
        if let Some(end) = &mut status.end {
            // 0.1.0 left no time with a run's ending, which would be taken for this moment.
            (end.unsettled, end.time.0) =
                (false, end.time.0.min(Timestamp::from_second(heartbeat + HEARTBEAT_SECONDS)?));
        }
        if is_midway(stored, status) {
            catch_up(store, &format!("{}/{}", found.folder, stored.trial), &empty.experiment, status).await?;
            if is_alive {
                (status.phase, status.message, status.restart) = (TrialPhase::Running, String::new(), None);
                is_running = true;
            }
        }
        // A trial that waits to be retried leaves the search with no run for a while.
        is_running |= is_alive && status.restart.as_ref().is_some_and(|restart| restart.not_before.is_some());
        trials.push(trial);
    }
    Ok(Reading { trials, unread, is_running })
}

/// Up to `count` trials from the search's start, and an Experiment with no summary. It needs no listing, which is slow
/// in a large folder. Nothing if the search is no larger than `of_over`.
pub async fn load_first(store: &Store, found: &Found, count: u64, of_over: u64) -> anyhow::Result<Option<Objects>> {
    let mut experiment = found.bare()?;
    let empty = view(&experiment, Vec::new());
    if empty.compiled.total <= of_over {
        return Ok(None);
    }
    let folders = (0..count).map(|index| names::trial(&empty.compiled.label, index)).collect();
    let trials = read(store, found, &empty, folders).await?.trials;
    experiment.spec.suspend = false;
    Ok(Some(Objects { experiment, trials, warnings: Vec::new() }))
}

pub async fn load(store: &Store, found: &Found) -> anyhow::Result<Objects> {
    let (mut experiment, heartbeat) = (found.bare()?, found.record.heartbeat.as_second());
    // Before the records are read, since a trial's is the first file in its folder.
    let folders = store.list_folders(&found.folder, None, usize::MAX).await?;
    let Reading { trials, unread, is_running } = read(store, found, &view(&experiment, Vec::new()), folders).await?;

    let ends =
        || trials.iter().filter_map(|trial| trial.status.as_ref()?.end.as_ref()).map(|end| end.time.0.as_second());
    let seconds = ends().fold(heartbeat, i64::max) - found.record.owner.created;
    let latest = trials.iter().filter_map(|trial| trial.status.as_ref()).filter(|status| !status.revisions.is_empty());
    let latest = latest.max_by_key(|status| status.end.as_ref().map_or(Timestamp::MAX, |end| end.time.0));
    experiment.status.get_or_insert_default().revision =
        latest.and_then(|it| Some(it.revisions.last()?.revision.clone()));
    let mut spending = Spending::default();
    for trial in &trials {
        spending.add(trial);
    }
    experiment.status.get_or_insert_default().usage =
        spending.recorded_usage().map(|spent| ExperimentUsage { spent, holding: None });
    experiment.status.get_or_insert_default().warnings = records::read_warnings(store, &found.folder).await?;
    let whole = view(&experiment, trials.iter().cloned().map(Arc::new).collect());
    let summary = plan::summarize(&whole).pop();
    if let Some(Write::SetStatus(mut status)) = summary.and_then(|step| step.write) {
        if is_running && status.phase == Some(ExperimentPhase::Suspended) {
            status.phase = Some(ExperimentPhase::Running);
            status.message = status.message.replacen("suspended with ", "", 1);
        }
        if trials.is_empty() && status.phase == Some(ExperimentPhase::Suspended) {
            (status.phase, status.conditions) = (Some(ExperimentPhase::Pending), Vec::new());
            UNBEGUN.clone_into(&mut status.message);
        }
        (status.active_seconds, status.active_since) = (seconds.max(0).unsigned_abs(), None);
        // The summary has dated everything by this moment, which would be another at each reading.
        let [start, end] = [0, seconds.max(0)].map(|after| Timestamp::from_second(found.record.owner.created + after));
        let (start, end) = (Time(start?), Time(end?));
        status.conditions.iter_mut().for_each(|condition| condition.last_transition_time = end.clone());
        (status.start_time, status.completion_time) = (Some(start), status.completion_time.and(Some(end)));
        experiment.status = Some(*status);
    }
    experiment.spec.suspend = false;
    let left_out = |name| {
        format!("{name} is left out, as its trial.json is missing or damaged; running the Experiment again mends that")
    };
    Ok(Objects { experiment, trials, warnings: unread.iter().map(left_out).chain(whole.changed_input()).collect() })
}

impl Found {
    /// The Experiment with nothing of its trials. It is suspended, so that the summary waits for no pods.
    fn bare(&self) -> anyhow::Result<Experiment> {
        let metadata =
            json!({"name": self.name, "namespace": self.namespace, "uid": self.record.owner.uid, "generation": 1});
        let mut experiment: Experiment =
            serde_json::from_value(json!({"metadata": metadata, "spec": self.record.spec}))?;
        experiment.spec.suspend = true;
        experiment.status = Some(ExperimentStatus {
            folder: Some(self.folder.clone()),
            incarnation: Some(1),
            seed: Some(self.record.seed),
            stored_metric: experiment.spec.objective.as_ref().map(|objective| objective.metric.clone()),
            ..ExperimentStatus::default()
        });
        Ok(experiment)
    }
}

fn view(experiment: &Experiment, trials: Vec<Arc<Trial>>) -> View {
    // The store has only an outline of the template, which is neither to be checked nor taken for the code.
    let mut compiled = Compiled::new(experiment);
    compiled.error = None;
    if let Some(revision) = experiment.status.as_ref().and_then(|status| status.revision.as_ref()) {
        compiled.template.clone_from(&revision.template);
    }
    let seen = Observation {
        now: Timestamp::now(),
        experiment: Arc::new(experiment.clone()),
        unchanged_since: Timestamp::UNIX_EPOCH,
        pods: Vec::new(),
        links: HashMap::new(),
        rivals: Vec::new(),
        neighbours: Vec::new(),
        senior_group: None,
        obstacle: None,
    };
    View::new(Arc::default(), &Roster::new(Arc::new(compiled), trials), seen)
}

/// The folder may have been copied out of its claim.
fn move_to(folder: &str, status: &mut TrialStatus) {
    let best = status.best.as_mut().and_then(|best| best.checkpoint.as_mut());
    for key in best.into_iter().chain(&mut status.checkpoint) {
        // `<trial>/checkpoints/<id>`
        if let Some((start, _)) = key.rmatch_indices('/').nth(2) {
            key.replace_range(..start, folder);
        }
    }
}

fn is_midway(stored: &StoredTrial, status: &TrialStatus) -> bool {
    let has_ended = stored.report.as_ref().is_some_and(|report| matches!(report.state, RunState::Ended { .. }));
    status.cut_off && status.end.is_none() && !has_ended
}

/// A record is written only when a run begins and ends. What this run has done so far is in its checkpoints and rows.
async fn catch_up(
    store: &Store,
    folder: &str,
    experiment: &Experiment,
    status: &mut TrialStatus,
) -> anyhow::Result<()> {
    let objective = experiment.spec.objective.as_ref().map(Objective::from);
    let objective = objective.as_ref();
    let assessor = Assessor::compile(&experiment.spec.criteria())?;
    let committed = checkpoint::list(store, folder).await?.committed;
    let (mut tally, mut last) = (Tally::default(), None);
    let mut log = Log::open(store, folder).await?;
    log.for_each_row(|row| {
        tally.add(&row, objective, &assessor);
        last = Some(row);
    })
    .await?;
    let saved = objective.and_then(|objective| best_checkpoint(&committed, objective, &assessor));
    let best = saved.or(tally.best.map(|best| (best, tally.best_others)));
    status.best = best.map(|(Best { score, iteration, params, checkpoint }, others)| BestResult {
        value: score,
        others,
        iteration,
        parameters: params,
        checkpoint: checkpoint.map(|id| checkpoint::folder(folder, id)),
        revision: revision_at(&status.revisions, iteration).cloned(),
        reused_from: None,
    });
    status.checkpoint = committed.last().map(|manifest| checkpoint::folder(folder, manifest.id));
    if let Some(row) = last {
        status.iteration = row.iteration;
        status.metrics = summarize_metrics(&row.metrics, objective.map(|it| &*it.metric));
    }
    Ok(())
}

fn best_checkpoint(committed: &[Manifest], objective: &Objective, assessor: &Assessor) -> Option<(Best, Others)> {
    let candidate = |(id, Manifest { iteration, params, metrics, scored, .. }): (usize, &Manifest)| {
        let score = assessor.feasible_score(objective, Measured { iteration: *iteration, params, metrics });
        Candidate { id, score: score.filter(|_| *scored) }
    };
    let candidates: Vec<_> = committed.iter().enumerate().map(candidate).collect();
    let has_objective = |at: &usize| committed[*at].scored && committed[*at].metrics.contains_key(&objective.metric);
    let best = retention::standing(&candidates, objective, has_objective)?;
    let Manifest { id, iteration, params, metrics, .. } = &committed[best.id];
    let best = Best { score: best.score?, iteration: *iteration, params: params.clone(), checkpoint: Some(*id) };
    Some((best, assessor.others(metrics)))
}

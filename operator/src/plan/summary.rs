//! The Experiment's status: its phase, its counts, its best result and one line that says what is going on.

use std::sync::Arc;

use cultivar_api::{Algorithm, BestTrial, ExperimentPhase, ExperimentStatus, StoreStatus, Trial, TrialCounts, Worker};
use cultivar_model::{Revision, RunState};
use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
    jiff::SignedDuration,
};

use super::{
    audit, claim, diagnosis, gang, halt, lifecycle, population,
    revisions::Revisions,
    sources,
    step::{Event, Step, Write},
    time::milliseconds,
    tracking, usage,
};
use crate::{
    text::{MESSAGE_LIMIT, WARNING, clip, count, rounded},
    view::{Obstacle, PodExt, TrialExt, View},
};

const PROGRESS_INTERVAL: SignedDuration = SignedDuration::from_millis(500);
const FRONT_LISTED: usize = 32;
const STUCK: &str = "Stuck";

/// The phase, with the reason and message that its conditions give.
struct Verdict {
    phase: ExperimentPhase,
    reason: String,
    message: String,
    stuck: bool,
}

impl Verdict {
    fn new(phase: ExperimentPhase, reason: &str, message: &str) -> Self {
        Self { phase, reason: reason.to_owned(), message: clip(message, MESSAGE_LIMIT).into_owned(), stuck: false }
    }
}

pub fn summarize(view: &View) -> Vec<Step> {
    if view.is_deleted() && view.experiment.metadata.finalizers.as_ref().is_none_or(Vec::is_empty) {
        return Vec::new();
    }
    let old = view.status();
    let (counts, best) = (counts(view), best(view));
    let (mut verdict, revisions) = (verdict(view, &counts, best.as_ref()), Revisions::of(view));
    // A failure's message ends with a program's output.
    if let Some(warning) = revisions.warning().filter(|_| verdict.phase != ExperimentPhase::Failed) {
        let of_best = best.as_ref().map(|best| best.result.revision.clone().unwrap_or_else(Revision::unrecorded));
        let of_best = of_best.map(|revision| format!(", and the best is of revision {revision}")).unwrap_or_default();
        verdict.message = format!("{}{WARNING}{warning}{of_best}", verdict.message);
    }
    if verdict.phase != ExperimentPhase::Failed {
        let damage = old.store.damage.as_ref().map(|damage| format!("the store was found damaged: {damage}"));
        let (unfenced, behind) = (old.store.unfenced.then_some(claim::UNFENCED), tracking::warning(view));
        for warning in [damage.as_deref(), unfenced, behind.as_deref()].into_iter().flatten() {
            verdict.message = format!("{}{WARNING}{warning}", verdict.message);
        }
        if let [first, others @ ..] = &old.warnings[..] {
            let more =
                if others.is_empty() { String::new() } else { format!(" ({} more in status.warnings)", others.len()) };
            verdict.message = format!("{}{WARNING}{}{more}", verdict.message, first.message);
        }
    }
    let is_writing = old.folder.is_some() && old.store.displaced_by.is_none() && !audit::is_finished(view);
    let events = news(old, &verdict).into_iter().chain(revisions.news(view)).collect();
    let ended = matches!(verdict.phase, ExperimentPhase::Succeeded | ExperimentPhase::Failed);
    let active = matches!(verdict.phase, ExperimentPhase::Pending | ExperimentPhase::Running);
    let status = ExperimentStatus {
        // Rounded up, so that a limit that was reached stays reached.
        active_seconds: if active { old.active_seconds } else { milliseconds(view.active_time()).div_ceil(1000) },
        active_since: active.then(|| old.active_since.clone().unwrap_or(Time(view.now))),
        observed_generation: view.experiment.metadata.generation.unwrap_or_default(),
        phase: Some(verdict.phase),
        message: verdict.message.clone(),
        conditions: conditions(view, &verdict),
        trials: Some(counts),
        best,
        pareto: view.front(|_| true).sample(FRONT_LISTED).into_iter().filter_map(result_of).collect(),
        algorithm: view
            .search()
            .filter(|_| view.spec().search.algorithm == Algorithm::Auto)
            .map(|it| it.algorithm().into()),
        revision: Some(revisions.present),
        other_revisions: revisions.others,
        store: StoreStatus { unaudited: old.store.unaudited || is_writing, ..old.store.clone() },
        shortage: gang::current(view).filter(|_| active).cloned(),
        start_time: old.start_time.clone().or(Some(Time(view.now))),
        completion_time: ended.then(|| old.completion_time.clone().unwrap_or(Time(view.now))),
        ..old.clone()
    };
    if (status == *old && !usage::is_outdated(view)) || can_wait(view, &status) {
        return Vec::new();
    }
    let status = ExperimentStatus { usage: usage::current(view), ..status };
    vec![Step { write: Some(Write::SetStatus(Box::new(status))), events }]
}

/// Nothing will change unless an object does, so no timer is needed.
pub fn is_at_rest(view: &View) -> bool {
    !view.is_under_way() && view.pods.is_empty() && !view.is_deleted() && !tracking::needs_pod(view)
}

/// Whether the change is mere progress, and follows close on the last write. Trials that take milliseconds would
/// otherwise cost a write to the Experiment each.
fn can_wait(view: &View, new: &ExperimentStatus) -> bool {
    let old = view.status();
    let standing = |status: &ExperimentStatus| {
        let conditions: Vec<_> = status.conditions.iter().map(|it| (it.type_.clone(), it.reason.clone())).collect();
        (status.phase, status.observed_generation, conditions, status.revision.clone(), status.other_revisions.clone())
    };
    let recent = view.now.duration_since(view.unchanged_since) < PROGRESS_INTERVAL;
    recent
        && new.phase == Some(ExperimentPhase::Running)
        && standing(old) == standing(new)
        && old.store == new.store
        && old.named_results().all(|result| may_still_name(view, result))
}

/// A checkpoint that only the Experiment still names is pinned while its trial trains. It must be let go before the run
/// tidies up, because a settlement knows nothing of it.
fn may_still_name(view: &View, best: &BestTrial) -> bool {
    if best.result.checkpoint.is_none() {
        return true;
    }
    let Some(trial) = view.trial(&best.trial) else { return false };
    let trains = |worker: &Worker| {
        let report = view.links.get(&worker.lead_uid).and_then(|link| link.report.as_ref());
        let mut runs = report.iter().flat_map(|report| &report.trials);
        runs.any(|run| run.trial == best.trial && matches!(run.state, RunState::Running | RunState::Waiting(_)))
    };
    let own = trial.state().best.as_ref().and_then(|own| own.checkpoint.as_ref());
    own == best.result.checkpoint.as_ref() || trial.worker().is_some_and(trains)
}

fn best(view: &View) -> Option<BestTrial> {
    let best = view.notable_trials().max_by(|a, b| view.compiled.compare(a, b));
    // A reused result's checkpoint is elsewhere, so it goes by its score alone.
    let reused = view.notable_trials().filter(|trial| trial.is_reused());
    reused.chain(best).max_by(|a, b| view.compiled.compare_scores(a, b)).and_then(result_of)
}

fn result_of(trial: &Arc<Trial>) -> Option<BestTrial> {
    Some(BestTrial { trial: trial.name().to_owned(), result: trial.state().best.clone()? })
}

fn counts(view: &View) -> TrialCounts {
    let (mut existing, queued) = (view.counts(), view.queued().len() as u64);
    (existing.running, existing.pending) = (existing.running - queued, existing.pending + queued);
    TrialCounts { total: existing.total + population::still_to_create(view), ..existing }
}

fn verdict(view: &View, counts: &TrialCounts, best: Option<&BestTrial>) -> Verdict {
    use ExperimentPhase::{Failed, Pending, Running, Succeeded, Suspended};

    let ended = counts.succeeded + counts.stopped + counts.failed;
    let settled = !view.trials.iter().any(|trial| trial.is_unsettled());
    let progress = format!("{ended} of {} finished", count(counts.total, "trial"));
    if view.is_deleted() {
        let way_out = "set storage.reclaim to Retain to keep the folder and finish the deletion";
        let verdict = Verdict::new(view.status().phase.unwrap_or(Pending), "Deleting", "being deleted");
        return unless_stuck(view, verdict, way_out);
    }
    if let Some(Obstacle { reason, message }) = halt::cause(view) {
        // A spec that can't be read can't be given the pod that would settle its trials either.
        // Nor is anything settled in a folder that has changed hands.
        let cannot_settle = view.spec_error().is_some() || view.status().store.displaced_by.is_some();
        let quiet = counts.running == 0 && (settled || cannot_settle);
        return Verdict::new(if quiet { Failed } else { Running }, &reason, &message);
    }
    if view.is_open() && ended == counts.total && settled && !view.status().store.unaudited {
        if counts.failed > 0 && counts.failed == counts.total {
            return Verdict::new(
                Failed,
                "AllTrialsFailed",
                &format!("every trial failed; {}", halt::first_failure(view)),
            );
        }
        let short = Some(lifecycle::short_of_the_limit(view).count()).filter(|short| *short > 0);
        let short = short.map(|short| format!("{} did not go on to the raised stop.iterations", count(short, "trial")));
        let notes = [population::end_of_search(view), short, sources::better_result(view, best)];
        let why = notes.into_iter().flatten().fold(String::new(), |all, note| format!("{all}; {note}"));
        return Verdict::new(Succeeded, "Completed", &format!("{progress}{}{why}", result(view, counts, best, true)));
    }
    if view.spec().suspend {
        let workers = view.groups().into_iter().filter(|group| !group.is_helper());
        // A pod on a node that has died stays for good, and saves nothing.
        let saving = workers.flat_map(|group| group.pods).filter(|pod| !pod.is_past_its_grace(view.now));
        return match saving.count() as u64 {
            0 => Verdict::new(Suspended, "Suspended", &format!("suspended with {progress}")),
            pods => {
                Verdict::new(Running, "Suspending", &format!("suspending: waiting for {} to save", count(pods, "pod")))
            }
        };
    }
    let verdict = if view.status().resuming_after.is_some() {
        Verdict::new(Pending, "Resuming", &format!("reading the store: {} so far", count(view.counts().total, "trial")))
    } else if let Some(owner) = claim::departing_owner(view) {
        Verdict::new(Pending, "Starting", &format!("waiting for the deleted Experiment {} to save and go", owner.name))
    } else if view.notable_trials().all(|trial| trial.state().attempts == 0) {
        Verdict::new(Pending, "Starting", "waiting for worker pods")
    } else {
        Verdict::new(Running, "Training", &format!("{progress}{}", result(view, counts, best, false)))
    };
    unless_stuck(view, verdict, &progress)
}

fn unless_stuck(view: &View, verdict: Verdict, context: &str) -> Verdict {
    match diagnosis::obstacle(view) {
        Some(Obstacle { reason, message }) => {
            Verdict { stuck: true, ..Verdict::new(verdict.phase, &reason, &format!("{message} ({context})")) }
        }
        None => match diagnosis::queued(view) {
            Some(queued) => Verdict { message: format!("{}; {queued}", verdict.message), ..verdict },
            None => verdict,
        },
    }
}

fn result(view: &View, counts: &TrialCounts, best: Option<&BestTrial>, is_final: bool) -> String {
    let failures = (counts.failed > 0).then(|| format!(", {} of them failed", counts.failed));
    let best = view.spec().objective.as_ref().and_then(|objective| match best {
        Some(best) => Some(format!("; best {} {} from {}", objective.metric, rounded(best.result.value), best.trial)),
        None if !objective.constraints.is_empty() => is_final.then(|| {
            format!("; no trial is best, because none had a finite {} within objective.constraints", objective.metric)
        }),
        None => is_final.then(|| format!("; no trial is best, because none reported a finite {}", objective.metric)),
    });
    let unsaved =
        view.spec().storage.is_none().then(|| "; no checkpoints are kept, because there is no storage".to_owned());
    [failures, best, unsaved].into_iter().flatten().collect()
}

fn conditions(view: &View, verdict: &Verdict) -> Vec<Condition> {
    let failed = verdict.phase == ExperimentPhase::Failed;
    let kinds = [
        ("Complete", verdict.phase == ExperimentPhase::Succeeded),
        ("Failed", failed),
        (STUCK, verdict.stuck),
        ("Reconciling", matches!(verdict.phase, ExperimentPhase::Pending | ExperimentPhase::Running)),
        ("Stalled", failed),
    ];
    // Only those that hold are listed, as on a Job.
    let holding = kinds.into_iter().filter(|(_, holds)| *holds).map(|(kind, _)| {
        let before = view.status().conditions.iter().find(|condition| condition.type_ == kind);
        Condition {
            type_: kind.to_owned(),
            status: "True".to_owned(),
            reason: verdict.reason.clone(),
            message: verdict.message.clone(),
            observed_generation: view.experiment.metadata.generation,
            last_transition_time: before.map_or(Time(view.now), |condition| condition.last_transition_time.clone()),
        }
    });
    holding.collect()
}

fn news(old: &ExperimentStatus, verdict: &Verdict) -> Option<Event> {
    let message = verdict.message.as_str();
    if verdict.stuck {
        let known =
            old.conditions.iter().any(|condition| condition.type_ == STUCK && condition.reason == verdict.reason);
        return (!known).then(|| Event::warning(&verdict.reason, message));
    }
    match (old.phase, verdict.phase) {
        (before, now) if before == Some(now) => None,
        (_, ExperimentPhase::Succeeded) => Some(Event::normal("Completed", message)),
        (_, ExperimentPhase::Failed) => Some(Event::warning("Failed", message)),
        (_, ExperimentPhase::Suspended) => Some(Event::normal("Suspended", message)),
        (None | Some(ExperimentPhase::Pending | ExperimentPhase::Running), _) => None,
        (Some(_), _) => Some(Event::normal("Continued", message)),
    }
}

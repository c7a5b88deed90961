//! Records in Trials what their runs have done, and what became of their pods.

use std::collections::{BTreeMap, HashMap};

use cultivar_model::{RunState, TrialReport};
use cultivar_protocol::control::Notice;

use super::{
    failure_policy::lose,
    recall,
    run_report::absorb,
    step::{Edit, Event, Step},
    time::BRIEF,
};
use crate::view::{Group, PodExt, PodLoss, TrialExt, View, head_start};

pub fn record(view: &View) -> Vec<Step> {
    let groups = view.groups();
    let by_lead: HashMap<_, _> = groups.iter().filter_map(|group| Some((group.lead()?.id(), group))).collect();
    let queued = view.queued();
    let (mut steps, mut departed) = (Vec::new(), BTreeMap::new());
    for trial in &view.trials {
        let Some(worker) = trial.worker() else { continue };
        let group = by_lead.get(worker.lead_uid.as_str()).copied();
        // A lead's last report may arrive with, or after, the news that its pod has gone.
        let link = view.links.get(&worker.lead_uid);
        let news = match group {
            Some(group) => group.news(),
            None => link.and_then(|link| link.report.as_deref().filter(|report| report.sequence > link.recorded)),
        };
        if group.is_none() {
            departed.extend(news.map(|news| (&worker.lead_uid, news)));
        }
        let current = |run: &&TrialReport| {
            Some(&run.uid) == trial.metadata.uid.as_ref() && run.run == view.run(trial.state().run)
        };
        let report = news.and_then(|news| news.trials.iter().find(current));
        let loss = match group {
            // A lead that has lost a follower never starts the run, and so never says how it ended.
            Some(group) if group.is_in_touch() && !group.is_mid_run(trial) => group.first_loss(),
            Some(group) => group.lead().and_then(|lead| group.loss(lead)).and_then(|_| group.first_loss()),
            None => Some(PodLoss::Disrupted(format!("the pods of {} were deleted", worker.group))),
        };
        // A lead starts a queued trial unasked, so there is no telling which one brought the pod down. Each runs again alone.
        let loss = loss.map(|loss| match loss {
            PodLoss::Crashed(cause) if group.is_some_and(|group| !group.overbooked().is_empty()) => {
                PodLoss::Disrupted(cause)
            }
            loss => loss,
        });
        let is_implied = trial.state().start_time.is_none();
        let unconfirmed = is_implied && !trial.is_younger_than(BRIEF, view.now) && !queued.contains(trial.name());
        let report = report.filter(|report| !is_implied || tells_more_than_its_start(report));
        if report.is_none() && loss.is_none() && !unconfirmed {
            continue;
        }
        let mut edit = Edit::of(trial);
        head_start::confirm(&mut edit.trial);
        if let Some(stored) = report.and_then(|report| report.found.as_ref()) {
            recall::take_over(view, &mut edit, stored);
        } else if let Some(report) = report {
            absorb(view, &mut edit, report, group);
        }
        if let Some(loss) = loss.filter(|_| edit.trial.worker().is_some()) {
            edit.trial.state_mut().cut_off = view.status().folder.is_some();
            lose(view, &mut edit, &loss);
        }
        steps.extend(edit.into_step());
    }
    let notices = groups.iter().filter_map(Group::news).chain(departed.into_values()).flat_map(|news| &news.notices);
    // `damage` and `warnings` tell of those.
    let notices = notices
        .filter(|notice| notice.reason != Notice::ARTIFACTS_LOST && !Notice::WARNINGS.contains(&&*notice.reason));
    let events: Vec<_> =
        notices.flat_map(|notice| Event::warning(&notice.reason, &notice.message).on_both(&notice.trial)).collect();
    steps.extend((!events.is_empty()).then_some(Step { write: None, events }));
    steps
}

/// The report of one trial's ending lists the next as running. A write for that would cost each trial half as much again.
fn tells_more_than_its_start(report: &TrialReport) -> bool {
    let has_trained = report.progress.as_ref().is_some_and(|it| it.iteration > 0 || it.latest.is_some());
    let has_trouble = report.problem.is_some() || report.setback.is_some() || report.found.is_some();
    report.state != RunState::Running || has_trained || has_trouble
}

//! Messages in one line, for the trace.

use cultivar_protocol::{
    CheckpointId,
    control::{Assignment, Orders, Report, TrialReport},
    store_task::{Outcome, StoreTask},
};

pub fn orders(orders: &Orders) -> String {
    let assignments = orders.assignments.iter().map(|Assignment { trial, run, directive, barrier, clone, .. }| {
        let source = clone.as_ref().map(|clone| format!(" from {}@{}", clone.source.trial, clone.source.id));
        let barrier = barrier.map(|barrier| format!(" to {:?}", barrier.due));
        format!("{trial} run {} {directive:?}{}{}", run.number, source.unwrap_or_default(), barrier.unwrap_or_default())
    });
    let pins = orders.holds.iter().map(|pin| format!("pin {}@{}", pin.trial, pin.id));
    let parts: Vec<_> = assignments.chain(pins).chain(orders.chore.as_ref().map(task)).collect();
    format!("orders after {}: {}", orders.acknowledged, parts.join("; "))
}

pub fn report(report: &Report) -> String {
    let runs = report.trials.iter().map(|TrialReport { trial, run, state, progress, .. }| {
        let name = |id: Option<CheckpointId>| id.map_or_else(|| "none".to_owned(), String::from);
        let progress = progress.as_ref().map(|progress| {
            let best = name(progress.best.as_ref().and_then(|best| best.checkpoint));
            format!(" at {}, latest {}, best {best}", progress.iteration, name(progress.latest))
        });
        format!("{trial} run {} {state:?}{}", run.number, progress.unwrap_or_default())
    });
    let notices = report.notices.iter().map(|notice| notice.reason.clone());
    let done = report.chore.as_ref().map(|done| match &done.outcome {
        Outcome::Trials { trials, .. } => format!("read {} trials", trials.len()),
        outcome => format!("{}: {outcome:?}", task(&done.chore)),
    });
    let parts: Vec<_> = runs.chain(notices).chain(done).collect();
    format!("report {}{}: {}", report.sequence, if report.ready { "" } else { ", not ready" }, parts.join("; "))
}

fn task(task: &StoreTask) -> String {
    match task {
        StoreTask::Open(open) => format!("open, with rivals {:?}", open.rivals),
        StoreTask::Settle(all) => format!("settle {:?}", all.iter().map(|one| &one.stored.trial).collect::<Vec<_>>()),
        StoreTask::Audit(audit) => format!("audit {}, {:?}", audit.number, audit.scope),
        other => format!("{other:?}"),
    }
}

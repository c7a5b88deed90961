//! Has the store checked against what statuses say of it. `damage` records in Trials what is found.
//!
//! A full audit goes through all Trials page by page, beside the training. It follows a resume, and any sign of damage.
//! Before the Experiment is complete a sample is audited, which costs the same however many trials there are.

use std::{collections::BTreeSet, sync::Arc};

use cultivar_api::{AuditProgress, ExperimentStatus, StoreStatus, Trial, TrialPhase};
use cultivar_protocol::{
    control::Notice,
    store_task::{Audit, Expected, Findings, Loss, Lost, Outcome, Scope, StoreTask},
};

use super::{
    claim, population,
    step::{Event, Step, Write},
};
use crate::{
    text::{clip, count},
    view::{Group, PodExt, TrialExt, View},
};

const TRIALS_PER_PAGE: usize = 64;
/// The best few, whose checkpoints are the ones that people fetch.
const SAMPLED_TRIALS: usize = 4;
const DAMAGE_LIMIT: usize = 768;

/// Every trial has ended, and there will be no more.
pub fn is_finished(view: &View) -> bool {
    view.live_trials().next().is_none() && population::still_to_create(view) == 0
}

pub fn begin(view: &View) -> AuditProgress {
    AuditProgress { closing: is_finished(view), ..AuditProgress::default() }
}

/// The next page of a full audit.
pub fn page_task(view: &View) -> Option<StoreTask> {
    let after = view.status().store.audit.as_ref()?.after.as_str();
    let mut page = view.all_trials();
    page.retain(|trial| trial.name() > after);
    let next = (page.len() > TRIALS_PER_PAGE).then(|| page[TRIALS_PER_PAGE - 1].name().to_owned());
    page.truncate(TRIALS_PER_PAGE);
    task(view, &page, Scope::Page { next })
}

pub fn closing_task(view: &View) -> Option<StoreTask> {
    let store = &view.status().store;
    let is_settled = || !view.trials.iter().any(|trial| trial.is_unsettled());
    if !store.unaudited || store.audit.is_some() || !is_finished(view) || !is_settled() {
        return None;
    }
    let mut best = view.all_trials();
    best.sort_by(|a, b| view.compiled.compare(b, a));
    best.truncate(SAMPLED_TRIALS);
    let count = view.uncreated().next().unwrap_or(view.compiled.total);
    task(view, &best, Scope::Sample { prefix: format!("{}-", view.compiled.label), count })
}

fn task(view: &View, trials: &[&Arc<Trial>], scope: Scope) -> Option<StoreTask> {
    if view.spec_error().is_some() || claim::has_only_old_leads(view) {
        return None;
    }
    // A run looks after its own folder.
    let at_rest =
        trials.iter().filter(|trial| trial.worker().is_none() && (trial.state().run > 0 || trial.has_ended()));
    let trials = at_rest.map(|trial| expected(trial)).collect();
    Some(StoreTask::Audit(Box::new(Audit { number: number(view), claim: claim::own(view)?, trials, scope })))
}

fn number(view: &View) -> u64 {
    view.status().store.audited_pages.unwrap_or_default()
}

fn expected(trial: &Trial) -> Expected {
    let status = trial.state();
    let checkpoints: BTreeSet<_> = trial.named_checkpoints().map(|checkpoint| checkpoint.id).collect();
    Expected {
        trial: trial.name().to_owned(),
        run: status.run,
        checkpoints: checkpoints.into_iter().collect(),
        record: trial.has_ended() && !trial.is_unsettled(),
        results: status.phase == TrialPhase::Succeeded && status.iteration > 0,
        rows: status.last_row(),
        lineage: status.clones > 0 || status.edit.is_some(),
    }
}

/// What a lead has found, unless it is on record already.
pub fn answer(view: &View) -> Option<(&Audit, &Outcome)> {
    let store = &view.status().store;
    if (store.audit.is_none() && !store.unaudited) || view.is_deleted() {
        return None;
    }
    view.task_reports().find_map(|report| match (&report.chore, &report.outcome) {
        (StoreTask::Audit(audit), outcome @ (Outcome::Found(_) | Outcome::Held(_))) if audit.number == number(view) => {
            Some((&**audit, outcome))
        }
        _ => None,
    })
}

/// Those of trials that have neither run again nor let their checkpoints go since the lead was asked.
pub fn standing_losses<'a>(
    view: &'a View,
    audit: &'a Audit,
    findings: &'a Findings,
) -> impl Iterator<Item = (&'a Arc<Trial>, &'a Loss)> {
    findings.losses.iter().filter_map(|loss| {
        let (trial, asked) = (view.trial(&loss.trial)?, audit.trials.iter().find(|it| it.trial == loss.trial)?);
        let is_discarded = matches!(loss.of, Lost::Checkpoint(_)) && trial.end().is_some_and(|end| end.discarded);
        (trial.state().run == asked.run && !is_discarded).then_some((trial, loss))
    })
}

/// With what is done about it, or the way out.
pub fn describe(Loss { of, cause, .. }: &Loss) -> String {
    match of {
        Lost::Checkpoint(_) => format!("{cause}, so status names that checkpoint no more"),
        Lost::Record => format!("{cause}, so it is written again from the Trial"),
        Lost::Results => format!("{cause}; restore the trial's folder from a backup to have its history"),
        Lost::Lineage => format!("{cause}; restore that file from a backup, or no replay can follow this trial"),
        Lost::Output => cause.clone(),
    }
}

/// Those of this reason that leads have sent and no pass has acknowledged, also from pods that have gone since.
pub fn notices<'a>(view: &'a View, reason: &'a str) -> impl Iterator<Item = &'a Notice> {
    // The links of a deleted namesake's pods are there too.
    let is_own = |lead: &str| {
        view.pods.iter().any(|pod| pod.id() == lead)
            || view.trials.iter().filter_map(|trial| trial.worker()).any(|worker| worker.lead_uid == lead)
    };
    let news = view.links.iter().filter_map(|(lead, link)| {
        Some((lead, link.report.as_deref().filter(|report| report.sequence > link.recorded)?))
    });
    let mut news: Vec<_> = news.filter(|(lead, report)| !report.notices.is_empty() && is_own(lead)).collect();
    news.sort_by_key(|(lead, _)| *lead);
    news.into_iter().flat_map(|(_, report)| &report.notices).filter(move |notice| notice.reason == reason)
}

/// Begins a full audit when a run or the heartbeat has come upon damage.
pub fn request(view: &View) -> Vec<Step> {
    let mut store = view.status().store.clone();
    if view.status().folder.is_none() || store.displaced_by.is_some() || view.is_deleted() {
        return Vec::new();
    }
    let notice = notices(view, Notice::STORE_DAMAGED).next();
    let has_doubts = |group: &Group| group.report().is_some_and(|report| report.claim_in_doubt) && group.is_reachable();
    match &mut store.audit {
        // Every page looks at the claim, but the pages so far may have been too early for this.
        Some(audit) => audit.again |= notice.is_some(),
        None if notice.is_some() || view.groups().iter().any(has_doubts) => store.audit = Some(begin(view)),
        None => {}
    }
    if let Some(Notice { trial, message, .. }) = notice {
        store.damage.get_or_insert_with(|| clip(&format!("{trial}: {message}"), DAMAGE_LIMIT).into_owned());
    }
    Vec::from_iter((store != view.status().store).then(|| show(view, store, Vec::new())))
}

pub fn turn_page(view: &View) -> Vec<Step> {
    let Some((audit, outcome)) = answer(view) else { return Vec::new() };
    let mut store = StoreStatus { audited_pages: Some(audit.number + 1), ..view.status().store.clone() };
    let findings = match outcome {
        Outcome::Found(findings) => findings,
        Outcome::Held(owner) => {
            let store = StoreStatus { displaced_by: Some(owner.name.clone()), audit: None, unaudited: false, ..store };
            return vec![show(view, store, Vec::new())];
        }
        _ => return Vec::new(),
    };
    let events = tell(view, audit, findings, &mut store);
    let mut is_closed = false;
    store.audit = match (&audit.scope, store.audit.take()) {
        (Scope::Page { next }, Some(progress)) => {
            let again = progress.again || (findings.mended.is_some() && !progress.after.is_empty());
            is_closed = progress.closing;
            match next {
                Some(after) => Some(AuditProgress { after: after.clone(), again, ..progress }),
                None => again.then(|| begin(view)),
            }
        }
        (Scope::Sample { .. }, None) => {
            is_closed = true;
            // Earlier audits passed over the trials that were running.
            (findings.lacks_folders || store.damage.is_some()).then(|| begin(view))
        }
        (_, progress) => progress,
    };
    store.unaudited &= !(is_closed && store.audit.is_none() && is_finished(view));
    vec![show(view, store, events)]
}

fn tell(view: &View, audit: &Audit, findings: &Findings, store: &mut StoreStatus) -> Vec<Event> {
    let mut notes: Vec<_> =
        findings.mended.iter().map(|cause| format!("{cause}, so it has been written again")).collect();
    let mut losses: Vec<_> = standing_losses(view, audit, findings).map(|(_, loss)| loss).collect();
    losses.retain(|loss| loss.of != Lost::Output);
    // What can't be mended comes first, and takes the place in status of anything that could.
    if let Some(worst) = losses.iter().min_by_key(|loss| loss.of == Lost::Record) {
        let trials: BTreeSet<_> = losses.iter().map(|loss| &loss.trial).collect();
        let note = match trials.len() as u64 - 1 {
            0 => describe(worst),
            others => format!("{}; also see the Events of {}", describe(worst), count(others, "other trial")),
        };
        store.damage.take_if(|_| worst.of != Lost::Record);
        notes.insert(0, note);
    }
    if let Some(note) = notes.first() {
        store.damage.get_or_insert_with(|| clip(note, DAMAGE_LIMIT).into_owned());
    }
    notes.into_iter().map(|note| Event::warning(Notice::STORE_DAMAGED, note)).collect()
}

fn show(view: &View, store: StoreStatus, events: Vec<Event>) -> Step {
    Step { write: Some(Write::SetStatus(Box::new(ExperimentStatus { store, ..view.status().clone() }))), events }
}

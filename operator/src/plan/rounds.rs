//! Synchronous PBT. A round's scores are frozen in Trials, then its clones are written, and only then does anyone leave.

use std::sync::Arc;

use cultivar_api::{CloneRecord, Trial, UnsavedClone};
use cultivar_tuning::{
    Params,
    pbt::{Exploit, Member},
};

use super::{Edit, Event, Step, summary};
use crate::view::{TrialExt, View};

struct Round<'a> {
    iteration: u64,
    members: Vec<&'a Arc<Trial>>,
}

/// The earliest round, once every member that is still alive has reached it. Ended members have left the barrier.
fn complete_round(view: &View) -> Option<Round<'_>> {
    let iteration = view.live_trials().map(|trial| view.barrier(trial)).min()??;
    let members: Vec<_> = view.live_trials().filter(|trial| view.barrier(trial) == Some(iteration)).collect();
    let all_here = members.iter().all(|member| member.entry().is_some());
    (all_here && view.is_open() && view.uncreated_count() == 0).then_some(Round { iteration, members })
}

fn was_cloned_in(round: &Round, trial: &Trial) -> bool {
    trial.spec.clone.as_ref().is_some_and(|clone| clone.iteration == round.iteration)
}

pub fn write_clones(view: &View) -> Vec<Step> {
    let (Some(round), Some(pbt), Some(search), Some(mode)) =
        (complete_round(view), view.spec().pbt(), view.search(), summary::mode(view))
    else {
        return Vec::new();
    };
    // Someone has left, so the round was decided. Whoever is still here is the rest of it, or has joined late.
    if view.trials.iter().any(|trial| trial.passed() >= round.iteration) {
        return Vec::new();
    }
    let params: Vec<Params> = round.members.iter().map(|trial| params_in(view, &round, trial)).collect();
    let member = |(trial, params): (&&Arc<Trial>, _)| Member {
        index: view.ordinal(trial),
        score: trial.entry().and_then(|entry| entry.score),
        has_checkpoint: trial.entry().is_some_and(|entry| entry.checkpoint.is_some()),
        params,
    };
    let members: Vec<Member> = round.members.iter().zip(&params).map(member).collect();
    let find = |index| round.members.iter().copied().find(|trial| view.ordinal(trial) == index);
    let write = |Exploit { loser, donor, params }| {
        // The plan depends only on what is frozen, so after a crash it is the same, less the clones already written.
        let loser = find(loser).filter(|loser| !was_cloned_in(&round, loser))?;
        clone_into(view, &round, loser, find(donor)?, params)
    };
    pbt.plan_round(search.space(), mode, view.seed(), round.iteration, &members).into_iter().filter_map(write).collect()
}

/// The parameters that earned the member's score in this round.
fn params_in(view: &View, round: &Round, trial: &Trial) -> Params {
    match &trial.spec.clone {
        Some(clone) if was_cloned_in(round, trial) => view.typed(&clone.previous_parameters),
        _ => view.typed(&trial.spec.parameters),
    }
}

fn clone_into(view: &View, round: &Round, loser: &Arc<Trial>, donor: &Trial, params: Params) -> Option<Step> {
    let record = CloneRecord {
        iteration: round.iteration,
        donor: donor.name().to_owned(),
        source: donor.entry()?.checkpoint.clone()?,
        donor_score: donor.entry()?.score,
        score: loser.entry()?.score,
        previous_parameters: loser.spec.parameters.clone(),
        abandoned: None,
    };
    let mut edit = Edit::of(loser);
    edit.announce(Event::normal("Cloned", describe(&record, &params_in(view, round, donor), &params)));
    (edit.trial.spec.parameters, edit.trial.spec.clone) = (params, Some(record));
    edit.into_step()
}

fn describe(record: &CloneRecord, donor: &Params, mutated: &Params) -> String {
    let score = |score: Option<f64>| score.map_or_else(|| "no finite score".to_owned(), summary::rounded);
    let show = |value: &serde_json::Value| match value.as_f64() {
        Some(number) if value.is_f64() => summary::rounded(number),
        _ => value.to_string(),
    };
    let changes: Vec<String> = mutated
        .iter()
        .filter_map(|(name, new)| {
            let old = donor.get(name).filter(|old| *old != new)?;
            Some(format!("{name} {} -> {}", show(old), show(new)))
        })
        .collect();
    format!(
        "cloned from {} at iteration {} ({} against {}), with {}",
        record.donor,
        record.iteration,
        score(record.donor_score),
        score(record.score),
        if changes.is_empty() { "the same parameters".to_owned() } else { changes.join(", ") }
    )
}

pub fn release(view: &View) -> Vec<Step> {
    let Some(round) = complete_round(view) else { return Vec::new() };
    let leave = |trial: &&Arc<Trial>| {
        let mut edit = Edit::of(trial);
        let cloned = was_cloned_in(&round, trial);
        let status = edit.trial.state_mut();
        let pbt = status.pbt.get_or_insert_default();
        (pbt.passed, pbt.entry) = (round.iteration, None);
        if cloned {
            status.clones += 1;
            status.run += 1;
            let since = view.run(status.run);
            pbt.unsaved_clone =
                Some(UnsavedClone { incarnation: since.incarnation, run: since.number, failed_once: false });
        }
        if status.worker.is_none() && status.restart.is_none() {
            "waiting for its turn".clone_into(&mut status.message);
        }
        edit.into_step()
    };
    round.members.iter().filter_map(leave).collect()
}

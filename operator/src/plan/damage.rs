//! Records in Trials what the store has lost, so that no status names what is gone.

use std::{collections::BTreeMap, sync::Arc};

use cultivar_api::{Trial, TrialStatus};
use cultivar_protocol::{
    CheckpointRef,
    control::Notice,
    store_task::{Loss, Lost, Outcome},
};

use super::{
    audit, losses,
    step::{Edit, Event, Step},
};
use crate::view::{TrialExt, View, head_start};

/// So that reports are not kept waiting.
const WRITES_PER_PASS: usize = 64;

pub fn record_lost_output(view: &View) -> Vec<Step> {
    let mut edits = BTreeMap::new();
    for notice in audit::notices(view, Notice::ARTIFACTS_LOST) {
        let Some(trial) = view.trial(&notice.trial) else { continue };
        let edit = edits.entry(trial.name()).or_insert_with(|| Edit::of(trial));
        head_start::confirm(&mut edit.trial);
        losses::note_lost_output(edit, &notice.message);
    }
    edits.into_values().filter_map(Edit::into_step).collect()
}

pub fn record_findings(view: &View) -> Vec<Step> {
    let Some((audit, Outcome::Found(findings))) = audit::answer(view) else { return Vec::new() };
    let mut edits = BTreeMap::new();
    for (trial, loss) in audit::standing_losses(view, audit, findings) {
        record(edits.entry(trial.name()).or_insert_with(|| Edit::of(trial)), loss);
    }
    edits.into_values().filter_map(Edit::into_step).collect()
}

/// The Events go on the Trial alone: a folder that was emptied has a loss for every trial.
fn record(edit: &mut Edit, loss: &Loss) {
    let (status, note) = (edit.trial.state_mut(), audit::describe(loss));
    let is_news = match loss.of {
        Lost::Output => return losses::note_lost_output(edit, &loss.cause),
        // A settlement writes it.
        Lost::Record => status.end.as_mut().is_some_and(|end| !std::mem::replace(&mut end.unsettled, true)),
        Lost::Checkpoint(id) => {
            let is_lost = |folder: &str| CheckpointRef::from_folder(folder).is_some_and(|named| named.id == id);
            let Some(folder) = unname(status, is_lost) else { return };
            if let Some(end) = &mut status.end {
                end.unusable.push(folder);
            }
            losses::note(status, &note)
        }
        Lost::Results | Lost::Lineage => losses::note(status, &note),
    };
    if is_news {
        edit.announce_on_trial(Event::warning(Notice::STORE_DAMAGED, note));
    }
}

/// The Experiment that has taken the folder over deletes checkpoints as it sees fit.
pub fn disown_checkpoints(view: &View) -> Vec<Step> {
    if view.status().store.displaced_by.is_none() {
        return Vec::new();
    }
    let disown = |trial: &Arc<Trial>| {
        let mut edit = Edit::of(trial);
        unname(edit.trial.state_mut(), |_| true);
        edit.into_step()
    };
    let names_any = |trial: &&Arc<Trial>| trial.worker().is_none() && trial.named_checkpoints().next().is_some();
    view.all_trials().into_iter().filter(names_any).take(WRITES_PER_PASS).filter_map(disown).collect()
}

/// The scores stay. Gives one of the folders that the status names no more.
fn unname(status: &mut TrialStatus, is_lost: impl Fn(&str) -> bool) -> Option<String> {
    let entries = status.scheduler.iter_mut().flat_map(|record| record.entry.iter_mut().chain(&mut record.last));
    let best = status.best.iter_mut().map(|best| &mut best.checkpoint);
    let mut lost = None;
    for name in entries.map(|entry| &mut entry.checkpoint).chain(best).chain([&mut status.checkpoint]) {
        lost = name.take_if(|folder| is_lost(folder)).or(lost);
    }
    lost
}

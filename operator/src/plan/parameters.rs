//! A person's edit to a Trial's parameters. A run's own never change, so the edit takes another run.
//!
//! ```text
//! the spec differs from status.parameters ──> the run is told to save and leave ──> status takes the new values
//! ```

use std::sync::Arc;

use cultivar_api::Trial;
use cultivar_model::{EditRecord, Params, same_parameters};
use cultivar_tuning::{MAX_PARAMS_BYTES, MAX_VALUE_DEPTH, Search};
use serde_json::Value;

use super::step::{Edit, Event, Step};
use crate::{
    text::{describe_changes, json_size},
    view::{TrialExt, View},
};

pub fn follow_edits(view: &View) -> Vec<Step> {
    let Some(search) = view.search().filter(|_| view.is_open()) else { return Vec::new() };
    let follow = |trial: &Arc<Trial>| {
        // 0.1.0 started it, and without a note of its values an edit could not be seen.
        let unnoted = trial.state().run > 0 && trial.state().parameters.is_none() && !trial.has_ended();
        // Once it is settled, the same edit may turn out to let it go on.
        if !unnoted && (!trial.is_edited() || trial.is_unsettled()) {
            return None;
        }
        let mut edit = Edit::of(trial);
        edit.trial.state_mut().parameters = Some(trial.parameters().clone());
        if let Some(why) = objection(view, trial) {
            undo(view, &mut edit, &why);
        } else if trial.is_edited() {
            edit.trial.spec.parameters = completed(view, search, trial);
            // A score that is frozen for a decision belongs to the old values.
            if edit.trial.is_edited() && trial.worker().is_none() && trial.entry().is_none() {
                take_up(view, &mut edit);
            }
        }
        edit.into_step()
    };
    view.trials.iter().filter_map(follow).collect()
}

/// Which limit these values are over, if any.
pub fn excess(parameters: &Params) -> Option<String> {
    let bytes = json_size(parameters);
    if bytes > MAX_PARAMS_BYTES {
        return Some(format!("its parameters are {bytes} bytes of JSON, and the limit is {MAX_PARAMS_BYTES}"));
    }
    let (name, _) = parameters.iter().find(|(_, value)| depth(value) > MAX_VALUE_DEPTH)?;
    Some(format!("its parameter {name} is nested more than {MAX_VALUE_DEPTH} deep"))
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or_default(),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or_default(),
        _ => 0,
    }
}

fn objection(view: &View, trial: &Trial) -> Option<String> {
    if trial.has_ended() {
        let way_out = "apply a new Trial, or make the edit together with one that lets it go on";
        return Some(format!("the trial has ended, and its results keep the values that made them; {way_out}"));
    }
    // The program would ignore a misspelt name, and its results would seem to depend on it.
    let is_known = |name: &&String| {
        trial.parameters().contains_key(*name) || view.spec().parameters.iter().any(|it| it.name == **name)
    };
    let unknown = trial.spec.parameters.keys().find(|name| !is_known(name));
    unknown
        .map(|name| format!("the Experiment has no parameter named {name:?}"))
        .or_else(|| excess(&trial.spec.parameters))
}

fn undo(view: &View, edit: &mut Edit, why: &str) {
    let kept = edit.trial.parameters().clone();
    let changes = describe_changes(&view.typed(&kept), &view.typed(&edit.trial.spec.parameters));
    edit.announce(Event::warning("EditUndone", format!("{why} (the edit was {changes})")));
    edit.trial.spec.parameters = kept;
}

/// A value that the edit leaves out stays, and a computed one that it leaves alone is computed again.
fn completed(view: &View, search: &Search, trial: &Trial) -> Params {
    let (before, mut given) = (view.typed(trial.parameters()), view.typed(&trial.spec.parameters));
    for parameter in &view.spec().parameters {
        let (name, old) = (&parameter.name, before.get(&parameter.name));
        if parameter.expression.is_some() && given.get(name) == old {
            given.remove(name);
        } else if let Some(old) = old.filter(|_| parameter.when.is_none()) {
            given.entry(name.clone()).or_insert_with(|| old.clone());
        }
    }
    let completed = search.complete(view.seed(), view.ordinal(trial), &given);
    // The API server would store 1.0 as 1, and the next pass would write it again.
    if same_parameters(&completed, &trial.spec.parameters) { trial.spec.parameters.clone() } else { completed }
}

fn take_up(view: &View, edit: &mut Edit) {
    let wanted = edit.trial.spec.parameters.clone();
    let changes = describe_changes(&view.typed(edit.trial.parameters()), &view.typed(&wanted));
    let status = edit.trial.state_mut();
    status.parameters = Some(wanted);
    status.edit = Some(EditRecord { iteration: status.iteration, run: status.run });
    // A clone of its last checkpoint would be put down to values that never trained it.
    if let Some(record) = &mut status.scheduler {
        record.withdraw();
    }
    let from = if view.status().folder.is_some() {
        "its latest checkpoint, if it has one"
    } else {
        "the start, as there is no storage"
    };
    let note = format!("edited at iteration {}: {changes}; it goes on from {from}", status.iteration);
    edit.announce(Event::normal("Edited", note));
}

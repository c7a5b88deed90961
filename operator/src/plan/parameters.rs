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
        // As in a status of 0.1.0. Without a note of its values, an edit could not be seen.
        let unnoted = trial.status.as_ref().is_some_and(|status| status.parameters.is_none())
            && !trial.has_ended()
            && excess(&trial.spec.parameters).is_none();
        // Once it is settled, the same edit may turn out to let it go on.
        if !unnoted && (!trial.is_edited() || trial.is_unsettled()) {
            return None;
        }
        let mut edit = Edit::of(trial);
        edit.trial.state_mut().parameters = Some(trial.parameters().clone());
        if let Some(why) = objection(view, trial) {
            undo(view, &mut edit, &why);
        } else if trial.is_edited() {
            let completed = completed(view, search, trial);
            // A score that is frozen for a decision belongs to the old values. Meanwhile the spec stays as typed, or a
            // second edit would take computed values for a person's.
            let is_free = trial.worker().is_none() && trial.entry().is_none();
            if same_parameters(&completed, trial.parameters()) {
                edit.trial.spec.parameters.clone_from(trial.parameters());
            } else if is_free {
                edit.trial.spec.parameters = completed;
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
    let flaw = |(name, value): (&String, &Value)| {
        let old = trial.parameters().get(name);
        match view.spec().parameters.iter().find(|it| it.name == *name) {
            _ if old == Some(value) => None,
            // The program would ignore a misspelt name, and its results would seem to depend on it.
            None => old.is_none().then(|| format!("the Experiment has no parameter named {name:?}")),
            Some(it) if it.int.is_some() && value.as_f64().is_none_or(|number| number.fract() != 0.0) => {
                Some(format!("{name} must be a whole number"))
            }
            Some(it) if (it.float.is_some() || it.normal.is_some()) && !value.is_number() => {
                Some(format!("{name} must be a number"))
            }
            Some(_) => None,
        }
    };
    excess(&trial.spec.parameters).or_else(|| trial.spec.parameters.iter().find_map(flaw))
}

fn undo(view: &View, edit: &mut Edit, why: &str) {
    let kept = edit.trial.parameters().clone();
    let changes = describe_changes(&view.typed(&kept), &view.typed(&edit.trial.spec.parameters));
    edit.announce(Event::warning("EditUndone", format!("{why} (the edit was {changes})")));
    edit.trial.spec.parameters = kept;
}

/// A value that the edit leaves out or leaves alone follows its expression and its condition, and otherwise stays.
fn completed(view: &View, search: &Search, trial: &Trial) -> Params {
    let (before, mut given) = (view.typed(trial.parameters()), view.typed(&trial.spec.parameters));
    let complete = |given: &Params| search.complete(view.seed(), view.ordinal(trial), given);
    // What the search would give it beside the others, which is nothing if it is inactive.
    let natural = |name: &String, values: &Params| {
        let mut others = values.clone();
        others.remove(name);
        complete(&others).remove(name)
    };
    for parameter in &view.spec().parameters {
        let (name, Some(old)) = (&parameter.name, before.get(&parameter.name)) else { continue };
        if parameter.expression.is_none() {
            given.entry(name.clone()).or_insert_with(|| old.clone());
        } else if given.get(name) == Some(old) && natural(name, &before).as_ref() == Some(old) {
            given.remove(name);
        }
    }
    // Dropping one value may make another inactive.
    let conditional = || view.spec().parameters.iter().filter(|it| it.when.is_some()).map(|it| &it.name);
    let is_left_alone = |name: &String, given: &Params| given.contains_key(name) && given.get(name) == before.get(name);
    while let Some(name) = conditional().find(|name| is_left_alone(name, &given) && natural(name, &given).is_none()) {
        given.remove(name);
    }
    complete(&given)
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

//! Takes in the sources of `search.from`, and ends the trials that would only repeat a result of theirs.

use std::sync::Arc;

use cultivar_api::{BestResult, ExperimentStatus, SourceStatus, Trial, TrialPhase};
use cultivar_tuning::TRIED_FIRST;

use super::{
    sources,
    step::{Edit, Event, Step, Write},
    transitions,
};
use crate::{
    text::{count, rounded},
    view::{TrialExt, View},
};

/// Status keeps what was read, so that a restart needs the source no more.
pub fn read_source(view: &View) -> Vec<Step> {
    let Some((source, Ok(mut search))) = sources::reading(view) else { return Vec::new() };
    let scores = count(search.results.len() as u64 + search.omitted, "score");
    let note = format!("{source} has {scores}, and its best is {}", rounded(search.results[0].value));
    if !source.reuse {
        search.results.truncate(TRIED_FIRST);
    }
    let omitted = Some(search.omitted).filter(|omitted| source.reuse && *omitted > 0);
    let mut status = ExperimentStatus::clone(view.status());
    status.sources.retain(|read| view.spec().search.from.contains(&read.source));
    status.sources.push(SourceStatus { source: source.clone(), results: search.results, omitted });
    vec![Step { write: Some(Write::SetStatus(Box::new(status))), events: vec![Event::normal("SourceRead", note)] }]
}

pub fn reuse_results(view: &View) -> Vec<Step> {
    let is_fresh =
        |trial: &&Arc<Trial>| trial.state().run == 0 && view.compiled.is_searched(trial) && !trial.is_to_stop();
    let due = view.is_open() && view.spec().reuses_results() && view.live_trials().any(|trial| is_fresh(&trial));
    let Some(search) = view.search().filter(|_| due) else { return Vec::new() };
    let (search, results) = sources::informed(view, search);
    let reuse = |trial: &Arc<Trial>| {
        let earlier = results[search.repeated_result(view.ordinal(trial), &trial.spec.parameters)?];
        let mut edit = Edit::of(trial);
        let status = edit.trial.state_mut();
        status.parameters = Some(trial.spec.parameters.clone());
        status.checksums = earlier.checksums.clone();
        status.best = Some(BestResult {
            value: earlier.value,
            iteration: earlier.iteration,
            parameters: trial.spec.parameters.clone(),
            others: earlier.others.clone(),
            checkpoint: None,
            revision: earlier.revision.clone(),
            reused_from: Some(earlier.trial.clone()),
        });
        let message = format!("not trained: this is the result of {}, which search.from reuses", earlier.trial);
        // No run has put it in the store.
        transitions::finish(view, &mut edit.trial, TrialPhase::Succeeded, message).unsettled =
            view.status().folder.is_some();
        edit.into_step()
    };
    view.live_trials().filter(is_fresh).filter_map(reuse).collect()
}

//! Which checkpoints must stay.
//!
//! Pinning a checkpoint after choosing it would race with its collector. So everything that could be chosen or that a
//! status names is pinned from the moment it is reported, and the list is derived afresh from Trials each time.

use std::collections::BTreeSet;

use cultivar_api::Score;
use cultivar_protocol::{CheckpointRef, Keep};

use crate::view::{TrialExt, View};

pub fn policy(view: &View) -> Keep {
    let (checkpoints, objective) = (&view.spec().checkpoints, view.spec().objective.as_ref());
    let scored_by_last = objective.is_some_and(|objective| objective.score == Score::Last);
    Keep { best: checkpoints.keep_best, latest: checkpoints.keep_latest.max(scored_by_last.into()) }
}

/// The donors' checkpoints that clones still depend on.
pub fn clone_sources(view: &View) -> BTreeSet<CheckpointRef> {
    view.live_trials().filter_map(|trial| CheckpointRef::from_folder(&trial.unfinished_clone()?.source)).collect()
}

/// What to pin of the named trials. The Experiment's status may name an earlier best than its Trial does.
pub fn of_trials(view: &View, trials: &BTreeSet<&str>, sources: &BTreeSet<CheckpointRef>) -> Vec<CheckpointRef> {
    let named = trials.iter().filter_map(|name| view.trial(name)).flat_map(|trial| trial.named_checkpoints());
    let best =
        view.status().named_results().filter_map(|best| CheckpointRef::from_folder(best.result.checkpoint.as_ref()?));
    let needed = sources.iter().cloned().chain(best).filter(|checkpoint| trials.contains(checkpoint.trial.as_str()));
    named.chain(needed).collect::<BTreeSet<_>>().into_iter().collect()
}

//! The store task `ReadResults`: each trial's score in an earlier Experiment's folder.

use cultivar_model::{Checksums, EarlierResult, EarlierSearch, Mode, RunState, StoredTrial, revision_at};
use cultivar_protocol::store_task::Outcome;
use cultivar_storage::{
    Result, Store,
    records::{self, StoredExperiment},
};
use serde::Deserialize;

const TRIALS_PER_PAGE: usize = 256;

/// `own` is the folder of the Experiment that asks.
pub async fn read(store: &Store, folder: &str, owner: Option<&str>, own: &str) -> Result<Outcome> {
    let Some((folder, experiment)) = find(store, folder, owner, own).await? else {
        let cause = if folder == own { "is this Experiment's own" } else { "has no experiment.json" };
        return Ok(Outcome::Refused(format!("the store's folder {folder} {cause}")));
    };
    let mut search = EarlierSearch::new(experiment.spec["objective"].clone());
    let Ok(mode) = Mode::deserialize(&search.objective["mode"]) else { return Ok(Outcome::Results(search)) };
    // A replay changes its trials' parameters as they train.
    let is_replay = !experiment.spec["scheduler"]["replay"].is_null();
    let judge = |it: EarlierResult| EarlierResult { reusable: it.reusable && !is_replay, ..it };
    let mut after = None;
    loop {
        let page = records::read_trials(store, &folder, after.as_deref(), TRIALS_PER_PAGE).await?;
        search.extend(mode, page.trials.iter().filter_map(result_of).map(judge));
        after = page.next;
        if after.is_none() {
            return Ok(Outcome::Results(search));
        }
    }
}

/// An Experiment that didn't resume has the folder's name with a number, so the owner's last is looked for.
async fn find(
    store: &Store,
    first: &str,
    owner: Option<&str>,
    own: &str,
) -> Result<Option<(String, StoredExperiment)>> {
    let mut found = None;
    for number in 1..=if owner.is_some() { u32::MAX } else { 1 } {
        let folder = if number == 1 { first.to_owned() } else { format!("{first}-{number}") };
        let Some(experiment) = records::read_experiment(store, &folder).await? else { break };
        if folder != own && owner.is_none_or(|owner| experiment.owner.name == owner) {
            found = Some((folder, experiment));
        }
    }
    Ok(found)
}

fn result_of(stored: &StoredTrial) -> Option<EarlierResult> {
    let status = stored.typed_record().ok()?.status;
    let is_plain = status.clones == 0 && status.edit.is_none();
    let mut checksums = Checksums::deserialize(&stored.record["status"]["checksums"]).unwrap_or_default();
    let Some(report) = &stored.report else {
        // A Trial's `status.best` has the same fields.
        let mut best = stored.record["status"]["best"].as_object()?.clone();
        let trial = best.remove("reusedFrom").unwrap_or_else(|| stored.trial.clone().into());
        let has_ended = status.phase.has_ended() && status.phase != cultivar_model::TrialPhase::Failed;
        best.extend([("trial".to_owned(), trial), ("reusable".to_owned(), (is_plain && has_ended).into())]);
        return Some(EarlierResult { checksums, ..serde_json::from_value(best.into()).ok()? });
    };
    let (progress, has_ended) =
        (report.progress.as_ref()?, matches!(&report.state, RunState::Ended { ending, .. } if ending.is_final()));
    let best = progress.best.as_ref()?;
    checksums.note(&progress.metrics);
    Some(EarlierResult {
        checksums,
        trial: stored.trial.clone(),
        value: best.score,
        iteration: best.iteration,
        parameters: best.params.clone(),
        others: progress.best_others.clone(),
        revision: revision_at(&status.revisions, best.iteration).cloned(),
        reusable: is_plain && has_ended,
    })
}

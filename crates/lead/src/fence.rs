//! Keeps a run that was written off, and lives on, from writing over its successor.

use cultivar_model::Run;

/// Why `run` must keep out of a folder whose `trial.json` and `experiment.json` say this, if it must.
pub fn fence(run: Run, stored_run: Option<Run>, incarnation: Option<u32>) -> Option<String> {
    if incarnation.is_some_and(|stored| stored > run.incarnation) {
        Some("another Experiment has adopted the folder in the store".to_owned())
    } else if stored_run.is_some_and(|stored| stored > run) {
        Some("a later run has taken over the trial's folder in the store".to_owned())
    } else {
        None
    }
}

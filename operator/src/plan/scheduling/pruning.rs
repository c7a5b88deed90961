//! ASHA and the median rule: a trial at its barrier goes on or is stopped, and waits for no other.

use cultivar_api::Entry;
use cultivar_tuning::scheduler::{Point, Scheduler};

use super::barrier;
use crate::{
    plan::step::{Edit, Step},
    view::{TrialExt, View},
};

pub fn judge(view: &View) -> Vec<Step> {
    let (Some(Scheduler::Pruner(pruner)), Some(mode)) = (view.scheduler(), view.mode()) else { return Vec::new() };
    if view.trials.iter().all(|trial| trial.entry().is_none()) {
        return Vec::new();
    }

    // Those that arrive together are judged in turn, each against the ones before.
    let mut curves: Vec<(u64, Vec<Point>)> =
        view.trials.iter().map(|trial| (view.ordinal(trial), trial.record().curve())).collect();
    let mut steps = Vec::new();
    for (position, trial) in view.trials.iter().enumerate() {
        let Some(entry) = trial.entry() else { continue };
        // Its run was lost at the barrier, perhaps unsaved. Stopped now, it might have nothing to show for its score.
        if trial.state().restart.is_some() {
            let mut edit = Edit::of(trial);
            edit.trial.record_mut().entry = None;
            steps.extend(edit.into_step());
            continue;
        }
        pruner.record(mode, &mut curves[position].1, entry.iteration, entry.score.unwrap_or(f64::NAN));
        let (ordinal, curve) = &curves[position];
        let others = curves.iter().map(|(ordinal, curve)| (*ordinal, curve.as_slice()));
        let mut edit = Edit::of(trial);
        edit.trial.record_mut().set_curve(curve);
        match pruner.judge_after(mode, view.seed(), (*ordinal, curve), view.standings(), others) {
            // The barrier stays, so the trial saves where it stands.
            Some(reason) => {
                edit.trial.record_mut().entry = None;
                edit.trial.state_mut().stop_reason = Some(reason);
            }
            None => barrier::pass(&mut edit.trial, Entry { checkpoint: None, ..entry.clone() }),
        }
        steps.extend(edit.into_step());
    }
    steps
}

//! ASHA and the median rule: a trial at its barrier goes on, is stopped or is held, and waits for no other.

use cultivar_api::Entry;
use cultivar_tuning::scheduler::{Fate, Point, Scheduler, Stance};

use super::barrier;
use crate::{
    plan::{
        population,
        step::{Edit, Step},
    },
    view::{TrialExt, View, evidence},
};

pub fn judge(view: &View) -> Vec<Step> {
    let (Some(Scheduler::Pruner(pruner)), Some(mode)) = (view.scheduler(), view.mode()) else { return Vec::new() };
    if view.trials.iter().all(|trial| trial.entry().is_none()) {
        return Vec::new();
    }

    // Those that arrive together are judged in turn, each against the ones before.
    let mut curves: Vec<(u64, Vec<Point>)> =
        view.trials.iter().map(|trial| (view.ordinal(trial), trial.record().curve())).collect();
    let mut entrants = evidence::entrants(view);
    let mut steps = Vec::new();
    for (position, trial) in view.trials.iter().enumerate() {
        let Some(entry) = trial.entry() else { continue };
        let mut edit = Edit::of(trial);
        edit.trial.record_mut().entry = None;
        // Its run was lost at the barrier, perhaps unsaved. Stopped now, it might have nothing to show for its score.
        if trial.state().restart.is_some() {
            steps.extend(edit.into_step());
            continue;
        }
        pruner.record(mode, &mut curves[position].1, entry.iteration, entry.score.unwrap_or(f64::NAN));
        let (ordinal, curve) = &curves[position];
        edit.trial.record_mut().set_curve(curve);
        let pauses = view.spec().promotes() && !trial.record().cannot_pause;
        entrants[position] = evidence::entrant(&view.compiled, &edit.trial);
        entrants[position].stance = Stance::Waiting;
        let fate = match view.contest(&entrants).filter(|_| entry.score.is_some()) {
            Some(contest) if pauses => {
                let fates = contest.review(population::still_to_create(view) > 0);
                fates.into_iter().find(|(index, _)| index == ordinal).map_or(Fate::Promote, |(_, fate)| fate)
            }
            Some(contest) if !view.compiled.criteria.is_empty() => {
                contest.judge(&entrants[position]).map_or(Fate::Promote, Fate::Drop)
            }
            _ => {
                let others = curves.iter().map(|(ordinal, curve)| (*ordinal, curve.as_slice()));
                let verdict = pruner.judge_after(mode, view.seed(), (*ordinal, curve), view.standings(), others);
                verdict.map_or(Fate::Promote, Fate::Drop)
            }
        };
        // Unless it passes, the barrier stays, so the trial saves where it stands.
        edit.trial.record_mut().held = pauses && fate != Fate::Promote;
        match fate {
            Fate::Promote => barrier::pass(&mut edit.trial, Entry { checkpoint: None, ..entry.clone() }),
            Fate::Wait => {}
            Fate::Drop(reason) => edit.trial.state_mut().stop_reason = Some(reason),
        }
        entrants[position] = evidence::entrant(&view.compiled, &edit.trial);
        steps.extend(edit.into_step());
    }
    steps
}

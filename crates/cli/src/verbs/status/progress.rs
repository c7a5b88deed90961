//! How far an Experiment has got, and how long the rest will take at the pace so far.

use std::time::Duration;

use cultivar_api::{Experiment, Trial, Usage};
use k8s_openapi::jiff::Timestamp;

use crate::verbs::state;

pub struct Progress {
    /// From 0 to 1. An ended trial counts whole, and a live one by its share of the iteration limit. Where more of
    /// a budget is spent, it is that.
    pub fraction: f64,
    /// Not counting time spent suspended.
    pub active: Duration,
    /// Absent unless it is running, and has either made progress or a time limit.
    pub left: Option<Duration>,
    pub usage: Option<Usage>,
}

impl Progress {
    #[expect(clippy::cast_precision_loss, reason = "an estimate")]
    pub fn of(experiment: &Experiment, trials: &[&Trial], now: Timestamp) -> Self {
        let Some(status) = &experiment.status else {
            return Self { fraction: 0.0, active: Duration::ZERO, left: None, usage: None };
        };
        let limit = experiment.spec.iteration_limit();
        let share = |trial: &&Trial| match state(trial) {
            status if status.phase.has_ended() => 1.0,
            status => limit.map_or(0.0, |limit| (status.iteration as f64 / limit as f64).min(1.0)),
        };
        // What a resumed Experiment found done in the store says nothing about its pace.
        let is_inherited = |trial: &&&Trial| {
            state(trial).end.as_ref().zip(status.start_time.as_ref()).is_some_and(|(end, start)| end.time.0 < start.0)
        };
        let total = status.trials.map_or(0, |counts| counts.total).max(trials.len() as u64).max(1) as f64;
        let done = trials.iter().map(share).fold(0.0, |sum, share| sum + share);
        let own = done - trials.iter().filter(is_inherited).count() as f64;

        let since = |start: Timestamp| Duration::try_from(now.duration_since(start)).unwrap_or_default();
        let running_for = status.active_since.as_ref().map(|time| since(time.0));
        let active = Duration::from_secs(status.active_seconds) + running_for.unwrap_or_default();
        // A budget may end it long before its samples do.
        let iterations = trials.iter().map(|trial| state(trial).iteration as f64).sum::<f64>();
        let of_iterations = experiment.spec.stop.total_iterations.map(|most| iterations / most as f64);
        let usage = status.usage.as_ref().map(|usage| usage.up_to(now));
        let hours = usage.map(|usage| usage.gpu_seconds / 3600.0);
        let of_hours = hours.zip(experiment.spec.stop.gpu_hours).map(|(spent, most)| spent / most);
        let spent = of_iterations.into_iter().chain(of_hours).fold(0.0, f64::max).min(1.0) * total;
        let (own, done) = if spent > done { (own * spent / done, spent) } else { (own, done) };
        let at_this_pace = Duration::try_from_secs_f64(active.as_secs_f64() * (total - done) / own).ok();
        let allowed = experiment.spec.stop.experiment_time().map(|limit| limit.saturating_sub(active));
        let left = at_this_pace.into_iter().chain(allowed).min().filter(|_| running_for.is_some());
        Self { fraction: (done / total).min(1.0), active, left, usage }
    }
}

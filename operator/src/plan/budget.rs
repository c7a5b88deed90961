//! `stop.totalIterations` and `stop.gpuHours`.
//!
//! A trial starts, or is promoted, only if what is left would finish it and all that are under way. So the budget ends
//! with the best trials finished, and not with new ones cut short. GPU time is reckoned in iterations, at their mean cost.

#![expect(
    clippy::cast_precision_loss,
    clippy::cast_possible_truncation,
    clippy::cast_sign_loss,
    reason = "an estimate, and casts saturate"
)]

use cultivar_api::Trial;

use super::usage;
use crate::view::{Spending, TrialExt, View};

const ITERATIONS: &str = "stop.totalIterations";
const GPU_HOURS: &str = "stop.gpuHours";

/// All in iterations.
pub struct Budget {
    /// The field that leaves the least.
    field: &'static str,
    left: u64,
    /// What the trials under way need to finish.
    promised: u64,
    /// Of a whole trial.
    length: u64,
    /// The first trial starts whatever it may cost.
    is_untouched: bool,
}

/// Says so if a budget is all spent.
pub fn spent(view: &View) -> Option<String> {
    match view.spec().stop.total_iterations.and_then(|most| view.spending().iterations.checked_sub(most)) {
        Some(0) => Some(format!("{ITERATIONS} is spent")),
        Some(excess) => Some(format!("{ITERATIONS} is spent, and was passed by {excess}")),
        None => gpu_seconds_left(view).filter(|left| *left <= 0.0).map(|_| format!("{GPU_HOURS} is spent")),
    }
}

fn gpu_seconds_left(view: &View) -> Option<f64> {
    Some(view.spec().stop.gpu_hours? * 3600.0 - usage::so_far(view).gpu_seconds)
}

impl Budget {
    /// A population trains all at once, and so simply stops when the budget is spent.
    pub fn of(view: &View) -> Option<Self> {
        let spec = view.spec();
        if !spec.stop.has_budget() || spec.has_population() {
            return None;
        }
        let Spending { iterations, usage, furthest, longest_success, .. } = view.spending();
        let of_iterations = spec.stop.total_iterations.map(|most| (most.saturating_sub(iterations), ITERATIONS));
        let cost = Some(usage.gpu_seconds / iterations as f64).filter(|cost| cost.is_normal());
        let of_gpus = gpu_seconds_left(view).zip(cost).map(|(left, cost)| ((left / cost) as u64, GPU_HOURS));
        let (left, field) = of_iterations.into_iter().chain(of_gpus).min()?;
        let length = spec.iteration_limit().into_iter().chain(longest_success.map(|it| it.max(furthest))).min();
        let length = length.filter(|length| *length < u64::MAX).unwrap_or(furthest).max(1);
        let mut budget = Self { field, left, promised: 0, length, is_untouched: view.counts().total == 0 };
        view.active_trials()
            .filter(|trial| !trial.is_to_stop() && !trial.record().held)
            .for_each(|it| budget.promise(it));
        Some(budget)
    }

    pub fn new_trials(&self) -> u64 {
        (self.left.saturating_sub(self.promised) / self.length).max(self.is_untouched.into())
    }

    /// Why no new trial can start, even once all the others have ended.
    pub fn closure(&self) -> Option<String> {
        (self.left < self.length && !self.is_untouched).then(|| self.shortfall("another trial"))
    }

    pub fn covers(&self, trial: &Trial) -> bool {
        self.promised.saturating_add(self.needed_by(trial)) <= self.left
    }

    /// Why it never will.
    pub fn refusal(&self, trial: &Trial) -> Option<String> {
        (self.needed_by(trial) > self.left).then(|| self.shortfall("the rest of its training"))
    }

    pub fn promise(&mut self, trial: &Trial) {
        self.promised = self.promised.saturating_add(self.needed_by(trial));
    }

    fn needed_by(&self, trial: &Trial) -> u64 {
        self.length.saturating_sub(trial.state().iteration)
    }

    fn shortfall(&self, purpose: &str) -> String {
        format!("{} leaves too little for {purpose}", self.field)
    }
}

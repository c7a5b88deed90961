//! What trials have used between them, for the budgets.

use cultivar_api::{Trial, TrialPhase, Usage};

use super::TrialExt;

#[derive(Clone, Copy, Default)]
pub struct Spending {
    pub iterations: u64,
    pub usage: Usage,
    /// The most iterations that any has done.
    pub furthest: u64,
    /// The most that one has needed to succeed. It is the greatest number if the limit ended that one.
    pub longest_success: Option<u64>,
}

impl Spending {
    pub fn add(&mut self, trial: &Trial) {
        let status = trial.state();
        self.iterations = self.iterations.saturating_add(status.iteration);
        self.usage = self.usage + status.usage.unwrap_or_default();
        self.furthest = self.furthest.max(status.iteration);
        let success = trial.end().filter(|_| status.phase == TrialPhase::Succeeded && status.iteration > 0);
        let length = success.map(|end| if end.at_limit { u64::MAX } else { status.iteration });
        self.longest_success = self.longest_success.max(length);
    }
}

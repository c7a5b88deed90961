//! What trials have used between them, for the budgets.

use cultivar_api::{Trial, TrialPhase, Usage};

use super::TrialExt;

#[derive(Clone, Copy, Default)]
pub struct Spending {
    pub iterations: u64,
    pub usage: Usage,
    /// The most that the Experiment had used when one of them ended.
    pub of_experiment: Usage,
    /// The most iterations that any has done.
    pub furthest: u64,
    /// The most that one has needed to succeed. It is the greatest number if the limit ended that one.
    pub longest_success: Option<u64>,
}

impl Spending {
    /// All that the trials' records tell of the Experiment's usage.
    pub fn recorded_usage(&self) -> Option<Usage> {
        Some(self.usage.max(self.of_experiment)).filter(|usage| *usage != Usage::default())
    }
    pub fn add(&mut self, trial: &Trial) {
        let status = trial.state();
        self.iterations = self.iterations.saturating_add(status.iteration);
        self.usage = self.usage + status.usage.unwrap_or_default();
        self.of_experiment =
            self.of_experiment.max(trial.end().and_then(|end| end.experiment_usage).unwrap_or_default());
        self.furthest = self.furthest.max(status.iteration);
        let success = trial.end().filter(|_| status.phase == TrialPhase::Succeeded && status.iteration > 0);
        let length = success.map(|end| if end.at_limit { u64::MAX } else { status.iteration });
        self.longest_success = self.longest_success.max(length);
    }
}

//! A Trial as a searcher that learns from results sees it.

use cultivar_api::{Trial, TrialPhase, TrialStatus};
use cultivar_tuning::{Observation, Outcome};

use super::{Compiled, TrialExt};

pub fn of<'a>(compiled: &Compiled, trial: &'a Trial) -> Observation<'a> {
    let objective = compiled.spec.objective.as_ref().map_or("", |objective| &objective.metric);
    Observation {
        index: compiled.ordinal(trial),
        // After an edit, the score may have been reached with earlier values.
        params: trial.state().best.as_ref().map_or(trial.parameters(), |best| &best.parameters),
        outcome: outcome(trial.state(), objective),
    }
}

fn outcome(status: &TrialStatus, objective: &str) -> Outcome {
    // An objective that was reported and gave no score has diverged, and the searcher should keep away.
    let score = status.best.as_ref().map(|best| best.value).or(status.metrics.get(objective).map(|_| f64::NAN));
    match status.phase {
        TrialPhase::Pending | TrialPhase::Running | TrialPhase::Paused => Outcome::Running,
        TrialPhase::Succeeded => Outcome::Finished(score),
        TrialPhase::Stopped => Outcome::Stopped(score),
        TrialPhase::Failed => Outcome::Failed,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trial_that_was_stopped_for_diverging_counts_against_its_parameters() {
        let metrics = [("loss".to_owned(), "NaN".into())].into();
        let status = TrialStatus { phase: TrialPhase::Stopped, metrics, ..TrialStatus::default() };
        assert!(matches!(outcome(&status, "loss"), Outcome::Stopped(Some(score)) if score.is_nan()));
        assert_eq!(outcome(&status, "accuracy"), Outcome::Stopped(None));
    }
}

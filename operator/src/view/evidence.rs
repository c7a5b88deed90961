//! A Trial as searchers and schedulers see it.

use cultivar_api::{Trial, TrialPhase, TrialStatus};
use cultivar_model::Rating;
use cultivar_tuning::{
    Algorithm, Observation, Outcome, Rated,
    scheduler::{Entrant, Stance},
};

use super::{Compiled, TrialExt, View};

pub fn of<'a>(compiled: &Compiled, trial: &'a Trial) -> Rated<'a> {
    let (status, objective) = (trial.state(), compiled.spec.objective.as_ref().map_or("", |it| &it.metric));
    // Under promotion most trials are paused, and those that run are the best.
    let counts_partial =
        compiled.spec.promotes() || compiled.search.as_ref().is_some_and(|it| it.algorithm() == Algorithm::Forest);
    let outcome = outcome(status, objective, counts_partial);
    let has_score = matches!(outcome, Outcome::Stopped(Some(_)) | Outcome::Finished(Some(_)));
    // After an edit, the score may have been reached with earlier values.
    let params = status.best.as_ref().map_or(trial.parameters(), |best| &best.parameters);
    Rated {
        trial: Observation { index: compiled.ordinal(trial), params, outcome },
        rating: (has_score && !compiled.criteria.is_empty()).then(|| rating(compiled, status)).flatten(),
    }
}

fn outcome(status: &TrialStatus, objective: &str, counts_partial: bool) -> Outcome {
    let score = status.best.as_ref().map(|best| best.value).or_else(|| status.assessment.as_ref()?.score);
    // An objective that was reported and gave no score has diverged, and the searcher should keep away.
    let score = score.or(status.metrics.get(objective).map(|_| f64::NAN));
    match status.phase {
        TrialPhase::Succeeded => Outcome::Finished(score),
        TrialPhase::Failed => Outcome::Failed,
        TrialPhase::Stopped => Outcome::Stopped(score),
        _ if counts_partial && score.is_some() => Outcome::Stopped(score),
        TrialPhase::Pending | TrialPhase::Running | TrialPhase::Paused => Outcome::Running,
    }
}

/// Of its best result or, if none has met the constraints, of its latest.
fn rating(compiled: &Compiled, status: &TrialStatus) -> Option<Rating> {
    let (mode, latest) = (compiled.mode()?, status.assessment.as_ref());
    let excess = latest.iter().flat_map(|latest| &latest.excess);
    Some(match &status.best {
        Some(best) => compiled.criteria.rate(mode, best.value, &best.others, excess.map(|it| it.min(0.0)).collect()),
        None => compiled.criteria.rate(mode, latest?.score?, &latest?.others, excess.copied().collect()),
    })
}

/// Of the score that the trial had at one of its decisions.
pub fn rating_at(compiled: &Compiled, trial: &Trial, iteration: u64, score: Option<f64>) -> Option<Rating> {
    let assessment = trial.record().assessment_at(iteration).cloned().unwrap_or_default();
    Some(compiled.criteria.rate(compiled.mode()?, score?, &assessment.others, assessment.excess))
}

pub fn entrant(compiled: &Compiled, trial: &Trial) -> Entrant {
    let points = trial.record().curve.iter();
    let results = points.filter_map(|it| Some((it.iteration, rating_at(compiled, trial, it.iteration, it.score)?)));
    let stance = match trial.record().held {
        _ if trial.has_ended() || trial.is_to_stop() => Stance::Ended,
        true => Stance::Waiting,
        false => Stance::Training,
    };
    Entrant { index: compiled.ordinal(trial), results: results.collect(), stance }
}

/// One for each of the view's Trials, in their order.
pub fn entrants(view: &View) -> Vec<Entrant> {
    view.trials.iter().map(|trial| entrant(&view.compiled, trial)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trial_that_was_stopped_for_diverging_counts_against_its_parameters() {
        let metrics = [("loss".to_owned(), "NaN".into())].into();
        let status = TrialStatus { phase: TrialPhase::Stopped, metrics, ..TrialStatus::default() };
        assert!(matches!(outcome(&status, "loss", false), Outcome::Stopped(Some(score)) if score.is_nan()));
        assert_eq!(outcome(&status, "accuracy", false), Outcome::Stopped(None));
    }
}

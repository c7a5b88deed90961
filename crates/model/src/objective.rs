//! What is optimised, and which of two scores is better. Nothing else compares results, apart from `criteria`.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::{Metrics, score};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Objective {
    pub metric: String,
    pub mode: Mode,
    #[serde(default)]
    pub score: Score,
}

/// Which of a trial's results stands for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Score {
    #[default]
    Best,
    Last,
}

impl Objective {
    /// The report's score, if it has a finite one.
    pub fn score_of(&self, metrics: &Metrics) -> Option<f64> {
        score(metrics, &self.metric)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Mode {
    #[serde(alias = "maximize", alias = "max")]
    Maximize,
    #[serde(alias = "minimize", alias = "min")]
    Minimize,
}

impl Mode {
    /// The better score is greater. Absent and non-finite scores are equal, and the worst in both modes.
    pub fn compare(self, a: Option<f64>, b: Option<f64>) -> Ordering {
        self.merit(a).partial_cmp(&self.merit(b)).expect("finite numbers are ordered")
    }

    /// Whether `score` is strictly better than `other`. Any finite score beats none.
    pub fn beats(self, score: f64, other: Option<f64>) -> bool {
        self.compare(Some(score), other).is_gt()
    }

    /// Whether `score` is at least as good as `goal`.
    pub fn reaches(self, score: f64, goal: f64) -> bool {
        self.compare(Some(score), Some(goal)).is_ge()
    }

    /// The score on a scale where less is better.
    pub fn loss(self, score: f64) -> f64 {
        match self {
            Self::Maximize => -score,
            Self::Minimize => score,
        }
    }

    fn merit(self, score: Option<f64>) -> Option<f64> {
        Some(-self.loss(score.filter(|_| is_rankable(score))?))
    }
}

/// The score is present and finite.
pub fn is_rankable(score: Option<f64>) -> bool {
    score.is_some_and(f64::is_finite)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mode_decides_which_way_is_better() {
        assert!(Mode::Maximize.compare(Some(2.0), Some(1.0)).is_gt());
        assert!(Mode::Minimize.compare(Some(2.0), Some(1.0)).is_lt());
        assert!(Mode::Minimize.compare(Some(0.0), Some(-0.0)).is_eq());
    }

    #[test]
    fn absent_and_non_finite_scores_are_worst_in_both_modes() {
        for mode in [Mode::Maximize, Mode::Minimize] {
            for bad in [None, Some(f64::NAN), Some(f64::INFINITY), Some(f64::NEG_INFINITY)] {
                assert!(mode.compare(bad, Some(f64::MAX)).is_lt());
                assert!(mode.compare(Some(f64::MIN), bad).is_gt());
                assert!(mode.compare(bad, None).is_eq());
            }
        }
    }
}

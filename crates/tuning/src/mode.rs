//! Which of two scores is better.

use std::cmp::Ordering;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Maximize,
    Minimize,
}

impl Mode {
    /// The better score is greater. Absent and non-finite scores are equal, and the worst in both modes.
    pub fn compare(self, a: Option<f64>, b: Option<f64>) -> Ordering {
        self.merit(a).partial_cmp(&self.merit(b)).expect("finite numbers are ordered")
    }

    fn merit(self, score: Option<f64>) -> Option<f64> {
        let score = score.filter(|_| is_rankable(score))?;
        Some(match self {
            Self::Maximize => score,
            Self::Minimize => -score,
        })
    }
}

pub(crate) fn is_rankable(score: Option<f64>) -> bool {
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

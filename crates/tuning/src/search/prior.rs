//! Where the user expects the optimum. Some trials are drawn around it, for as long as the best results lie there.

use serde_json::Value;

use super::{
    Search,
    adaptive::{Evidence, split_best},
    frame::{Coordinates, Frame, same},
};
use crate::{Params, dice::Dice, domain::Axis, normal};

/// The share of the trials that a prior gets while it is trusted.
const SHARE: f64 = 0.5;
/// It is trusted until this many have a score.
const GRACE_TRIALS: usize = 4;
/// A model has learnt from its trials, so beside one its share is halved by the time this many have.
const HANDOVER_TRIALS: f64 = 20.0;

#[derive(Clone, Debug, PartialEq)]
pub struct Prior {
    pub parameter: String,
    pub value: Value,
    pub confidence: Confidence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Confidence {
    Low,
    Medium,
    High,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
pub struct PriorError {
    pub parameter: String,
    pub problem: String,
}

impl Confidence {
    /// Of a number's draws, as a share of its range.
    fn deviation(self) -> f64 {
        match self {
            Self::Low => 0.3,
            Self::Medium => 0.2,
            Self::High => 0.1,
        }
    }

    /// The chance that a choice is the prior's. Otherwise it is any.
    fn loyalty(self) -> f64 {
        match self {
            Self::Low => 0.25,
            Self::Medium => 0.5,
            Self::High => 0.75,
        }
    }
}

impl Search {
    /// Their values are tried first, together, after any points.
    pub fn with_priors(mut self, priors: Vec<Prior>) -> Result<Self, PriorError> {
        for prior in priors {
            let refuse = |problem| PriorError { parameter: prior.parameter.clone(), problem };
            let domain = self.space.domain(&prior.parameter).filter(|it| !it.is_grid() && it.formula().is_none());
            let domain = domain.ok_or_else(|| refuse("is only for a parameter that is drawn".to_owned()))?;
            let hint =
                if prior.value.is_string() && domain.listed().is_empty() { "; leave out the quotes" } else { "" };
            let outside = || refuse(format!("{} is not a value that the parameter can take{hint}", prior.value));
            let value = domain.member(&prior.value).ok_or_else(outside)?;
            self.priors.push(Prior { value, ..prior });
        }
        Ok(self)
    }

    pub(super) fn prior_values(&self) -> Option<Params> {
        let values = self.priors.iter().map(|prior| (prior.parameter.clone(), prior.value.clone()));
        (!self.priors.is_empty()).then(|| values.collect())
    }

    /// A place near the prior, if it is this trial's turn for one.
    #[expect(clippy::cast_precision_loss, reason = "counts of trials and categories are small")]
    pub(super) fn near_prior(&self, frame: &Frame, trials: &[Evidence], dice: &mut Dice) -> Option<Coordinates> {
        let centre = frame.encode(&self.prior_values()?);
        let confidence = |name| self.priors.iter().find(|prior| prior.parameter == name).map(|prior| prior.confidence);
        let axes: Vec<_> = frame.dimensions.iter().zip(centre).map(|(d, x)| (d.axis, x, confidence(d.name))).collect();
        // Against a draw that knows of no prior.
        let odds = |trial: &Evidence| {
            let along = |(&(axis, centre, confidence), &x): (&(Axis, f64, Option<Confidence>), &f64)| match (
                axis, confidence,
            ) {
                (Axis::Number, Some(it)) if !x.is_nan() => {
                    normal::log_density((x - centre) / it.deviation()).exp() / it.deviation()
                }
                (Axis::Category(len), Some(it)) if !x.is_nan() => {
                    1.0 - it.loyalty() + if same(x, centre) { it.loyalty() * len as f64 } else { 0.0 }
                }
                _ => 1.0,
            };
            axes.iter().zip(trial.at).map(along).product::<f64>()
        };
        let scored = trials.iter().filter(|trial| trial.loss.is_some()).count();
        let best = split_best(trials, scored.div_ceil(8).min(8)).0;
        let support = best.iter().map(odds).sum::<f64>() / best.len().max(1) as f64;
        let trust = if scored < GRACE_TRIALS { 1.0 } else { support.min(1.0) };
        let left = if self.has_model() { HANDOVER_TRIALS / (HANDOVER_TRIALS + scored as f64) } else { 1.0 };
        if !dice.chance(SHARE * trust * left) {
            return None;
        }
        let draw = |&(axis, centre, confidence): &(Axis, f64, Option<Confidence>)| match (axis, confidence) {
            (Axis::Number, Some(it)) => {
                let [low, high] = [0.0, 1.0].map(|end| normal::below((end - centre) / it.deviation()));
                (centre + it.deviation() * normal::quantile(low + (high - low) * dice.fraction())).clamp(0.0, 1.0)
            }
            (Axis::Category(_), Some(it)) if dice.chance(it.loyalty()) => centre,
            _ => f64::NAN,
        };
        Some(axes.iter().map(draw).collect())
    }
}

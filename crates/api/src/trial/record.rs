//! What a scheduler keeps about one trial. It is bounded, however long the trial runs.

use cultivar_tuning::scheduler::{Point, Step};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Assessment, Values, any_values};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SchedulerRecord {
    /// How many decisions the trial has left behind.
    pub decisions: u64,
    /// Where the last of them left it. After a clone, that is where the donor stood.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last: Option<Entry>,
    /// Where it stands for the next one, frozen until that is taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entry: Option<Entry>,
    /// It was added to a synchronous population that was under way, and waits untrained for the next round.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub joining: bool,
    /// Present from a clone until the trial has a checkpoint of its own again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unsaved_clone: Option<UnsavedClone>,
    /// For ASHA and the median rule: the scores that it was judged by, thinned out when there are many.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub curve: Vec<CurvePoint>,
    /// With objective.others or objective.constraints: what those were at its decisions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub assessments: Vec<Assessment>,
    /// For asha.promote: it has not been promoted from the rung that it stands at.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub held: bool,
    /// For asha.promote: it had no checkpoint to offer at its last rung.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cannot_pause: bool,
    /// For PB2: what its latest intervals gained.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trail: Vec<TrailStep>,
    /// For a replay: the iteration after which the parameters change next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_change: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    /// Iterations done.
    pub iteration: u64,
    /// The objective's value, absent if it was missing or not finite.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
    /// The checkpoint that a clone of this trial would start from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UnsavedClone {
    /// The program has already failed once on the donor's checkpoint.
    pub failed_once: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CurvePoint {
    /// Iterations done.
    pub iteration: u64,
    /// The objective's value, absent if it was not finite.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
    /// The mean of the scores so far.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mean: Option<f64>,
    /// The best of the scores so far.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub best: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TrailStep {
    /// The iteration that the interval began after.
    pub from: u64,
    /// The iteration that it ended with.
    pub to: u64,
    /// The score at its start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score_before: Option<f64>,
    /// The score at its end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score_after: Option<f64>,
    /// The mutable parameters during it.
    #[schemars(schema_with = "any_values")]
    pub parameters: Values,
}

impl SchedulerRecord {
    /// Takes the trial out of the decision that it waits for, and offers its checkpoints to no clone.
    pub fn withdraw(&mut self) {
        self.entry = None;
        if let Some(last) = &mut self.last {
            last.checkpoint = None;
        }
    }

    pub fn assessment_at(&self, iteration: u64) -> Option<&Assessment> {
        self.assessments.iter().find(|it| it.iteration == iteration)
    }

    /// Keeps it, beside those that the curve and the last decision still need.
    pub fn assess(&mut self, new: Assessment) {
        let needed = || self.curve.iter().map(|it| it.iteration).chain(self.last.iter().map(|it| it.iteration));
        self.assessments.retain(|old| old.iteration != new.iteration && needed().any(|it| it == old.iteration));
        self.assessments.push(new);
    }

    pub fn curve(&self) -> Vec<Point> {
        let point = |&CurvePoint { iteration, score, mean, best }| Point { iteration, score, mean, best };
        self.curve.iter().map(point).collect()
    }

    pub fn set_curve(&mut self, curve: &[Point]) {
        let point = |&Point { iteration, score, mean, best }| CurvePoint { iteration, score, mean, best };
        self.curve = curve.iter().map(point).collect();
    }

    pub fn trail(&self) -> Vec<Step> {
        let step = |TrailStep { from, to, score_before, score_after, parameters }| Step {
            from,
            to,
            score_before,
            score_after,
            params: parameters,
        };
        self.trail.iter().cloned().map(step).collect()
    }

    pub fn set_trail(&mut self, trail: Vec<Step>) {
        let step = |Step { from, to, score_before, score_after, params }| TrailStep {
            from,
            to,
            score_before,
            score_after,
            parameters: params,
        };
        self.trail = trail.into_iter().map(step).collect();
    }
}

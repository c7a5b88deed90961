//! Makes one report of the lines that have one value of `metrics.step`. Where a name comes twice, the later value counts.
//!
//! Only the next step shows for sure that one is over. So the first waits for that. After it, a program that gives the
//! objective once a step is not kept waiting.

use cultivar_model::score;

use super::sighting::Sighting;

#[derive(Default)]
pub struct Steps {
    present: Option<Step>,
    /// Unknown until a step with the objective is over.
    scores_once: Option<bool>,
}

struct Step {
    value: f64,
    lines: Sighting,
    scores: u32,
    is_reported: bool,
}

/// Why the objective's line could not be given to its step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stray {
    NoStep,
    Reported,
}

impl Steps {
    /// Adds what is whole to `reports`.
    pub fn take(&mut self, line: Sighting, name: &str, objective: &str, reports: &mut Vec<Sighting>) -> Option<Stray> {
        let has_score = line.metrics.contains_key(objective);
        // A heading stands for the first objective under it. One that is printed only once mustn't join them all.
        let heading = self.present.as_ref().filter(|step| step.scores == 0).map(|step| step.value);
        let Some(value) = score(&line.metrics, name).or(heading) else {
            reports.extend(self.release());
            reports.push(line);
            return Some(Stray::NoStep);
        };
        if self.present.as_ref().is_some_and(|step| step.value.total_cmp(&value).is_ne()) {
            reports.extend(self.release());
        }
        let step =
            self.present.get_or_insert_with(|| Step { value, lines: line.clone(), scores: 0, is_reported: false });
        if has_score {
            (step.scores, step.lines.at) = (step.scores + 1, line.at);
        }
        step.lines.metrics.extend(line.metrics);
        if has_score && step.is_reported {
            (step.is_reported, self.scores_once) = (false, Some(false));
            return Some(Stray::Reported);
        }
        if has_score && self.scores_once == Some(true) {
            step.is_reported = true;
            reports.push(step.lines.clone());
        }
        None
    }

    /// The present step is over.
    pub fn release(&mut self) -> Option<Sighting> {
        let step = self.present.take().filter(|step| step.scores > 0)?;
        self.scores_once = Some(self.scores_once != Some(false) && step.scores == 1);
        (!step.is_reported).then_some(step.lines)
    }
}

//! Why a trial failed, and why its score has no checkpoint.

use cultivar_api::{ExperimentSpec, TrialPhase, TrialStatus};
use cultivar_model::Cause;
use serde::Serialize;

#[derive(Serialize)]
pub struct Failure {
    /// The same for failures that differ only in their rank, or in numbers such as a step or a size.
    group: String,
    text: String,
}

/// The last one, also of a trial that has got over it.
pub fn failure(status: &TrialStatus) -> Option<Failure> {
    let (group, text) = match &status.failure {
        Some(failure) => {
            let group = failure.cause.as_ref().map(|cause| {
                let detail = cause.detail.as_deref().map(without_numbers);
                let exception = failure.exception.as_deref().map(|line| format!(": {}", without_numbers(line)));
                format!("{}{}", Cause { rank: None, detail, ..cause.clone() }, exception.unwrap_or_default())
            });
            (group, &failure.summary)
        }
        None if status.phase == TrialPhase::Failed => (None, &status.message),
        None => return None,
    };
    Some(Failure { group: group.unwrap_or_else(|| without_numbers(text)), text: text.clone() })
}

/// Digits inside a name, as in `conv2`, stay.
fn without_numbers(text: &str) -> String {
    let is_inside = |character: char| character.is_alphanumeric() || matches!(character, '.' | '_');
    let mask = |piece: &str| {
        let rest = piece.trim_start_matches(is_inside);
        if piece.starts_with(|first: char| first.is_ascii_digit()) { format!("#{rest}") } else { piece.to_owned() }
    };
    text.split_inclusive(|character| !is_inside(character)).map(mask).collect()
}

/// For a trial with a score.
pub fn no_checkpoint(spec: &ExperimentSpec, status: &TrialStatus) -> Option<&'static str> {
    let best = status.best.as_ref().filter(|best| best.checkpoint.is_none())?;
    Some(match &status.end {
        _ if spec.storage.is_none() => "The Experiment has no storage.",
        Some(end) if end.discarded => "checkpoints.keepTrials or asha.promote has let this trial's go.",
        Some(end) if !end.unusable.is_empty() => "It was found damaged or gone.",
        _ if best.reused_from.is_some() => "The result is reused from an earlier Experiment, which named none.",
        _ if status.checkpoint.is_some() => "The trial has one, but not of a result that counts as its score.",
        None => "The program has offered none so far, or none was due.",
        Some(_) => "The program offered none with its reports, or none was due.",
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_go_and_names_stay() {
        assert_eq!(without_numbers("conv2 wants 20.5 MiB at 0x7f3a, step=12"), "conv2 wants # MiB at #, step=#");
    }
}

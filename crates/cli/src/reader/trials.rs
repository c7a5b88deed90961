//! The same thing read for many trials, in one stream and with a progress bar.

use cultivar_api::Trial;
use cultivar_protocol::{
    CloneEntry,
    reader::{Reply, Request},
};

use super::{
    Answer, Reader, TooOld,
    history::{Reading, Rows},
    unexpected,
};
use crate::{
    cluster::name,
    output::{progress, words::count},
    provenance::state,
};

/// Trials whose histories are read side by side, a page of each in turn.
const OPEN_HISTORIES: usize = 256;

impl Reader<'_> {
    /// `request` gets a trial's folder, and `take` its index in `trials`. Returns what was found damaged.
    pub async fn for_trials(
        &mut self,
        what: &'static str,
        trials: &[Trial],
        request: impl Fn(String) -> Request,
        mut take: impl FnMut(usize, Answer) -> anyhow::Result<()>,
    ) -> anyhow::Result<Vec<String>> {
        let requests: Vec<_> = trials.iter().map(|trial| request(self.trial_folder(name(trial)))).collect();
        let (bar, mut damaged) = (progress::trials(what, trials.len()), Vec::new());
        let take = |index, answer: Answer| {
            bar.inc(1);
            let Reply::Damaged(cause) = answer.reply else { return take(index, answer) };
            damaged.push(cause);
            Ok(())
        };
        self.ask_all(&requests, take).await?;
        Ok(damaged)
    }

    /// Hands `take` a page of rows at a time, with the trial's index. A trial's pages come in order, but others' may
    /// come between them. Returns the warnings, in the order of the trials.
    pub async fn results(
        &mut self,
        trials: &[Trial],
        mut take: impl FnMut(usize, Rows) -> anyhow::Result<()>,
    ) -> anyhow::Result<Vec<String>> {
        let mut readings: Vec<_> = trials.iter().map(|trial| Reading::new(self.trial_folder(name(trial)))).collect();
        let bar = progress::trials("Reading results", trials.len());
        // Those that were left to read when only old agents were.
        let mut from_files: Option<Vec<&Trial>> = None;
        loop {
            let wanted = readings.iter().enumerate().filter_map(|(index, reading)| Some((index, reading.request()?)));
            let (indexes, requests): (Vec<_>, Vec<_>) = wanted.take(OPEN_HISTORIES).unzip();
            if requests.is_empty() {
                break;
            }
            let take = |position: usize, answer| {
                let (index, reading) = (indexes[position], &mut readings[indexes[position]]);
                let rows = reading.advance(answer)?;
                bar.inc(reading.is_over().into());
                take(index, rows)
            };
            match self.ask_all(&requests, take).await {
                Err(error) if error.is::<TooOld>() && from_files.is_none() => {
                    let unread = trials.iter().zip(&readings).filter(|(_, reading)| !reading.is_over());
                    from_files = Some(unread.map(|(trial, _)| trial).collect());
                    readings.iter_mut().for_each(Reading::fall_back);
                }
                outcome => outcome?,
            }
        }
        let warnings = readings
            .into_iter()
            .zip(trials)
            .flat_map(|(reading, trial)| reading.ending_at(state(trial).last_row()).warnings(name(trial)));
        Ok(warnings.chain(lag_warning(&from_files.unwrap_or_default())).collect())
    }

    /// Each trial's clones, oldest first, and what was found damaged.
    pub async fn clones(&mut self, trials: &[Trial]) -> anyhow::Result<(Vec<Vec<CloneEntry>>, Vec<String>)> {
        let mut all = vec![Vec::new(); trials.len()];
        let take = |index: usize, answer: Answer| {
            let Reply::Clones(clones) = answer.reply else { return Err(unexpected(answer.reply)) };
            all[index] = clones;
            Ok(())
        };
        let request = |trial_folder| Request::Clones { trial_folder };
        let damaged = self.for_trials("Reading clones", trials, request, take).await?;
        Ok((all, damaged))
    }
}

/// For trials that were read from `result.json`, which is sure to be whole only once a trial is settled.
fn lag_warning(trials: &[&Trial]) -> Option<String> {
    let may_lag = |trial: &&&Trial| {
        let status = state(trial);
        status.attempts > 0 && status.end.as_ref().is_none_or(|end| end.unsettled)
    };
    let mut lagging = trials.iter().filter(may_lag);
    let first = name(*lagging.next()?);
    let which = match lagging.count() {
        0 => first.to_owned(),
        others => format!("{first} and {}", count(others, "other trial")),
    };
    Some(format!(
        "the latest rows of {which} may be missing: the pods' agents are older than this plugin, and serve only result.json"
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::provenance::samples::trial;

    #[test]
    fn only_a_trial_that_has_started_and_is_not_settled_may_lag() {
        let ended = |unsettled| trial(json!({"end": {"time": "2026-01-01T00:00:00Z", "unsettled": unsettled}}));
        let (running, waiting) = (trial(json!({})), Trial { status: None, ..trial(json!({})) });
        assert_eq!(lag_warning(&[&ended(false), &waiting]), None);
        assert!(lag_warning(&[&running, &waiting]).unwrap().starts_with("the latest rows of tour-0 may be missing"));
        assert!(lag_warning(&[&running, &ended(true)]).unwrap().contains("tour-0 and 1 other trial may"));
    }
}

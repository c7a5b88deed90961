//! The same thing read for many trials, in one stream and with a progress bar.

use cultivar_api::Trial;
use cultivar_model::results::json::{self, StoredRow};
use cultivar_protocol::{
    CloneEntry,
    reader::{Reply, Request},
};

use super::{Answer, Reader, unexpected};
use crate::{
    cluster::name,
    output::{progress, words::count},
};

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

    /// Hands `take` each trial's `result.json`, which is empty if there is none yet.
    pub async fn results(
        &mut self,
        trials: &[Trial],
        mut take: impl FnMut(usize, &[u8]) -> anyhow::Result<()>,
    ) -> anyhow::Result<Vec<String>> {
        let request = |folder| Request::File { key: format!("{folder}/result.json"), range: None };
        self.for_trials("Reading results", trials, request, |index, answer| take(index, &answer.bytes)).await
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

/// The rows of a `result.json` that can be read, each with its iteration, and a warning if some can't.
pub fn readable_rows(trial: &str, file: &[u8]) -> (Vec<(u64, StoredRow)>, Option<String>) {
    let lines: Vec<_> = file.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty()).collect();
    let rows: Vec<_> = lines.iter().copied().filter_map(json::parse).collect();
    let lost = lines.len() - rows.len();
    (rows, (lost > 0).then(|| format!("{trial}: {} of result.json can't be read", count(lost, "line"))))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_damaged_line_costs_only_itself_and_metrics_get_their_names_back() {
        let file = br#"{"training_iteration": 2, "date": "x", "metrics/date": 1, "metrics/loss": 3, "config": {}}
            {"training_iteration": 3, "lo
            {"loss": 1}
        "#;
        let (mut rows, warning) = readable_rows("tour-0", file);
        assert_eq!(warning.unwrap(), "tour-0: 2 lines of result.json can't be read");
        let (iteration, row) = rows.remove(0);
        assert_eq!(json!([iteration, json::metrics(row)]), json!([2, {"date": 1, "metrics/loss": 3}]));
    }
}

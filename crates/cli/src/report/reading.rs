//! Adds to Trials what the store has of them.

use cultivar_api::Trial;
use cultivar_model::results::json;

use super::{Curves, TrialHistory};
use crate::reader::{Reader, Rows};

/// In the order of the trials, and with what was found damaged.
pub async fn read_histories(
    reader: &mut Reader<'_>,
    trials: Vec<Trial>,
) -> anyhow::Result<(Vec<TrialHistory>, Vec<String>)> {
    let mut stored = vec![(Curves::default(), None); trials.len()];
    let take = |index: usize, rows: Rows| {
        let (curves, last_parameters) = &mut stored[index];
        if let Some((_, last)) = rows.last() {
            *last_parameters = last.get(json::CONFIG).and_then(|config| serde_json::from_value(config.clone()).ok());
        }
        for (iteration, row) in rows {
            curves.push(iteration, &json::metrics(row));
        }
        Ok(())
    };
    let mut warnings = reader.results(&trials, take).await?;
    let (clones, damaged) = reader.clones(&trials).await?;
    warnings.extend(damaged);
    let history =
        |((trial, (curves, last_parameters)), clones)| TrialHistory { trial, curves, last_parameters, clones };
    Ok((trials.into_iter().zip(stored).zip(clones).map(history).collect(), warnings))
}

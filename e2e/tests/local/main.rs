//! Searchers, schedulers and stop rules, with real agents on the local runner.

mod pbt;
mod pruning;
mod search;
mod searchers;
mod stopping;

use cultivar_e2e::{Experiment, Json};

/// Each trial's phase and the iterations that it did.
fn outcomes(experiment: &Experiment) -> Vec<(String, u64)> {
    let statuses = experiment.trials().into_iter().map(|mut trial| trial["status"].take());
    statuses.map(|status| (status["phase"].text().to_owned(), status["iteration"].count())).collect()
}

fn expected<const N: usize>(outcomes: [(&str, u64); N]) -> [(String, u64); N] {
    outcomes.map(|(phase, iteration)| (phase.to_owned(), iteration))
}

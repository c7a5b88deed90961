//! Joins metrics that are printed one to a line, as Katib's collector is fed, into the report of their objective.
//!
//! The first epoch shows which names come before the objective. All others follow it.

use std::{
    collections::BTreeSet,
    mem,
    time::{Duration, Instant},
};

use cultivar_model::Metrics;

use super::sighting::Sighting;

/// How long after the objective a line can still join it, until one has been seen to come later.
const PATIENCE: Duration = Duration::from_millis(250);
/// Other output looks like this too, and must not fill a report.
const MOST_NAMES: usize = 64;

#[derive(Default)]
pub struct OwnLines {
    /// For the objective that is still to come.
    ahead: Metrics,
    /// Known once there has been an objective.
    leading: Option<BTreeSet<String>>,
    /// They once came too late, so reports wait for them.
    late: BTreeSet<String>,
    open: Option<Sighting>,
}

impl OwnLines {
    /// Takes a line with one metric. Gives the report that it shows to be whole.
    pub fn take(&mut self, Sighting { metrics, at }: Sighting, objective: &str) -> Option<Sighting> {
        let (name, value) = metrics.into_iter().next()?;
        if name == objective {
            self.leading.get_or_insert_with(|| self.ahead.keys().cloned().collect());
            let mut metrics = mem::take(&mut self.ahead);
            metrics.insert(name, value);
            let whole = self.release();
            self.open = Some(Sighting { metrics, at });
            return whole;
        }
        if self.leading.as_ref().is_none_or(|leading| leading.contains(&name)) {
            add(&mut self.ahead, name, value);
            return self.release();
        }
        match &mut self.open {
            Some(open) => add(&mut open.metrics, name, value),
            None if self.late.len() < MOST_NAMES && self.ahead.is_empty() => _ = self.late.insert(name),
            None => {}
        }
        None
    }

    /// For an objective that turns out not to be on a line of its own.
    pub fn take_ahead(&mut self, name: &str) -> Option<serde_json::Value> {
        self.ahead.remove(name)
    }

    pub fn deadline(&self) -> Option<Instant> {
        let open = self.open.as_ref()?;
        self.late.iter().all(|name| open.metrics.contains_key(name)).then(|| open.at + PATIENCE)
    }

    pub fn release(&mut self) -> Option<Sighting> {
        let open = self.open.take()?;
        // What came only once must not hold up every later report.
        self.late.retain(|name| open.metrics.contains_key(name));
        Some(open)
    }
}

fn add(metrics: &mut Metrics, name: String, value: serde_json::Value) {
    if metrics.len() < MOST_NAMES || metrics.contains_key(&name) {
        metrics.insert(name, value);
    }
}

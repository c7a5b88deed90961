//! Joins metrics that are printed one to a line, as Katib's collector is fed, into the report of their objective.
//!
//! The first epoch shows which names come before the objective. One that first comes between two objectives, as after an
//! evaluation before training, goes with the nearer.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    time::{Duration, Instant},
};

use cultivar_model::Metrics;
use serde_json::Value;

use super::sighting::Sighting;

/// How long after the objective a line can still join it, until one has been seen to come later.
const PATIENCE: Duration = Duration::from_millis(250);
/// Other output looks like this too, and must not fill a report.
const MOST_NAMES: usize = 64;

#[derive(Default)]
pub struct OwnLines {
    /// For the objective that is still to come.
    ahead: Metrics,
    /// When each of those came.
    came: BTreeMap<String, Instant>,
    /// Known once there has been an objective.
    leading: Option<BTreeSet<String>>,
    /// They once came too late, so reports wait for them.
    late: BTreeSet<String>,
    /// Those that have come too late for the last objective, and when.
    missed: Vec<(String, Value, Instant)>,
    last_at: Option<Instant>,
    /// A name that has just been given to the nearer objective.
    guessed: Option<String>,
    /// Those that came before the first objective that shared its line.
    above_line: Option<BTreeSet<String>>,
    open: Option<Sighting>,
}

impl OwnLines {
    /// Takes a line with one metric. Gives the report that it shows to be whole.
    pub fn take(&mut self, Sighting { metrics, at }: Sighting, objective: &str) -> Option<Sighting> {
        let (name, value) = metrics.into_iter().next()?;
        if name == objective {
            let leading = self.leading.get_or_insert_with(|| self.ahead.keys().cloned().collect());
            let last = self.last_at.replace(at).unwrap_or(at);
            for (name, value, _) in self.missed.drain(..).filter(|(.., came)| at - *came < *came - last) {
                self.late.remove(&name);
                leading.insert(name.clone());
                self.guessed = Some(name.clone());
                add(&mut self.ahead, name, value);
            }
            self.came.clear();
            let mut metrics = mem::take(&mut self.ahead);
            metrics.insert(name, value);
            let whole = self.release();
            self.open = Some(Sighting { metrics, at });
            return whole;
        }
        if self.leading.as_ref().is_none_or(|leading| leading.contains(&name)) {
            add(&mut self.ahead, name.clone(), value);
            if self.ahead.contains_key(&name) {
                self.came.insert(name, at);
            }
            return self.release();
        }
        match &mut self.open {
            Some(open) => add(&mut open.metrics, name, value),
            None if self.late.len() < MOST_NAMES && self.ahead.is_empty() => {
                self.missed.retain(|(earlier, ..)| *earlier != name);
                self.missed.push((name.clone(), value, at));
                self.late.insert(name);
            }
            None => {}
        }
        None
    }

    /// For an objective that shares its line. A name that may have followed the last such line is left out.
    pub fn take_ahead(&mut self, step: Option<&str>, at: Instant) -> Metrics {
        let (mut ahead, came, last) = (mem::take(&mut self.ahead), mem::take(&mut self.came), self.last_at.replace(at));
        let is_nearer = |name: &String| came.get(name).zip(last).is_none_or(|(came, last)| at - *came <= *came - last);
        let above = self.above_line.get_or_insert_with(|| ahead.keys().cloned().collect());
        ahead.retain(|name, _| (above.contains(name) && is_nearer(name)) || step == Some(name));
        ahead
    }

    pub fn take_guess(&mut self) -> Option<String> {
        self.guessed.take()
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

fn add(metrics: &mut Metrics, name: String, value: Value) {
    if metrics.len() < MOST_NAMES || metrics.contains_key(&name) {
        metrics.insert(name, value);
    }
}

//! Rules that end a trial early on its own reports: `stop.when` and `stop.plateau`.
//!
//! No report can make a check fail. A rule that lacks a metric waits for a report that has it, and one that goes wrong
//! in any other way draws a warning.

use std::collections::{BTreeSet, VecDeque};

pub use cultivar_model::{Metrics, Plateau};
use serde_json::Value;

use crate::{
    Params,
    expression::{Binding, EvaluationError, Expression, ExpressionError, find, overlaps, within},
};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("stop.when[{index}]: {error}")]
pub struct RuleError {
    pub index: usize,
    pub error: ExpressionError,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    Stop(String),
    Warning(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules {
    when: Vec<Expression>,
    plateau: Option<Plateau>,
}

/// What the rules remember of one trial's reports. It doesn't grow with their number.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Watch {
    /// The plateau metric's latest values, oldest first.
    recent: VecDeque<f64>,
    /// The metrics that rules read and a report has held.
    seen: BTreeSet<String>,
    /// The rules that have drawn their one warning.
    warned: BTreeSet<String>,
}

/// What a name in a rule refers to.
enum Name<'a> {
    Iteration,
    Parameter(&'a str),
    Metric(&'a str),
}

impl<'a> Name<'a> {
    fn of(path: &'a str) -> Self {
        match within(path, "params") {
            Some(name) => Self::Parameter(name),
            None if path == "iteration" => Self::Iteration,
            None => Self::Metric(within(path, "metrics").unwrap_or(path)),
        }
    }
}

impl Rules {
    pub fn compile(when: &[String], plateau: Option<Plateau>) -> Result<Self, RuleError> {
        let compile =
            |(index, rule): (_, &String)| Expression::compile(rule).map_err(|error| RuleError { index, error });
        Ok(Self { when: when.iter().enumerate().map(compile).collect::<Result<_, _>>()?, plateau })
    }

    /// The first `params.name` that isn't declared, with the position of its rule.
    pub fn unknown_parameter(&self, declared: &[&str]) -> Option<(usize, &str)> {
        unknown_parameter(&self.when, declared)
    }

    /// Takes note of a report without judging it, as for those that were made before a restore.
    pub fn recall(&self, watch: &mut Watch, metrics: &Metrics) {
        for name in self.when.iter().flat_map(metrics_of).chain(self.plateau.as_ref().map(|p| p.metric.as_str())) {
            if !watch.seen.contains(name) && find(metrics, name).is_some() {
                watch.seen.insert(name.to_owned());
            }
        }
        if let Some(plateau) = &self.plateau
            && let Some(value) = find(metrics, &plateau.metric)
        {
            watch.recent.push_back(value.as_f64().unwrap_or(f64::NAN));
            let surplus = watch.recent.len().saturating_sub(plateau.window as usize);
            watch.recent.drain(..surplus);
        }
    }

    /// Takes note of a report and judges it. A reason to stop goes before any warning.
    pub fn check(&self, watch: &mut Watch, iteration: u64, params: &Params, metrics: &Metrics) -> Option<Finding> {
        self.recall(watch, metrics);
        let scope = |path: &str| bind(path, iteration, params, metrics);
        let mut fault = None;
        for rule in &self.when {
            match rule.holds_where(scope) {
                Ok(true) => return Some(Finding::Stop(format!("`{rule}` holds{}", evidence(rule, metrics)))),
                Err(EvaluationError::Failed(cause)) if fault.is_none() && !watch.warned.contains(&rule.to_string()) => {
                    fault = Some((rule, cause));
                }
                _ => {}
            }
        }
        if let Some(reason) =
            self.plateau.as_ref().and_then(|plateau| judge_plateau(plateau, watch, iteration, metrics))
        {
            return Some(Finding::Stop(reason));
        }
        let (rule, cause) = fault?;
        watch.warned.insert(rule.to_string());
        Some(Finding::Warning(format!("the stop rule `{rule}` failed at iteration {iteration}: {cause}")))
    }

    /// A warning for each rule that reads a metric which no report has held. Most likely it is misspelt.
    pub fn never_evaluated(&self, watch: &Watch) -> Vec<String> {
        let is_unseen = |name: &&str| !name.is_empty() && !watch.seen.contains(*name);
        let when = self.when.iter().filter_map(|rule| {
            let name = metrics_of(rule).find(is_unseen)?;
            Some(format!("the stop rule `{rule}` reads the metric {name:?}, which was never reported"))
        });
        let plateau = self.plateau.iter().map(|plateau| plateau.metric.as_str()).filter(is_unseen);
        when.chain(plateau.map(|name| format!("stop.plateau reads the metric {name:?}, which was never reported")))
            .collect()
    }
}

/// What a name in a rule stands for at one report.
pub(crate) fn bind(path: &str, iteration: u64, params: &Params, metrics: &Metrics) -> Option<Binding> {
    match Name::of(path) {
        Name::Iteration => Some(Binding::Plain(iteration.into())),
        Name::Parameter(name) => find(params, name).map(Binding::Plain),
        Name::Metric(name) => find(metrics, name).map(Binding::Reported),
    }
}

pub(crate) fn unknown_parameter<'a>(rules: &'a [Expression], declared: &[&str]) -> Option<(usize, &'a str)> {
    let is_unknown = |name: &str| !name.is_empty() && !declared.iter().any(|known| overlaps(name, known));
    rules.iter().enumerate().find_map(|(index, rule)| {
        rule.paths().find_map(|path| match Name::of(path) {
            Name::Parameter(name) if is_unknown(name) => Some((index, name)),
            _ => None,
        })
    })
}

fn judge_plateau(plateau: &Plateau, watch: &Watch, iteration: u64, metrics: &Metrics) -> Option<String> {
    let latest = find(metrics, &plateau.metric)?.as_f64()?;
    let falls_short = plateau.threshold.is_some_and(|(bar, mode)| mode.compare(Some(latest), Some(bar)).is_lt());
    if iteration < plateau.grace || watch.recent.len() < plateau.window as usize || falls_short {
        return None;
    }
    let count = f64::from(plateau.window);
    let mean = watch.recent.iter().sum::<f64>() / count;
    let std = (watch.recent.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt();
    (std < plateau.std).then(|| {
        format!(
            "{} has levelled off at {}: its last {} values have a standard deviation of {}, below {}",
            plateau.metric,
            brief(latest),
            plateau.window,
            brief(std),
            plateau.std
        )
    })
}

fn metrics_of(rule: &Expression) -> impl Iterator<Item = &str> {
    rule.paths().filter_map(|path| match Name::of(path) {
        Name::Metric(name) => Some(name),
        _ => None,
    })
}

/// The numbers that the rule read. Text and structures are left out, because they can be of any length.
fn evidence(rule: &Expression, metrics: &Metrics) -> String {
    let show = |name| match find(metrics, name)? {
        Value::Number(number) => Some(format!("{name} = {}", brief(number.as_f64()?))),
        Value::String(text) if matches!(&*text, "NaN" | "Infinity" | "-Infinity") => Some(format!("{name} = {text}")),
        _ => None,
    };
    let values: Vec<_> = metrics_of(rule).filter_map(show).collect();
    if values.is_empty() { String::new() } else { format!(" with {}", values.join(", ")) }
}

/// Six significant digits, for a message.
pub(crate) fn brief(number: f64) -> String {
    let rounded: f64 = format!("{number:.5e}").parse().unwrap_or(number);
    if rounded == 0.0 || (1e-4..1e9).contains(&rounded.abs()) { rounded.to_string() } else { format!("{rounded:e}") }
}

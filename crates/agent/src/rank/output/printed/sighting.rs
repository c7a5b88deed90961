//! What one line says.

use std::{sync::LazyLock, time::Instant};

use cultivar_model::{Metrics, Pattern};
use cultivar_protocol::StdoutRule;
use regex::{Match, Regex};

use super::{number, pairs};

/// A line's numbers, or those of several that belong together.
#[derive(Clone, Debug, PartialEq)]
pub struct Sighting {
    pub metrics: Metrics,
    /// When the objective was printed, or else the line.
    pub at: Instant,
}

pub struct Reader {
    pub objective: String,
    /// The program's counter, and how it is found in a heading such as `Epoch 3/10`.
    pub step: Option<(String, Regex)>,
    pattern: Option<Pattern>,
}

impl Reader {
    pub fn new(rule: &StdoutRule) -> Result<Self, String> {
        let pattern = rule.pattern.as_deref().map(Pattern::new).transpose();
        let pattern = pattern.map_err(|error| format!("metrics.stdout.pattern is not valid: {error}"))?;
        let heading = |name: &String| {
            let heading = format!(r"(?i)(?:^|[^\w/.@-]){}[\s=:#\[]+(\d+(?:\.\d+)?)", regex::escape(name));
            (name.clone(), Regex::new(&heading).expect("the name is escaped"))
        };
        Ok(Self { objective: rule.objective.clone(), step: rule.step.as_ref().map(heading), pattern })
    }

    pub fn has_pattern(&self) -> bool {
        self.pattern.is_some()
    }

    /// The text's metrics, if it has the objective or the step, or is one metric [on its own](Self::is_on_its_own).
    pub fn read(&self, text: &str) -> Option<Metrics> {
        let heading = self.step.as_ref().and_then(|(name, heading)| Some((name, heading.captures(text)?.get(1)?)));
        let mut metrics = match &self.pattern {
            Some(pattern) => self.captures(pattern, text),
            // It is argparse's echo of the configuration.
            None if text.contains("Namespace(") => return None,
            None => pairs::scan(text, &self.objective),
        };
        if let Some((name, step)) = heading.and_then(|(name, step)| Some((name, number::whole(step.as_str())?))) {
            metrics.entry(name.clone()).or_insert(step);
        }
        let has_step = self.step.as_ref().is_some_and(|(name, _)| metrics.contains_key(name));
        (metrics.contains_key(&self.objective) || has_step || self.is_on_its_own(text, &metrics)).then_some(metrics)
    }

    /// Whether the text is one metric, and nothing else but what a logger puts in front.
    pub fn is_on_its_own(&self, text: &str, metrics: &Metrics) -> bool {
        static ONE_PAIR: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?:^|[:\]]|\s[|-]\s|INFO|DEBUG)\s*[\w/.@-]+\s*[=:]\s*\S+\s*$").expect("it is valid")
        });
        metrics.len() == 1 && (self.pattern.is_some() || ONE_PAIR.is_match(text))
    }

    /// A quick test that every report passes.
    pub fn is_mentioned(&self, text: &str) -> bool {
        match &self.pattern {
            Some(pattern) => pattern.regex.is_match(text),
            // In nested dicts the name's parts are apart, and JSON may escape the slash between them.
            None => self.objective.split('/').all(|part| text.contains(part)),
        }
    }

    fn captures(&self, pattern: &Pattern, text: &str) -> Metrics {
        let names: Vec<_> = pattern.names().collect();
        let mut metrics = Metrics::new();
        for found in pattern.regex.captures_iter(text) {
            let mut add = |name: &str, value: Option<Match>| {
                if let Some(value) = value.and_then(|value| number::whole(value.as_str())) {
                    metrics.insert(name.to_owned(), value);
                }
            };
            match (&names[..], &pattern.outer_groups[..]) {
                ([], &[value]) => add(&self.objective, found.get(value)),
                ([], &[name, value]) => {
                    found.get(name).into_iter().for_each(|name| add(name.as_str().trim(), found.get(value)));
                }
                _ => names.iter().for_each(|name| add(name, found.name(name))),
            }
        }
        metrics
    }
}

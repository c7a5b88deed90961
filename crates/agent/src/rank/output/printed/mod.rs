//! Finds reports in the lines of a program that knows nothing of Cultivar. Only numbers are taken. The sink asks about
//! each line, and queues what is found for the report relay.

mod number;
mod pairs;
mod terminal;

use cultivar_model::Metrics;
use cultivar_protocol::StdoutRule;
use regex::Regex;

pub struct Reader {
    objective: String,
    pattern: Option<Regex>,
}

impl Reader {
    pub fn new(rule: &StdoutRule) -> Result<Self, String> {
        let pattern = rule.pattern.as_deref().map(Regex::new).transpose();
        let pattern = pattern.map_err(|error| format!("metrics.stdout.pattern is not valid: {error}"))?;
        Ok(Self { objective: rule.objective.clone(), pattern })
    }

    /// The line's metrics, if the objective is among them.
    pub fn read(&self, line: &str) -> Option<Metrics> {
        let text = terminal::settled_text(line)?;
        let metrics = match &self.pattern {
            Some(pattern) => self.captures(pattern, &text),
            // The first is argparse's echo of the configuration.
            None if text.contains("Namespace(") || !self.is_mentioned(&text) => return None,
            None => pairs::scan(&text, &self.objective),
        };
        metrics.contains_key(&self.objective).then_some(metrics)
    }

    /// A quick test that every report passes.
    pub fn is_mentioned(&self, text: &str) -> bool {
        match &self.pattern {
            Some(pattern) => pattern.is_match(text),
            // In nested dicts the name's parts are apart, and JSON may escape the slash between them.
            None => self.objective.split('/').all(|part| text.contains(part)),
        }
    }

    fn captures(&self, pattern: &Regex, text: &str) -> Metrics {
        let names: Vec<_> = pattern.capture_names().flatten().collect();
        let mut metrics = Metrics::new();
        for found in pattern.captures_iter(text) {
            let mut add = |name: &str, value: Option<regex::Match>| {
                if let Some(value) = value.and_then(|value| number::whole(value.as_str())) {
                    metrics.insert(name.to_owned(), value);
                }
            };
            match (&names[..], found.get(1)) {
                ([], value) if found.len() == 2 => add(&self.objective, value),
                ([], Some(name)) => add(name.as_str().trim(), found.get(2)),
                _ => names.iter().for_each(|name| add(name, found.name(name))),
            }
        }
        metrics
    }
}

#[cfg(test)]
mod tests;

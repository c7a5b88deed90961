//! "Did you mean": the name or the place that was probably meant.

use std::collections::VecDeque;

use serde_json::Value;

use super::problem::child;

/// What Ray Tune and Katib call our fields.
const FOREIGN_NAMES: [(&str, &str); 9] = [
    ("num_samples", "spec.search.samples"),
    ("maxTrialCount", "spec.search.samples"),
    ("max_concurrent_trials", "spec.parallelism"),
    ("parallelTrialCount", "spec.parallelism"),
    ("num_to_keep", "spec.checkpoints.keepBest"),
    ("max_failures", "spec.failures.retries"),
    ("perturbation_interval", "spec.scheduler.pbt.interval"),
    ("objectiveMetricName", "spec.objective.metric"),
    ("trialTemplate", "spec.workers.template"),
];

/// What other tools call the parts of a range, and how to write each.
const FOREIGN_FORMS: [(&[&str], &str); 8] = [
    (&["low", "lower", "minvalue"], "min"),
    (&["high", "upper", "maxvalue"], "max"),
    (&["q"], "step"),
    (&["uniform", "quniform", "range", "feasiblespace", "distribution"], "float: {min: 0, max: 1}"),
    (&["loguniform", "qloguniform"], "float: {min: 1e-5, max: 0.1, log: true}"),
    (&["randint", "qrandint", "lograndint"], "int: {min: 1, max: 8}"),
    (&["values", "categorical", "list"], "choice: [a, b]"),
    (&["gridsearch"], "grid: [a, b]"),
];

/// How to write what another tool calls so, if that is among the `known` fields.
pub fn form_of(written: &str, known: &[&str]) -> Option<&'static str> {
    let (_, form) = FOREIGN_FORMS.iter().find(|(foreign, _)| foreign.contains(&&*simplify(written)))?;
    known.contains(&form.split(':').next()?).then_some(form)
}

/// The nearest of the names, unless none is near.
pub fn closest<'a>(written: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let written = simplify(written);
    let rate = |name: &'a str| {
        let simple = simplify(name);
        let distance = strsim::damerau_levenshtein(&written, &simple);
        let is_typo = distance <= (written.len().max(simple.len()) / 3).clamp(1, 3) && distance < simple.len();
        let is_cut =
            written.len().min(simple.len()) >= 3 && (simple.starts_with(&written) || written.starts_with(&simple));
        (is_typo || is_cut).then_some((distance, name))
    };
    names.into_iter().filter_map(rate).min().map(|(_, name)| name)
}

/// `; did you mean NAME?`, or nothing.
pub fn suggest(name: Option<&str>) -> String {
    name.map(|name| format!("; did you mean {name}?")).unwrap_or_default()
}

/// The path of the field of this name that is nearest below `schema`, for one that is indented wrongly.
pub fn place_of(written: &str, schema: &Value, path: &str) -> Option<String> {
    let written = simplify(written);
    if let Some((_, ours)) = FOREIGN_NAMES.iter().find(|(foreign, _)| simplify(foreign) == written) {
        return Some((*ours).to_owned());
    }
    let mut pending = VecDeque::from([(schema, path.to_owned())]);
    while let Some((schema, path)) = pending.pop_front() {
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            if simplify(name) == written {
                return Some(child(&path, name));
            }
            pending.push_back((field, child(&path, name)));
        }
        pending.extend(schema.get("items").map(|items| (items, format!("{path}[]"))));
    }
    None
}

/// Makes `keep_best`, `keep-best` and `KeepBest` one name.
fn simplify(name: &str) -> String {
    name.chars().filter(|character| character.is_alphanumeric()).take(100).flat_map(char::to_lowercase).collect()
}

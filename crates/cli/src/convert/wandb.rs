//! A Weights & Biases sweep file.

use anyhow::{Context, bail};
use serde_json::{Value, json};

use super::source::{NO_LIMIT, Range, SAMPLES, Source, child, field, grid_size, plain_number, tidy};

const DEFAULT_COMMAND: [&str; 4] = ["${env}", "${interpreter}", "${program}", "${args}"];

/// `stem` names it, unless the sweep has a name.
pub fn convert(source: &mut Source, stem: &str) -> anyhow::Result<Value> {
    let method = source.text("/method").unwrap_or_default();
    let mut parameters = Vec::new();
    collect(source, "/parameters", "", method == "grid", &mut parameters)?;
    let objective = objective(source)?;
    let algorithm = match &*method {
        "grid" | "random" => None,
        "bayes" => Some("Bayesian"),
        _ => bail!("method must be grid, random or bayes"),
    };
    let samples = match source.number("/run_cap")? {
        cap if method == "grid" => {
            let size = grid_size(&parameters);
            if cap.is_some_and(|cap| cap < size) {
                source.note("/run_cap", format_args!("all {size} points of the grid are tried"));
            }
            Value::Null
        }
        Some(cap) => plain_number(cap),
        None => {
            source.note(
                "/run_cap",
                format_args!("is not set, and a search needs an end, so search.samples is {SAMPLES}"),
            );
            SAMPLES.into()
        }
    };
    let command = command(source, &mut parameters)?;
    if let Some(metric) = objective["metric"].as_str() {
        source
            .note("", format_args!("wandb.log is not read, so the program must print {metric}=VALUE, or use the SDK"));
    }
    source.note("", "the program gets its parameters as arguments and in CULTIVAR_PARAMS, and not in wandb.config");
    source.note("", "ship the program with `kubectl cultivar run --code .`, and add spec.storage to keep its results");
    let description = source.text("/description").map(|text| json!({"kubernetes.io/description": text}));
    Ok(json!({
        "metadata": {"name": object_name(&source.text("/name").unwrap_or_else(|| stem.to_owned())), "annotations": description},
        "spec": {
            "metrics": objective.is_object().then(|| json!({"stdout": {}})),
            "objective": objective,
            "parameters": parameters,
            "search": {"algorithm": algorithm, "samples": samples},
            "scheduler": scheduler(source)?,
            "workers": {"template": {"spec": {"containers": [{"name": "trainer", "command": command}]}}},
        },
    }))
}

fn object_name(text: &str) -> String {
    let words: Vec<_> = text.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "sweep".to_owned() } else { words.join("-").to_lowercase() }
}

fn objective(source: &mut Source) -> anyhow::Result<Value> {
    let Some(metric) = source.text("/metric/name") else { return Ok(Value::Null) };
    let mode = match source.text("/metric/goal").as_deref() {
        None | Some("minimize") => "Minimize",
        Some("maximize") => "Maximize",
        Some(other) => bail!("metric.goal must be minimize or maximize, not {other}"),
    };
    // A sweep ranks by a run's summary, which is the last value logged.
    Ok(json!({"metric": metric, "mode": mode, "goal": source.number("/metric/target")?, "score": "Last"}))
}

fn scheduler(source: &mut Source) -> anyhow::Result<Value> {
    if source.peek("/early_terminate/type") != "hyperband" {
        return Ok(Value::Null);
    }
    source.take("/early_terminate/type");
    let factor = source.number("/early_terminate/eta")?.unwrap_or(3.0);
    let grace = match source.number("/early_terminate/min_iter")? {
        Some(first) => first,
        None => {
            source.needed_number("/early_terminate/max_iter")?
                / factor.powf(source.needed_number("/early_terminate/s")?)
        }
    };
    if factor.fract() != 0.0 {
        source.note("/early_terminate/eta", "is rounded up, since reductionFactor is a whole number");
    }
    let (grace, factor) = (plain_number(grace.floor().max(1.0)), plain_number(factor.ceil()));
    Ok(json!({"asha": {"gracePeriod": grace, "reductionFactor": factor, "maxIterations": NO_LIMIT}}))
}

fn collect(source: &mut Source, at: &str, prefix: &str, is_grid: bool, all: &mut Vec<Value>) -> anyhow::Result<()> {
    let keys: Vec<_> = source.peek(at).as_object().into_iter().flatten().map(|(key, _)| key.clone()).collect();
    for key in keys {
        let (at, name) = (child(at, &key), format!("{prefix}{key}"));
        if source.peek(&format!("{at}/parameters")).is_object() {
            collect(source, &format!("{at}/parameters"), &format!("{name}."), is_grid, all)?;
        } else {
            all.push(parameter(source, &at, is_grid)?);
            all.last_mut().expect("it was just added")["name"] = name.into();
        }
    }
    Ok(())
}

fn parameter(source: &mut Source, at: &str, is_grid: bool) -> anyhow::Result<Value> {
    let key = |name: &str| format!("{at}/{name}");
    let distribution = source.text(&key("distribution"));
    let is_constant = source.peek(at).get("value").is_some();
    if is_constant || source.peek(&key("values")).is_array() {
        let values = if is_constant { json!([source.take(&key("value"))]) } else { source.take(&key("values")) };
        let values = values.as_array().expect("both are lists");
        if values.iter().any(|value| ["yes", "no", "on", "off"].iter().any(|word| value == word)) {
            source.note(at, "yes, no, on and off are taken as text; for booleans, write true and false");
        }
        let mut parameter = source.listed(at, values, is_grid);
        if is_constant && !values[0].is_null() {
            parameter = json!({"value": values[0], "type": parameter["type"]});
        }
        return Ok(parameter);
    }
    let are_whole = ["min", "max"].iter().all(|bound| source.peek(&key(bound)).is_i64());
    let distribution = distribution.unwrap_or_else(|| if are_whole { "int_uniform" } else { "uniform" }.to_owned());
    let (step, shape) = match distribution.strip_prefix("q_") {
        Some(shape) => (Some(source.number(&key("q"))?.unwrap_or(1.0)), shape),
        None => (None, &*distribution),
    };
    if shape.ends_with("normal") {
        let (mean, std) = (source.number(&key("mu"))?.unwrap_or(0.0), source.number(&key("sigma"))?.unwrap_or(1.0));
        if shape == "normal" {
            return Ok(json!({"normal": {"mean": mean, "std": std, "step": step}}));
        }
        source.note(at, "log_normal is drawn evenly on a log scale, within two standard deviations");
        return range(((mean - 2.0 * std).exp(), (mean + 2.0 * std).exp()), step, true).parameter(at, is_grid);
    }
    let (min, max) = (source.needed_number(&key("min"))?, source.needed_number(&key("max"))?);
    let range = match shape {
        "int_uniform" => Range { is_whole: true, min, max, step: None, log: false },
        "uniform" => range((min, max), step, false),
        "log_uniform_values" | "inv_log_uniform_values" => range((min, max), step, true),
        "log_uniform" => range((min.exp(), max.exp()), step, true),
        "inv_log_uniform" => range(((-max).exp(), (-min).exp()), step, true),
        _ => bail!("{}: Cultivar has nothing like the distribution {distribution}", field(at)),
    };
    range.parameter(at, is_grid)
}

/// W&B rounds to multiples of its step, and Cultivar counts steps from `min`.
fn range((min, max): (f64, f64), step: Option<f64>, log: bool) -> Range {
    let round = |bound: f64| {
        tidy(step.map_or(bound, |step| (bound / step).round().max(if log { 1.0 } else { f64::MIN }) * step))
    };
    Range { is_whole: step.is_some_and(|step| step.fract() == 0.0), min: round(min), max: round(max), step, log }
}

fn command(source: &mut Source, parameters: &mut Vec<Value>) -> anyhow::Result<Vec<String>> {
    let program = source.text("/program");
    let written =
        source.take("/command").as_array().cloned().unwrap_or_else(|| DEFAULT_COMMAND.map(Value::from).into());
    let mut command = Vec::new();
    for word in written.iter().map(crate::output::words::exact) {
        match word.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')) {
            Some("env") => {}
            Some("interpreter") => command.push("python".to_owned()),
            Some("program") => command.push(program.clone().unwrap_or_else(|| {
                source.note("/program", "is missing, so train.py stands for it");
                "train.py".to_owned()
            })),
            Some("args_json") => command.push("$(CULTIVAR_PARAMS)".to_owned()),
            Some(name) if name.starts_with("args") => command.extend(arguments(source, name, parameters)?),
            Some(name) if name.starts_with("envvar:") => {
                let variable = &name["envvar:".len()..];
                source.note("/command", format_args!("set {variable} in the container's env"));
                command.push(format!("$({variable})"));
            }
            _ => command.push(word),
        }
    }
    Ok(command)
}

fn arguments(source: &mut Source, kind: &str, parameters: &mut Vec<Value>) -> anyhow::Result<Vec<String>> {
    let prefixes = [
        ("args", "--"),
        ("args_no_boolean_flags", "--"),
        ("args_no_equals", "--"),
        ("args_no_hyphens", ""),
        ("args_append_hydra", "+"),
        ("args_override_hydra", "++"),
    ];
    let found = prefixes.iter().find(|(name, _)| *name == kind);
    let (_, prefix) =
        found.with_context(|| format!("command: ${{{kind}}} has no equivalent; use ${{args}} or ${{args_json}}"))?;
    let (mut arguments, mut flags) = (Vec::new(), Vec::new());
    for parameter in parameters.iter() {
        let name = parameter["name"].as_str().unwrap_or_default();
        let lists = ["choice", "grid"].iter().filter_map(|key| parameter[key].as_array()).flatten();
        let values: Vec<_> = lists.chain(parameter.get("value")).collect();
        let are_booleans = !values.is_empty() && values.iter().all(|value| value.is_boolean());
        if kind == "args_no_boolean_flags" && are_booleans {
            // An argument that names an inactive parameter is left out.
            flags.push(json!({"name": format!("{name}_flag"), "value": format!("--{name}"), "when": format!("{name} == true")}));
            arguments.push(format!("${{params.{name}_flag}}"));
            continue;
        }
        if values.iter().any(|value| value.is_boolean() || value.is_null()) {
            source
                .note("/command", format_args!("{name} is passed as true, false or null, not as True, False or None"));
        }
        let value = format!("${{params.{name}}}");
        arguments.extend(if kind == "args_no_equals" {
            vec![format!("--{name}"), value]
        } else {
            vec![format!("{prefix}{name}={value}")]
        });
    }
    parameters.extend(flags);
    Ok(arguments)
}

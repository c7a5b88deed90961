//! Katib's `kubeflow.org/v1beta1` Experiment.

mod template;

use anyhow::{Context, bail};
use serde_json::{Value, json};

use super::source::{NO_LIMIT, Range, SAMPLES, Source, field, grid_size, plain_number};

const ALGORITHM: &str = "/spec/algorithm/algorithmName";
const BY_THE_SERVER: [&str; 7] =
    ["creationTimestamp", "finalizers", "generation", "managedFields", "resourceVersion", "selfLink", "uid"];

pub fn convert(source: &mut Source) -> anyhow::Result<Value> {
    let of_the_server = BY_THE_SERVER.map(|name| format!("/metadata/{name}"));
    let last_applied = "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration";
    for at in
        ["/apiVersion", "/kind", "/status", last_applied].into_iter().chain(of_the_server.each_ref().map(|it| &**it))
    {
        source.take(at);
    }
    let metadata = source.take("/metadata");
    let algorithm = source.text(ALGORITHM).unwrap_or_else(|| "random".to_owned());
    if ["enas", "darts"].contains(&&*algorithm) {
        bail!("{}: {algorithm} searches architectures, and Cultivar has nothing like it", field(ALGORITHM));
    }
    let parameters =
        (0..source.length("/spec/parameters")).map(|position| parameter(source, position, algorithm == "grid"));
    let parameters = parameters.collect::<anyhow::Result<Vec<_>>>()?;
    // Katib fails on reaching the count, and Cultivar on passing it.
    let failed = source.number("/spec/maxFailedTrialCount")?.map(|count| plain_number((count - 1.0).max(0.0)));
    let mut spec = json!({
        "objective": objective(source)?,
        "search": {"samples": samples(source, &parameters, &algorithm)?},
        "parameters": parameters,
        "parallelism": plain_number(source.number("/spec/parallelTrialCount")?.unwrap_or(3.0)),
        "failures": {"maxFailedTrials": failed},
        "metrics": metrics(source),
    });
    search(source, &algorithm, &mut spec)?;
    early_stopping(source, &mut spec)?;
    template::convert(source, metadata["namespace"].as_str(), &mut spec)?;
    if source.text("/spec/resumePolicy").is_some_and(|policy| policy != "Never") {
        source.note("/spec/resumePolicy", "is not needed, since search.samples can be raised at any time");
    }
    source.note("", "add spec.storage to keep logs, results and checkpoints");
    Ok(json!({"metadata": metadata, "spec": spec}))
}

fn objective(source: &mut Source) -> anyhow::Result<Value> {
    let metric =
        source.text("/spec/objective/objectiveMetricName").context("spec.objective.objectiveMetricName is missing")?;
    let (mode, best) = match source.text("/spec/objective/type").as_deref() {
        Some("maximize") => ("Maximize", "max"),
        Some("minimize") => ("Minimize", "min"),
        _ => bail!("spec.objective.type must be maximize or minimize"),
    };
    // Every metric of a report is kept.
    source.take("/spec/objective/additionalMetricNames");
    let mut objective = json!({"metric": metric, "mode": mode, "goal": source.number("/spec/objective/goal")?});
    for position in 0..source.length("/spec/objective/metricStrategies") {
        let at = format!("/spec/objective/metricStrategies/{position}");
        let strategy = source.take(&at);
        match (strategy["name"] == *metric, strategy["value"].as_str().unwrap_or_default()) {
            (true, "latest") => objective["score"] = "Last".into(),
            (true, value) if value == best => {}
            (true, value) => {
                source.note(&at, format_args!("a trial is ranked by its best {metric}, not by its {value}"));
            }
            (false, value) => {
                source.note(
                    &at,
                    format_args!("{} is shown as it was last reported, not as its {value}", strategy["name"]),
                );
            }
        }
    }
    Ok(objective)
}

fn parameter(source: &mut Source, position: usize, is_grid: bool) -> anyhow::Result<Value> {
    let at = format!("/spec/parameters/{position}");
    let space = |name: &str| format!("{at}/feasibleSpace/{name}");
    let name = source.take(&format!("{at}/name"));
    let mut parameter = match source.text(&format!("{at}/parameterType")).as_deref() {
        Some(kind @ ("double" | "int")) => {
            let distribution = source.text(&space("distribution")).unwrap_or_default();
            if distribution.to_lowercase().contains("normal") {
                source.note(&space("distribution"), format_args!("{distribution} is drawn evenly over the same range"));
            }
            let (min, max) = (source.needed_number(&space("min"))?, source.needed_number(&space("max"))?);
            let (step, log) = (source.number(&space("step"))?, distribution.starts_with("log"));
            Range { is_whole: kind == "int", min, max, step, log }.parameter(&at, is_grid)?
        }
        Some(kind @ ("discrete" | "categorical")) => {
            // A program is given the text, so a category becomes a number only if that reads the same.
            let typed = |value: &Value| {
                let number = value.as_str().and_then(|text| text.parse::<serde_json::Number>().ok());
                number
                    .filter(|number| kind == "discrete" || *value == number.to_string())
                    .map_or_else(|| value.clone(), Value::from)
            };
            source.take(&space("distribution"));
            let values: Vec<_> = source.take(&space("list")).as_array().into_iter().flatten().map(typed).collect();
            source.listed(&at, &values, is_grid)
        }
        _ => bail!("{}.parameterType must be double, int, discrete or categorical", field(&at)),
    };
    parameter["name"] = name;
    Ok(parameter)
}

fn samples(source: &mut Source, parameters: &[Value], algorithm: &str) -> anyhow::Result<Value> {
    const AT: &str = "/spec/maxTrialCount";
    let (count, size) = (source.number(AT)?, grid_size(parameters));
    if algorithm == "grid" {
        if count.is_some_and(|count| count < size) {
            source.note(AT, format_args!("all {size} points of the grid are tried"));
        }
        return Ok(Value::Null);
    }
    if count.is_none() {
        source.note(AT, format_args!("is not set, and a search needs an end, so search.samples is {SAMPLES}"));
    }
    Ok(count.map_or(SAMPLES.into(), plain_number))
}

/// Gives the value's place, once the name is taken.
fn setting(source: &mut Source, of: &str, name: &str) -> String {
    let list = format!("/spec/{of}/algorithmSettings");
    let found = (0..source.length(&list)).find(|position| source.peek(&format!("{list}/{position}/name")) == name);
    let at = format!("{list}/{}", found.unwrap_or(usize::MAX));
    source.take(&format!("{at}/name"));
    format!("{at}/value")
}

fn number(source: &mut Source, of: &str, name: &str) -> anyhow::Result<Option<Value>> {
    let at = setting(source, of, name);
    Ok(source.number(&at)?.map(plain_number))
}

fn name_other_settings(source: &mut Source, of: &str) {
    let at = format!("/spec/{of}/algorithmSettings");
    for other in source.take(&at).as_array().into_iter().flatten().filter(|other| !other["name"].is_null()) {
        source.note(&at, format_args!("{} = {} has no equivalent, and is left out", other["name"], other["value"]));
    }
}

fn search(source: &mut Source, algorithm: &str, spec: &mut Value) -> anyhow::Result<()> {
    const OF: &str = "algorithm";
    spec["search"]["seed"] = json!(number(source, OF, "random_state")?);
    match algorithm {
        "random" | "grid" => {}
        "sobol" => spec["search"]["algorithm"] = "Sobol".into(),
        "tpe" | "multivariate-tpe" => spec["search"]["algorithm"] = "TPE".into(),
        "bayesianoptimization" => spec["search"]["algorithm"] = "Bayesian".into(),
        "hyperband" => {
            let factor = number(source, OF, "eta")?.unwrap_or(3.into());
            spec["scheduler"] = json!({"asha": {"reductionFactor": factor, "maxIterations": NO_LIMIT}});
            let (at, most) = (setting(source, OF, "resource_name"), number(source, OF, "r_l")?);
            let resource = source.take(&at);
            let budget = spec["parameters"].as_array_mut().into_iter().flatten().find(|it| it["name"] == resource);
            if let Some((budget, most)) = budget.zip(most) {
                *budget = json!({"name": resource, "value": most});
            }
            let how = "becomes ASHA: every trial is given the whole budget, and the worse are stopped as they report";
            source.note(ALGORITHM, format_args!("hyperband {how}. Set metrics.step if an epoch has several reports"));
        }
        "pbt" => {
            let (quantile, resample) =
                (number(source, OF, "truncation_threshold")?, number(source, OF, "resample_probability")?);
            spec["scheduler"] = json!({"pbt": {"quantile": quantile, "resampleProbability": resample}});
            if let Some(population) = number(source, OF, "n_population")? {
                source.note("/spec/maxTrialCount", "gives way to n_population, since a member stays one trial");
                spec["search"]["samples"] = population;
            }
            source.note(ALGORITHM, "pbt needs spec.storage, and the program's checkpoint in checkpoints.files");
        }
        other => {
            spec["search"]["algorithm"] = "TPE".into();
            source.note(ALGORITHM, format_args!("{other} has no equivalent, so TPE takes its place"));
        }
    }
    name_other_settings(source, OF);
    Ok(())
}

fn early_stopping(source: &mut Source, spec: &mut Value) -> anyhow::Result<()> {
    const OF: &str = "earlyStopping";
    if source.peek("/spec/earlyStopping/algorithmName") == "medianstop" && spec["scheduler"].is_null() {
        source.take("/spec/earlyStopping/algorithmName");
        let samples = number(source, OF, "min_trials_required")?.unwrap_or(3.into());
        let grace = number(source, OF, "start_step")?.unwrap_or(4.into());
        spec["scheduler"] = json!({"median": {"minSamples": samples, "gracePeriod": grace}});
    }
    name_other_settings(source, OF);
    Ok(())
}

fn metrics(source: &mut Source) -> Value {
    const KIND: &str = "/spec/metricsCollectorSpec/collector/kind";
    match source.text(KIND).as_deref() {
        None | Some("StdOut") => {}
        Some("Push") => {
            source.note(KIND, "the program must report through Cultivar's SDK in place of Katib's");
            return Value::Null;
        }
        Some(other) => {
            source.note(KIND, format_args!("there is no {other} collector, so the program must print its metrics"));
        }
    }
    json!({"stdout": {"pattern": source.take("/spec/metricsCollectorSpec/source/filter/metricsFormat/0")}})
}

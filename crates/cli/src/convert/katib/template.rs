//! A Katib trial's Job, or a training operator's, as worker pods.

use anyhow::{Context, bail};
use serde_json::{Value, json};

use crate::convert::source::{Source, child, field, plain_number};

const TEMPLATE: &str = "/spec/trialTemplate";
const JOB: &str = "/spec/trialTemplate/trialSpec";

pub fn convert(source: &mut Source, namespace: Option<&str>, spec: &mut Value) -> anyhow::Result<()> {
    let no_job = "spec.trialTemplate has no trialSpec; if that is in a ConfigMap, paste it in";
    let kind = source.text(&format!("{JOB}/kind")).context(no_job)?;
    source.take(&format!("{JOB}/apiVersion"));
    let (mut template, replicas) = if kind == "Job" { (job(source, spec)?, 1.0) } else { replica_sets(source, &kind)? };

    let primary = source.take(&format!("{TEMPLATE}/primaryContainerName"));
    let pod = template["spec"].as_object_mut().context("the trial's pod template has no spec")?;
    // A trial that fails is retried whatever this says.
    pod.remove("restartPolicy");
    let containers = pod.get_mut("containers").and_then(Value::as_array_mut).filter(|all| !all.is_empty());
    let containers = containers.context("the trial's pod template has no containers")?;
    containers.sort_by_key(|container| container["name"] != primary);
    let words = ["command", "args"].iter().filter_map(|key| containers[0][key].as_array()).flatten();
    let words: Vec<_> = words.filter_map(Value::as_str).flat_map(str::split_whitespace).collect();
    let is_relative =
        |word: &&&str| !word.starts_with(['/', '-']) && [".py", ".sh"].iter().any(|end| word.ends_with(end));
    if let Some(script) = words.iter().find(is_relative).filter(|_| containers[0]["workingDir"].is_null()) {
        source.note(JOB, format_args!("a trial starts in its output folder, so set workingDir to where {script} is"));
    }
    let launcher = words.iter().any(|word| ["torchrun", "torch.distributed.run"].contains(word)).then_some("External");

    for position in 0..source.length(&format!("{TEMPLATE}/trialParameters")) {
        let at = format!("{TEMPLATE}/trialParameters/{position}");
        let entry = source.take(&at);
        let [name, reference] = ["name", "reference"].map(|key| entry[key].as_str().unwrap_or_default());
        let instead = match (reference, namespace) {
            ("${trialSpec.Name}", _) => "$(CULTIVAR_TRIAL)".to_owned(),
            ("${trialSpec.Namespace}", Some(namespace)) => namespace.to_owned(),
            (other, _) if other.starts_with("${") => {
                source.note(
                    &at,
                    format_args!("{other} has no equivalent, so ${{trialParameters.{name}}} is not filled in"),
                );
                continue;
            }
            (parameter, _) => format!("${{params.{parameter}}}"),
        };
        replace(&mut template, &format!("${{trialParameters.{name}}}"), &instead);
    }
    if source.take(&format!("{TEMPLATE}/retain")) == true {
        source.note(&format!("{TEMPLATE}/retain"), "pods serve many trials; with spec.storage, their logs are kept");
    }
    let replicas = (replicas > 1.0).then(|| plain_number(replicas));
    spec["workers"] = json!({"template": template, "replicas": replicas, "launcher": launcher});
    Ok(())
}

fn job(source: &mut Source, spec: &mut Value) -> anyhow::Result<Value> {
    spec["failures"]["retries"] = source.take(&format!("{JOB}/spec/backoffLimit"));
    if let Some(seconds) = source.number(&format!("{JOB}/spec/activeDeadlineSeconds"))? {
        spec["stop"] = json!({"trialDeadline": format!("{seconds}s")});
    }
    Ok(source.take(&format!("{JOB}/spec/template")))
}

/// The workers' template, and how many pods there are in all.
fn replica_sets(source: &mut Source, kind: &str) -> anyhow::Result<(Value, f64)> {
    let keys =
        |at: &str| source.peek(at).as_object().into_iter().flatten().map(|(key, _)| child(at, key)).collect::<Vec<_>>();
    let sets = keys(&format!("{JOB}/spec")).into_iter().find(|at| at.ends_with("ReplicaSpecs"));
    let mut roles = sets.filter(|_| kind != "MPIJob").map(|at| keys(&at)).unwrap_or_default();
    roles.sort_by_key(|role| !role.ends_with("/Worker"));
    let Some(first) = roles.first() else {
        bail!("{}: a {kind} can't be converted, because a trial is a group of like pods; use a Job", field(JOB));
    };
    let (template, mut replicas) = (source.peek(&format!("{first}/template")).clone(), 0.0);
    for role in &roles {
        replicas += source.number(&format!("{role}/replicas"))?.unwrap_or(1.0);
        source.take(&format!("{role}/restartPolicy"));
        if source.take(&format!("{role}/template")) != template {
            source.note(role, format_args!("its pods are made like those of {}", field(first)));
        }
    }
    if kind != "PyTorchJob" {
        let given = "RANK, WORLD_SIZE, MASTER_ADDR and CULTIVAR_HOSTS";
        source.note(JOB, format_args!("pods find each other by {given}, and get none of a {kind}'s own variables"));
    }
    Ok((template, replicas))
}

fn replace(value: &mut Value, old: &str, new: &str) {
    match value {
        Value::String(text) => *text = text.replace(old, new),
        Value::Array(items) => items.iter_mut().for_each(|item| replace(item, old, new)),
        Value::Object(fields) => fields.values_mut().for_each(|field| replace(field, old, new)),
        _ => {}
    }
}

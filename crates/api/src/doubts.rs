//! What is accepted in a spec, and will probably not work as its author hopes. `kubectl cultivar validate` prints these,
//! and the operator puts them in status and Events.

use std::sync::LazyLock;

use cultivar_protocol::{
    substitution::OPENING,
    variables::{PARAM_PREFIX, referenced},
};
use cultivar_tuning::{
    assessor::Assessor,
    scheduler::{Due, Pruner, Scheduler},
};
use regex::Regex;
use serde_json::Value;

use crate::{ExperimentSpec, Launcher, Parameter, Reuse, SpecError, is_gpu};

const CONTAINERS: &str = "workers.template.spec.containers";
/// What other tools put before a parameter's name.
const FOREIGN_PREFIXES: [&str; 6] =
    ["param.", "params.", "parameter.", "parameters.", "trialParameters.", "trialSpec."];

impl ExperimentSpec {
    /// For a spec that [is valid](Self::validate).
    pub fn doubts(&self) -> Vec<SpecError> {
        let containers = self.workers.template["spec"]["containers"].as_array().into_iter().flatten();
        let mut doubts: Vec<_> = self.parameters.iter().filter_map(Parameter::doubt).collect();
        doubts.extend(self.doubt_scheduler().into_iter().chain(self.doubt_promotion()).chain(self.doubt_budgets()));
        doubts.extend(self.doubt_constraints());
        for (position, container) in containers.enumerate() {
            let mut found = self.doubt_container(container);
            if position == 0 {
                found.extend(self.doubt_ranks(container));
                found.extend(texts(container).filter_map(|(field, text)| Some((field, self.doubt_text(text)?))));
            }
            let place = |(field, problem)| SpecError::new(format!("{CONTAINERS}[{position}].{field}"), problem);
            doubts.extend(found.into_iter().map(place));
        }
        doubts
    }

    fn doubt_container(&self, container: &Value) -> Vec<(String, String)> {
        let mut doubts = Vec::new();
        if container["image"].is_null() {
            doubts.push(("image".into(), "is missing, so the API server will refuse the pods".into()));
        }
        if let Some(program) = container["command"][0].as_str().filter(|it| it.trim().contains(char::is_whitespace)) {
            let words = program.split_whitespace().collect::<Vec<_>>().join(", ");
            let problem = format!("is taken whole as the program's name, as there is no shell; write [{words}]");
            doubts.push(("command[0]".into(), problem));
        }
        let varies = |name: &&str| {
            let text = container[name].to_string();
            let is_per_trial = |name: &str| name.starts_with(PARAM_PREFIX) || name.starts_with("CULTIVAR_");
            text.contains(OPENING) || referenced(&text).any(is_per_trial)
        };
        if let Some(name) = ["command", "args", "env"].into_iter().find(varies)
            && self.workers.reuse == Reuse::Process
        {
            let problem = "has a parameter or a trial's variable in it, so only trials with the same value can reuse a \
                           process";
            doubts.push((name.into(), problem.into()));
        }
        doubts
    }

    fn doubt_ranks(&self, container: &Value) -> Option<(String, String)> {
        let workers = &self.workers;
        if workers.replicas == 1 && workers.processes_per_pod == 1 {
            return None;
        }
        let line = texts(container).filter(|(field, _)| !field.starts_with("env")).map(|(_, text)| text);
        let line = line.collect::<Vec<_>>().join(" ");
        let accelerates = line.contains("accelerate launch") || line.contains("accelerate.commands.launch");
        let problem = if let Some(name) = workers.own_rank_variables().first() {
            return Some((format!("env[{name}]"), "gives all of a trial's ranks the same number".into()));
        } else if workers.launcher == Launcher::Agent && (accelerates || line.contains("torchrun ")) {
            "is a launcher, but is itself started once for each rank; set workers.launcher to External"
        } else if accelerates && workers.replicas > 1 && !joins_machines(&line) {
            "has an accelerate launch whose pods will wait for each other for ever, or train alone. It needs no --cpu, and \
             --multi_gpu --num_machines=$(PET_NNODES) --machine_rank=$(GROUP_RANK) --num_processes=$(WORLD_SIZE) \
             --main_process_ip=$(MASTER_ADDR) --main_process_port=$(MASTER_PORT)"
        } else {
            return None;
        };
        Some(("command".into(), problem.into()))
    }

    /// A placeholder of another tool's, which would reach the program as it is written.
    fn doubt_text(&self, text: &str) -> Option<String> {
        static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\{\{\s*\.?([\w.-]+)\s*\}\}|\$\{([\w.-]+)\}|\$\(([\w.-]+)\)").expect("it is valid")
        });
        let is_declared = |name: &str| self.parameters.iter().any(|parameter| parameter.name == name);
        if let Some(name) = referenced(text).filter_map(|it| it.strip_prefix(PARAM_PREFIX)).find(|it| !is_declared(it))
        {
            return Some(format!("$({PARAM_PREFIX}{name}) names no parameter, so this is always left out"));
        }
        PLACEHOLDER.captures_iter(text).find_map(|found| {
            let (written, [name]) = found.extract();
            let foreign = FOREIGN_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix));
            let is_meant = foreign.is_some() || (is_declared(name) && !self.is_shell_variable(name, written, text));
            let instead = match foreign.unwrap_or(name) {
                _ if name == "trialSpec.Name" => "$(CULTIVAR_TRIAL)".to_owned(),
                name if is_declared(name) => format!("${{params.{name}}}"),
                _ => "${params.<name>}".to_owned(),
            };
            (is_meant && !written.starts_with(OPENING))
                .then(|| format!("{written} is not filled in, so the program gets it as it stands; write {instead}"))
        })
    }

    fn is_shell_variable(&self, name: &str, written: &str, script: &str) -> bool {
        let mut variables = self.workers.template["spec"]["containers"][0]["env"].as_array().into_iter().flatten();
        let assigns = |word: &str| word.split_once('=').is_some_and(|(left, right)| left == name && right != written);
        variables.any(|variable| variable["name"] == name) || script.split([' ', '\n', ';']).any(assigns)
    }

    fn doubt_promotion(&self) -> Option<SpecError> {
        let only_prints = self.metrics.stdout.is_some() && self.checkpoints.files.is_empty();
        let needed = self.storage.is_none().then_some("spec.storage").or(only_prints.then_some("checkpoints.files"))?;
        let problem = format!("needs {needed} to pause trials, so they are stopped at their rungs instead");
        self.promotes().then(|| SpecError::new("scheduler.asha.promote", problem))
    }

    fn doubt_constraints(&self) -> Option<SpecError> {
        let assessor = Assessor::compile(&self.criteria()).ok()?;
        let (index, name) = assessor.metrics().find(|(_, name)| self.parameters.iter().any(|it| it.name == *name))?;
        let problem = format!("reads the metric {name}; for the parameter, write params.{name}");
        Some(SpecError::new(format!("objective.constraints[{index}]"), problem))
    }

    fn doubt_budgets(&self) -> Vec<SpecError> {
        let mut doubts = Vec::new();
        let containers = self.workers.template["spec"]["containers"].as_array().into_iter().flatten();
        let mut limits = containers.filter_map(|container| container["resources"]["limits"].as_object()).flatten();
        if self.stop.gpu_hours.is_some() && !limits.any(|(name, amount)| is_gpu(name) && *amount != 0 && amount != "0")
        {
            let problem = "will never be spent, as no container has a GPU in resources.limits";
            doubts.push(SpecError::new("stop.gpuHours", problem));
        }
        let together = if self.has_population() { self.search().map_or(1, |search| search.total()) } else { 1 };
        if let Some((budget, limit)) = self.stop.total_iterations.zip(self.iteration_limit())
            && budget / together.max(1) < limit
        {
            let problem =
                format!("is spent by iteration {}, so no trial will reach {limit}", budget.div_ceil(together.max(1)));
            doubts.push(SpecError::new("stop.totalIterations", problem));
        }
        doubts
    }

    fn doubt_scheduler(&self) -> Option<SpecError> {
        let (scheduler, trials) = (self.scheduler()?, self.search().ok()?.total());
        let first = match &scheduler {
            Scheduler::Replay { .. } => return None,
            _ if trials == 1 => return Some(SpecError::new("scheduler", "has only one trial, and so none to compare")),
            Scheduler::Population(population) => match population.next_decision(0, 0) {
                Due::Iteration(iteration) => iteration,
                Due::After(_) => return None,
            },
            Scheduler::Pruner(Pruner::Asha(asha)) => asha.grace,
            Scheduler::Pruner(Pruner::Median(median)) => median.grace,
        };
        let limit = self.iteration_limit().filter(|limit| *limit <= first)?;
        let problem = format!("will never act: it first decides at iteration {first}, and trials end at {limit}");
        Some(SpecError::new("scheduler", problem))
    }
}

/// Whether `accelerate launch` is told enough to find the other pods. A config file is the same in all of them.
fn joins_machines(line: &str) -> bool {
    let line = line.replace('-', "_");
    let words: Vec<_> = line.split([' ', '=', '\n']).collect();
    let has = |flag: &str| words.iter().any(|word| word.strip_prefix("__") == Some(flag));
    let is_distributed = ["multi_gpu", "use_fsdp", "use_deepspeed", "use_megatron_lm"].into_iter().any(has);
    let is_described = has("config_file") || (is_distributed && has("num_machines"));
    is_described && has("machine_rank") && has("main_process_ip") && !has("cpu")
}

/// Each text that a process is given, with its field.
fn texts(container: &Value) -> impl Iterator<Item = (String, &str)> {
    ["command", "args", "env"].into_iter().flat_map(move |list| {
        container[list].as_array().into_iter().flatten().enumerate().filter_map(move |(position, item)| {
            Some(match item["name"].as_str() {
                Some(name) => (format!("{list}[{name}].value"), item["value"].as_str()?),
                None => (format!("{list}[{position}]"), item.as_str()?),
            })
        })
    })
}

impl Parameter {
    fn doubt(&self) -> Option<SpecError> {
        let (kind, values) = match (&self.choice, &self.grid, &self.value) {
            (Some(values), ..) => ("choice", values.as_slice()),
            (_, Some(values), _) => ("grid", values.as_slice()),
            (.., value) => ("value", value.as_slice()),
        };
        let problem = values.iter().find_map(doubt_value).or_else(|| self.doubt_type(values));
        let problem = problem.or_else(|| nested_range(&self.name, self.value.as_ref()?))?;
        Some(SpecError::new(format!("parameters[{}].{kind}", self.name), problem))
    }

    /// Zero means the same either way. 1 often doesn't: as `max_features` it is one feature, and 1.0 is all.
    fn doubt_type(&self, values: &[Value]) -> Option<String> {
        let numbers = || values.iter().filter_map(Value::as_f64);
        let whole = numbers().find(|number| number.fract() == 0.0 && *number != 0.0)?;
        (self.type_.is_none() && numbers().any(|number| number.fract() != 0.0)).then(|| {
            format!(
                "gives the program the integer {whole}, as Kubernetes stores {whole}.0 so; for a float, add type: Float"
            )
        })
    }
}

fn doubt_value(value: &Value) -> Option<String> {
    let text = value.as_str()?;
    // What a number would change, such as the version 3.10 or the commit 12e345, is in quotes for a reason.
    let is_fraction = |number: f64| number.fract() != 0.0 && (text.contains("e-") || number.to_string() == text);
    if text == "None" {
        Some("has the text \"None\", and the program gets that text; for Python's None, write null".to_owned())
    } else {
        let is_number = text.parse().is_ok_and(|number: f64| number.is_finite() && is_fraction(number));
        is_number
            .then(|| format!("has the text {value}, and the program gets text; for a number, leave out the quotes"))
    }
}

/// Ray Tune finds ranges at any depth of a dict.
fn nested_range(path: &str, value: &Value) -> Option<String> {
    value.as_object()?.iter().find_map(|(key, inner)| match (key.as_str(), inner) {
        ("float" | "int" | "normal", Value::Object(_)) | ("choice" | "grid", Value::Array(_)) => Some(format!(
            "is a constant, so the {key} in it is not searched; give that a parameter of its own, named {path}"
        )),
        _ => nested_range(&format!("{path}.{key}"), inner),
    })
}

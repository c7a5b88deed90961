//! Which trials the table shows, in what order, and with which columns.

use std::{cmp::Ordering, collections::BTreeSet};

use anyhow::bail;
use cultivar_api::{Experiment, Parameter, Trial};
use cultivar_model::{Mode, results::table::flatten};
use serde_json::{Value, json};

use crate::{
    cluster::{index_order, name},
    output::{
        Column, Sheet,
        words::{exact, listed, suggestion},
    },
    provenance::{Setting, Standing, criteria, is_mixed, parameters, state},
};

const OWN: [&str; 6] = ["trial", "phase", "iteration", "score", "attempts", "clones"];
/// In a table that isn't wide, unless the user names them.
const METRICS: usize = 4;
const PARAMETERS: usize = 6;
/// The one column that depends on the other trials.
const PARETO: Key = Key::Own("pareto");

#[derive(clap::Args, Default)]
pub struct Choices {
    /// The metrics to show, with commas
    #[arg(long, visible_alias = "metric", value_name = "NAMES", value_delimiter = ',')]
    metrics: Option<Vec<String>>,
    /// The parameters to show, with commas
    #[arg(long, visible_alias = "params", alias = "param", value_name = "NAMES", value_delimiter = ',')]
    parameters: Option<Vec<String>>,
    /// A metric, a parameter, or trial, phase, iteration, score, attempts or clones. The score and the objective's
    /// metric put the best first, and the others the lowest. Default: score
    #[arg(long, value_name = "COLUMN")]
    sort_by: Option<String>,
    /// Sort the other way. Trials without a value stay last
    #[arg(short, long)]
    reverse: bool,
    /// Show only trials in these phases
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    #[arg(value_parser = ["Pending", "Running", "Paused", "Succeeded", "Stopped", "Failed"])]
    phase: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Key<'a> {
    Own(&'a str),
    Metric(&'a str),
    Parameter(&'a str),
}

impl Key<'_> {
    fn value(self, trial: &Trial, setting: &Setting) -> Value {
        let status = state(trial);
        match self {
            Self::Metric(metric) => {
                json!(setting.metrics.get(metric).or_else(|| flatten(setting.metrics).remove(metric)))
            }
            Self::Parameter(parameter) => json!(setting.parameters.get(parameter)),
            Self::Own("revision") => json!(setting.revision),
            Self::Own("phase") => json!(status.phase),
            Self::Own("iteration") => json!(status.iteration),
            Self::Own("score") => json!(status.best.as_ref().map(|best| best.value)),
            Self::Own("feasible") => json!(criteria::is_feasible(trial)),
            Self::Own("attempts") => json!(status.attempts),
            Self::Own("clones") => json!(status.clones),
            Self::Own("message") => json!(status.message.lines().next()),
            Self::Own(_) => json!(name(trial)),
        }
    }

    /// For the row beneath a trial's own, which repeats nothing of that.
    fn latest_value(self, trial: &Trial, latest: &Setting) -> Value {
        match self {
            Self::Metric(_) | Self::Parameter(_) | Self::Own("revision") => self.value(trial, latest),
            Self::Own("trial") => "  latest".into(),
            Self::Own(_) => "".into(),
        }
    }

    fn column(self) -> Column {
        match self {
            Self::Own(field) => Column::own(field),
            Self::Metric(metric) => Column::metric(metric),
            Self::Parameter(parameter) => Column::parameter(parameter),
        }
    }
}

fn declared(experiment: &Experiment) -> impl Iterator<Item = &str> {
    experiment.spec.parameters.iter().map(|parameter| parameter.name.as_str())
}

/// A constant is one no longer once a person has given a trial another value.
fn varies(parameter: &Parameter, trials: &[&Trial]) -> bool {
    let mut edited = trials.iter().filter(|trial| state(trial).edit.is_some());
    parameter.value.is_none() || edited.any(|trial| parameters(trial).get(&parameter.name) != parameter.value.as_ref())
}

/// The objectives' first.
fn reported(experiment: &Experiment, trials: &[&Trial]) -> Vec<String> {
    let objective = experiment.spec.objective.as_ref().map(|objective| objective.metric.clone());
    let mut names: BTreeSet<_> = trials.iter().flat_map(|trial| flatten(&state(trial).metrics).into_keys()).collect();
    let objectives: Vec<_> =
        objective.into_iter().chain(criteria::other_objectives(experiment).map(str::to_owned)).collect();
    names.retain(|name| !objectives.contains(name));
    objectives.into_iter().chain(names).collect()
}

/// `--metrics ""` asks for none.
fn named(names: &[String]) -> impl Iterator<Item = &str> {
    names.iter().map(|name| name.trim()).filter(|name| !name.is_empty())
}

impl Choices {
    pub fn check_parameters(&self, experiment: &Experiment) -> anyhow::Result<()> {
        let mut wanted = named(self.parameters.as_deref().unwrap_or_default());
        if let Some(unknown) = wanted.find(|wanted| declared(experiment).all(|name| name != *wanted)) {
            let (all, hint) = (listed(declared(experiment)), suggestion(unknown, declared(experiment)));
            bail!("there is no parameter {unknown:?} among {all}{hint}");
        }
        Ok(())
    }

    /// Gives warnings, since a metric may be missing from the latest reports only.
    pub fn check_metrics(&self, experiment: &Experiment, trials: &[&Trial]) -> anyhow::Result<Vec<String>> {
        if trials.iter().all(|trial| state(trial).metrics.is_empty()) {
            return Ok(Vec::new());
        }
        let reported = reported(experiment, trials);
        let metrics = || reported.iter().map(String::as_str);
        let is_unknown = |wanted: &&str| metrics().all(|name| name != *wanted);
        if let Key::Metric(key) = self.sort_key(experiment, &reported)
            && is_unknown(&key)
        {
            let columns = || OWN.into_iter().chain(metrics()).chain(declared(experiment));
            bail!("cannot sort by {key:?}, which is not among {}{}", listed(columns()), suggestion(key, columns()));
        }
        let warning = |metric| format!("no trial's latest report has {metric:?}{}", suggestion(metric, metrics()));
        Ok(named(self.metrics.as_deref().unwrap_or_default()).filter(is_unknown).map(warning).collect())
    }

    /// Where names clash, the CSV header's `metrics/NAME` and `config/NAME` tell them apart.
    fn sort_key<'a>(&'a self, experiment: &Experiment, reported: &[String]) -> Key<'a> {
        let wanted = self.sort_by.as_deref().unwrap_or("score");
        let is_parameter = |wanted: &&str| declared(experiment).any(|name| name == *wanted);
        let own = OWN.into_iter().find(|own| own.eq_ignore_ascii_case(wanted));
        match own.or(wanted.eq_ignore_ascii_case("name").then_some("trial")) {
            Some(own) if own == wanted => Key::Own(own),
            _ if reported.iter().any(|metric| metric == wanted) => Key::Metric(wanted),
            _ if is_parameter(&wanted) => Key::Parameter(wanted),
            Some(own) => Key::Own(own),
            None => match wanted.strip_prefix("config/").filter(is_parameter) {
                Some(parameter) => Key::Parameter(parameter),
                None => Key::Metric(wanted.strip_prefix("metrics/").unwrap_or(wanted)),
            },
        }
    }

    /// Ties keep their order.
    pub fn pick<'a>(&self, experiment: &Experiment, trials: &[&'a Trial]) -> Vec<&'a Trial> {
        let reported = if self.sort_by.is_some() { reported(experiment, trials) } else { Vec::new() };
        let key = self.sort_key(experiment, &reported);
        let objective = experiment.spec.objective.as_ref();
        let objective = objective.filter(|it| [Key::Own("score"), Key::Metric(&it.metric)].contains(&key));
        let mode = objective.map_or(Mode::Minimize, |objective| objective.mode);
        let is_wanted = |trial: &&&Trial| {
            let phase = exact(&json!(state(trial).phase));
            self.phase.is_empty() || self.phase.iter().any(|wanted| wanted.eq_ignore_ascii_case(&phase))
        };
        let value = |trial| key.value(trial, &Standing::of(experiment, trial).scored);
        let mut keyed: Vec<_> = trials.iter().filter(is_wanted).map(|&trial| (value(trial), trial)).collect();
        keyed.sort_by(|(a, _), (b, _)| compare(a, b, mode, self.reverse));
        keyed.into_iter().map(|(_, trial)| trial).collect()
    }

    /// `with_latest` gives a second row to each trial that has gone on with other parameters or code than its score's.
    pub fn sheet(
        &self,
        experiment: &Experiment,
        trials: &[&Trial],
        front: &BTreeSet<&str>,
        is_full: bool,
        with_latest: bool,
    ) -> Sheet {
        let (spec, reported) = (&experiment.spec, reported(experiment, trials));
        let most = |limit| if is_full { usize::MAX } else { limit };
        let mut keys = vec![Key::Own("trial"), Key::Own("phase"), Key::Own("iteration")];
        keys.extend(spec.objective.is_some().then_some(Key::Own("score")));
        keys.extend(criteria::has_constraints(experiment).then_some(Key::Own("feasible")));
        keys.extend(criteria::has_front(experiment).then_some(PARETO));
        keys.extend(is_mixed(experiment).then_some(Key::Own("revision")));
        keys.extend(is_full.then_some(Key::Own("attempts")));
        keys.extend((is_full || spec.has_population()).then_some(Key::Own("clones")));
        match &self.metrics {
            Some(chosen) => keys.extend(named(chosen).map(Key::Metric)),
            None => keys.extend(reported.iter().take(most(METRICS)).map(|metric| Key::Metric(metric))),
        }
        let searched = spec.parameters.iter().filter(|parameter| is_full || varies(parameter, trials));
        match &self.parameters {
            Some(chosen) => keys.extend(named(chosen).map(Key::Parameter)),
            None => keys.extend(searched.take(most(PARAMETERS)).map(|parameter| Key::Parameter(&parameter.name))),
        }
        let sort_key = self.sort_by.as_ref().map(|_| self.sort_key(experiment, &reported));
        keys.extend(sort_key.filter(|key| !keys.contains(key)));
        keys.extend(is_full.then_some(Key::Own("message")));
        let mut rows = Vec::new();
        for trial in trials {
            let Standing { scored, latest } = Standing::of(experiment, trial);
            let cell = |key: &Key| {
                if *key == PARETO { front.contains(name(*trial)).into() } else { key.value(trial, &scored) }
            };
            rows.push(keys.iter().map(cell).collect());
            if let Some(latest) = latest.filter(|_| with_latest) {
                rows.push(keys.iter().map(|key| key.latest_value(trial, &latest)).collect());
            }
        }
        Sheet { columns: keys.iter().map(|key| key.column()).collect(), rows }
    }
}

/// Numbers, then text, then what isn't finite or isn't there, whichever way each is sorted.
fn compare(a: &Value, b: &Value, mode: Mode, reverse: bool) -> Ordering {
    let class = |value: &Value| match value {
        Value::Number(_) => 0,
        Value::String(text) if matches!(text.as_str(), "NaN" | "Infinity" | "-Infinity") => 2,
        Value::Null => 3,
        _ => 1,
    };
    class(a).cmp(&class(b)).then_with(|| {
        let order = match mode {
            _ if a.is_number() => mode.compare(b.as_f64(), a.as_f64()),
            Mode::Minimize => index_order(&exact(a)).cmp(&index_order(&exact(b))),
            Mode::Maximize => index_order(&exact(b)).cmp(&index_order(&exact(a))),
        };
        if reverse { order.reverse() } else { order }
    })
}

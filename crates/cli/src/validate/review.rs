//! The verdict on each object of a file.

use std::cell::LazyCell;

use cultivar_api::{Experiment, ExperimentSpec};
use kube::Resource;
use serde::Serialize;
use serde_json::Value;

use super::{
    admission::Admission,
    forecast::Forecast,
    problem::Problem,
    spelling,
    yaml::{self, Document, Node},
};

// As they are published. Deriving them from the types takes several times as long as reading them.
const EXPERIMENTS: &str = include_str!("../../../../deploy/crds/experiments.yaml");
const TRIALS: &str = include_str!("../../../../deploy/crds/trials.yaml");

#[derive(Default, Serialize)]
pub struct Review {
    pub file: String,
    pub line: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub result: Verdict,
    pub problems: Vec<Problem>,
    #[serde(flatten)]
    pub forecast: Option<Forecast>,
    #[serde(skip)]
    pub experiment: Option<Accepted>,
}

/// A valid Experiment.
pub struct Accepted {
    pub written: Value,
    /// With its defaults.
    pub admitted: Value,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Valid,
    #[default]
    Invalid,
    /// The object is not one of Cultivar's.
    Skipped,
}

pub struct Reviewer<'a> {
    namespace: Option<&'a str>,
    samples: u64,
    /// Changes each Experiment before it is checked.
    pub amend: &'a dyn Fn(&mut Value),
    experiments: LazyCell<Admission>,
    trials: LazyCell<Admission>,
}

impl<'a> Reviewer<'a> {
    pub fn new(namespace: Option<&'a str>, samples: u64) -> Self {
        let experiments = LazyCell::new((|| Admission::new(EXPERIMENTS)) as fn() -> _);
        let trials = LazyCell::new((|| Admission::new(TRIALS)) as fn() -> _);
        Self { namespace, samples, amend: &|_| {}, experiments, trials }
    }

    pub fn review(&self, file: &str, bytes: &[u8]) -> Vec<Review> {
        if let Some(line) = bytes.split(|byte| *byte == b'\n').position(|line| line.starts_with(b"```")) {
            let problem = Problem::error("", "this is a Markdown fence, and not YAML; remove the lines with ```");
            return vec![Review { file: file.to_owned(), ..Review::unreadable(problem.at(line + 1)) }];
        }
        let mut reviews = Vec::new();
        for document in yaml::read(bytes) {
            match document {
                Ok(Document { value, layout, warnings }) => {
                    reviews.extend(self.review_object(value, &layout, warnings));
                }
                Err(problem) => reviews.push(Review::unreadable(problem)),
            }
        }
        reviews.into_iter().map(|review| Review { file: file.to_owned(), ..review }).collect()
    }

    fn review_object(&self, mut object: Value, layout: &Node, mut problems: Vec<Problem>) -> Vec<Review> {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let (kind, name) = (text(&object["kind"]), text(&object["metadata"]["name"]));
        if let (Some(_), Some(Value::Array(items))) = (&kind, object.get_mut("items").map(Value::take)) {
            let review = |(position, item)| {
                let layout = layout.nearest(&format!("items[{position}]"));
                self.review_object(item, layout, std::mem::take(&mut problems))
            };
            return items.into_iter().enumerate().flat_map(review).collect();
        }

        let mut review = Review { line: layout.line, kind, name, result: Verdict::Valid, ..Review::default() };
        match identify(&object) {
            Ok(Kind::Foreign) => review.result = Verdict::Skipped,
            Ok(kind) => {
                (review.forecast, review.experiment) = self
                    .check(&kind, object, layout, &mut problems)
                    .map_or((None, None), |(forecast, accepted)| (forecast, Some(accepted)));
            }
            Err(problem) => problems.push(problem),
        }
        for problem in problems.iter_mut().filter(|problem| problem.line == 0) {
            problem.line = layout.nearest(&problem.field).line;
        }
        problems.sort_by(|a, b| (a.line, &a.field).cmp(&(b.line, &b.field)));
        if problems.iter().any(Problem::is_error) {
            (review.result, review.forecast) = (Verdict::Invalid, None);
        }
        vec![Review { problems, ..review }]
    }

    fn check(
        &self,
        kind: &Kind,
        mut written: Value,
        layout: &Node,
        problems: &mut Vec<Problem>,
    ) -> Option<(Option<Forecast>, Accepted)> {
        if *kind == Kind::Experiment {
            (self.amend)(&mut written);
        }
        if let (Some(written), Some(given)) = (written["metadata"]["namespace"].as_str(), self.namespace)
            && ![given, ""].contains(&written)
        {
            problems.push(Problem::error("metadata.namespace", format!("is {written}, but --namespace is {given}")));
        }
        let admission = if *kind == Kind::Experiment { &self.experiments } else { &self.trials };
        let (object, found) = admission.admit(written.clone(), layout);
        problems.extend(found);
        if *kind != Kind::Experiment || problems.iter().any(Problem::is_error) {
            return None;
        }
        let spec = check_spec(&object["spec"]).map_err(|problem| problems.push(problem)).ok()?;
        problems.extend(spec.doubts().into_iter().map(|it| Problem::warning(format!("spec.{}", it.field), it.problem)));
        Some((Forecast::new(&spec, self.samples), Accepted { written, admitted: object }))
    }
}

impl Review {
    pub fn unreadable(problem: Problem) -> Self {
        Self { line: problem.line, problems: vec![problem], ..Self::default() }
    }
}

#[derive(PartialEq)]
enum Kind {
    Experiment,
    Trial,
    Foreign,
}

/// Katib has an Experiment too, so only a group that is nearly ours is taken for a slip.
fn identify(object: &Value) -> Result<Kind, Problem> {
    if !object.is_object() {
        return Err(Problem::error("", "a document must be a map with apiVersion, kind, metadata and spec"));
    }
    let field = |name: &str| {
        let keys = object.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
        let hint =
            || spelling::closest(name, keys).filter(|key| *key != name).map(|key| format!("; is {key} meant for it?"));
        let text = object[name].as_str().filter(|text| !text.is_empty());
        text.ok_or_else(|| Problem::error(name, format!("is required{}", hint().unwrap_or_default())))
    };
    let (version, kind, ours) = (field("apiVersion")?, field("kind")?, Experiment::api_version(&()));
    let group = version.split('/').next().unwrap_or_default();
    let lacks_group = !version.contains('/') && matches!(kind, "Experiment" | "Trial");
    match kind {
        "Experiment" if version == ours => Ok(Kind::Experiment),
        "Trial" if version == ours => Ok(Kind::Trial),
        _ if version == ours => {
            let hint = spelling::suggest(spelling::closest(kind, ["Experiment", "Trial"]));
            Err(Problem::error("kind", format!("must be Experiment or Trial, not {kind:?}{hint}")))
        }
        _ if lacks_group
            || group.starts_with("cultivar")
            || spelling::closest(group, [&*Experiment::group(&())]).is_some() =>
        {
            Err(Problem::error("apiVersion", format!("must be {ours}, not {version:?}")))
        }
        _ => Ok(Kind::Foreign),
    }
}

/// What the operator checks once the API server has taken the Experiment.
fn check_spec(spec: &Value) -> Result<ExperimentSpec, Problem> {
    let spec: ExperimentSpec = serde_path_to_error::deserialize(spec)
        .map_err(|error| Problem::error(format!("spec.{}", error.path()), error.inner().to_string()))?;
    let Err(error) = spec.validate() else { return Ok(spec) };
    let declared = spec.parameters.iter().map(|parameter| parameter.name.as_str());
    let hint = spelling::suggest(error.unknown_parameter.and_then(|name| spelling::closest(&name, declared)));
    Err(Problem::error(format!("spec.{}", error.field), error.problem + &hint))
}

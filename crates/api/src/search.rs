//! The spec's search space and searcher, and their translation for the tuning crate.

use cultivar_tuning::{self as tuning, Domain, SearchError, SpaceFault};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{ExperimentSpec, Source, SpecError, Values};

/// Each is an object that the API server and the operator keep until the Experiment is deleted.
const MAX_TRIALS: u64 = 1_000_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Parameter {
    /// The program sees it in CULTIVAR_PARAMS and as `PARAM_<name>`, and `${params.<name>}` stands for it in the first
    /// container's command, args and env, and in any container's image and resources. In CULTIVAR_PARAMS,
    /// a name with dots is nested: `a.b` is `b` inside `a`.
    #[schemars(length(max = 63), pattern(r"^[A-Za-z_][A-Za-z0-9_.-]*$"))]
    pub name: String,
    /// A float from min to max, both included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub float: Option<FloatRange>,
    /// An integer from min to max, both included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub int: Option<IntRange>,
    /// A float from a normal distribution, cut off four standard deviations from the mean.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub normal: Option<Normal>,
    /// One of these JSON values, drawn at random. PBT moves to a neighbour in the list, so keep it in order.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "value_list")]
    pub choice: Option<Vec<Value>>,
    /// Every one of these JSON values is tried. PBT doesn't mutate it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "value_list")]
    pub grid: Option<Vec<Value>>,
    /// The same JSON value for every trial. For null, use `choice: [null]`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_value")]
    pub value: Option<Value>,
    /// Float or Int: what the numbers of a choice, grid or value are given as. Kubernetes stores 1.0 as 1, so without
    /// Float the program gets an integer.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub type_: Option<NumberType>,
    /// A value computed from other parameters, in CEL, such as `6400 / batch_size`. It is computed again after a
    /// mutation, and is absent where it reads an inactive parameter.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub expression: Option<String>,
    /// A condition on other parameters, in CEL, such as `optimizer == 'sgd'`. Where it is false, or reads an inactive
    /// parameter, this one is inactive: the trial has no value for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub when: Option<String>,
    /// False makes a PBT clone take its donor's value unchanged, as a parameter that shapes the model needs.
    #[serde(default = "default_mutable")]
    pub mutable: bool,
    /// Where you expect the best value. It is tried first, and more trials are drawn around it unless results speak
    /// against it. It needs an objective.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prior: Option<Prior>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Prior {
    /// One that the parameter can take.
    #[serde(default)]
    #[schemars(schema_with = "any_value")]
    pub value: Value,
    /// How closely draws keep to it: Low, Medium or High.
    #[serde(default)]
    pub confidence: Confidence,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Confidence {
    Low,
    #[default]
    Medium,
    High,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum NumberType {
    Float,
    Int,
}

impl NumberType {
    /// Reaches into lists and maps. Fails with a number that an integer can't be.
    fn apply(self, value: &Value) -> Result<Value, f64> {
        Ok(match (value, value.as_f64()) {
            (Value::Array(items), _) => items.iter().map(|item| self.apply(item)).collect::<Result<_, _>>()?,
            (Value::Object(fields), _) => {
                fields.iter().map(|(name, field)| Ok((name, self.apply(field)?))).collect::<Result<_, f64>>()?
            }
            (_, Some(number)) if self == Self::Float => number.into(),
            (_, Some(number)) if value.is_f64() => number.to_string().parse::<i64>().map_err(|_| number)?.into(),
            _ => value.clone(),
        })
    }
}

fn default_mutable() -> bool {
    true
}

fn any_value(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"x-kubernetes-preserve-unknown-fields": true})
}

fn any_value_or_null() -> Schema {
    json_schema!({"x-kubernetes-preserve-unknown-fields": true, "nullable": true})
}

fn value_list(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "array", "minItems": 1, "maxItems": 1024, "items": any_value_or_null()})
}

fn point_list(_: &mut SchemaGenerator) -> Schema {
    // A map, because CEL takes two objects for equal when they differ only in the names of unknown fields.
    let point = json_schema!({"type": "object", "maxProperties": 128, "additionalProperties": any_value_or_null()});
    json_schema!({"type": "array", "maxItems": 256, "items": point})
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FloatRange {
    /// The least value.
    pub min: f64,
    /// The greatest value. Equal to min, it makes a constant.
    pub max: f64,
    /// Draw evenly on a log scale. min must then be above 0.
    #[serde(default)]
    pub log: bool,
    /// Only min, min + step and so on are used.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0), extend("exclusiveMinimum" = true))]
    pub step: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct IntRange {
    /// The least value.
    #[schemars(range(min = -1e15, max = 1e15))]
    pub min: i64,
    /// The greatest value. Equal to min, it makes a constant.
    #[schemars(range(min = -1e15, max = 1e15))]
    pub max: i64,
    /// Draw evenly on a log scale. min must then be above 0.
    #[serde(default)]
    pub log: bool,
    /// Only min, min + step and so on are used.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub step: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Normal {
    /// The centre.
    pub mean: f64,
    /// The standard deviation.
    #[schemars(range(min = 0), extend("exclusiveMinimum" = true))]
    pub std: f64,
    /// Draws are rounded to multiples of this.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0), extend("exclusiveMinimum" = true))]
    pub step: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SearchSpec {
    /// Auto picks the one that does best with this scheduler and this many samples. Random and Sobol ignore results, and
    /// Sobol covers the space more evenly. TPE, Bayesian and Forest learn from results, once ten trials have a score, and
    /// need an objective. Forest also learns from trials that are still running.
    pub algorithm: Algorithm,
    /// Trials for each combination of grid values. A finite space is not drawn twice, except to fill a PBT
    /// population. With nothing to draw, samples are repeats under different seeds.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub samples: u64,
    /// Makes the draws, PBT's choices and the trials' own seeds repeatable. Without it one is drawn, and shown in
    /// status.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 9_007_199_254_740_991_u64))]
    pub seed: Option<u64>,
    /// Maps of parameter values to try first. They count as samples. What a point leaves out is drawn, and it runs
    /// with every value of a grid that it leaves out, wherever the parameters that it names are active.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "point_list")]
    pub points: Vec<Values>,
    /// Earlier Experiments to learn from, each by exactly one of experiment and path. Their five best are tried first,
    /// after the points, and count as samples. It needs an objective.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 4))]
    pub from: Vec<Source>,
}

impl Default for SearchSpec {
    fn default() -> Self {
        Self { algorithm: Algorithm::Random, samples: 1, seed: None, points: Vec::new(), from: Vec::new() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Algorithm {
    #[serde(alias = "random")]
    Random,
    #[serde(alias = "sobol")]
    Sobol,
    #[serde(rename = "TPE", alias = "tpe")]
    Tpe,
    #[serde(alias = "bayesian")]
    Bayesian,
    #[serde(alias = "forest")]
    Forest,
    #[serde(alias = "auto")]
    Auto,
}

/// `Auto` depends on the rest of the spec, which [`ExperimentSpec::search`] looks at.
impl From<Algorithm> for tuning::Algorithm {
    fn from(algorithm: Algorithm) -> Self {
        match algorithm {
            Algorithm::Random => Self::Random,
            Algorithm::Sobol => Self::Sobol,
            Algorithm::Tpe | Algorithm::Auto => Self::Tpe,
            Algorithm::Forest => Self::Forest,
            Algorithm::Bayesian => Self::Bayesian,
        }
    }
}

impl From<tuning::Algorithm> for Algorithm {
    fn from(algorithm: tuning::Algorithm) -> Self {
        match algorithm {
            tuning::Algorithm::Random => Self::Random,
            tuning::Algorithm::Sobol => Self::Sobol,
            tuning::Algorithm::Tpe => Self::Tpe,
            tuning::Algorithm::Bayesian => Self::Bayesian,
            tuning::Algorithm::Forest => Self::Forest,
        }
    }
}

impl ExperimentSpec {
    /// It knows that it has sources, but not their results.
    pub fn search(&self) -> Result<tuning::Search, SpecError> {
        let parameters = self.parameters.iter().map(Parameter::to_tuning).collect::<Result<_, _>>()?;
        let space = tuning::Space::new(parameters).map_err(blame_parameter)?;
        let search = tuning::Search::new(space, self.search.samples, &self.search.points, self.has_population());
        let search = search.map_err(|error| blame_search(&error))?;
        if search.total() > MAX_TRIALS {
            return Err(blame_search(&SearchError::TooManyTrials));
        }
        let algorithm = match self.search.algorithm {
            Algorithm::Auto if self.objective.is_none() || !self.parameters.iter().any(Parameter::is_drawn) => {
                tuning::Algorithm::Sobol
            }
            Algorithm::Auto => tuning::Algorithm::best_for(self.scheduler().as_ref(), search.total()),
            named => named.into(),
        };
        let priors = self.parameters.iter().filter_map(Parameter::tuning_prior).collect();
        let search = search.with_algorithm(algorithm).with_priors(priors);
        let search = search.map_err(|error| SpecError::new(format!("parameters[{}].prior", error.parameter), error))?;
        Ok(if self.search.from.is_empty() { search } else { search.with_earlier(Vec::new()) })
    }

    pub fn reuses_results(&self) -> bool {
        self.search.from.iter().any(|source| source.reuse)
    }
}

fn blame_parameter(tuning::SpaceError { parameter, fault }: tuning::SpaceError) -> SpecError {
    let error = SpecError::new(format!("parameters[{parameter}]"), &fault);
    if let SpaceFault::UnknownName(name) = fault { error.about_unknown(&name) } else { error }
}

fn blame_search(error: &SearchError) -> SpecError {
    let point = |point| SpecError::new(format!("search.points[{point}]"), error);
    match error {
        SearchError::UnknownName { point: index, name } => point(index).about_unknown(name),
        SearchError::OutsideSpace { point: index, .. } | SearchError::Inactive { point: index, .. } => point(index),
        SearchError::TooManyPointTrials { .. } => SpecError::new("search.points", error),
        SearchError::TooManyTrials => {
            let problem = format!("samples x grid size is more than {MAX_TRIALS} trials; turn some grids into choices");
            SpecError::new("search.samples", problem)
        }
        SearchError::Uncountable { .. } => SpecError::new("search.samples", error),
        SearchError::TooManyBranches { .. } => SpecError::new("parameters", error),
    }
}

impl Parameter {
    pub fn is_drawn(&self) -> bool {
        self.grid.is_none() && self.value.is_none() && self.expression.is_none()
    }

    fn tuning_prior(&self) -> Option<tuning::Prior> {
        let Prior { value, confidence } = self.prior.clone()?;
        let confidence = match confidence {
            Confidence::Low => tuning::Confidence::Low,
            Confidence::Medium => tuning::Confidence::Medium,
            Confidence::High => tuning::Confidence::High,
        };
        Some(tuning::Prior { parameter: self.name.clone(), value, confidence })
    }
    fn to_tuning(&self) -> Result<tuning::Parameter, SpecError> {
        let field = format!("parameters[{}]", self.name);
        let typed = |value: &Value| match self.type_ {
            Some(kind) => kind.apply(value).map_err(|number| {
                SpecError::new(format!("{field}.type"), format!("is Int, but {number} is not a whole number"))
            }),
            None => Ok(value.clone()),
        };
        let list = |values: &Option<Vec<Value>>| {
            values.as_ref().map(|values| values.iter().map(typed).collect::<Result<Vec<_>, _>>()).transpose()
        };
        let kinds = [
            self.float.as_ref().map(|r| ("float", Domain::float(r.min, r.max, r.log, r.step))),
            self.int.as_ref().map(|r| ("int", Domain::int(r.min, r.max, r.log, r.step))),
            self.normal.as_ref().map(|n| ("normal", Domain::normal(n.mean, n.std, n.step))),
            list(&self.choice)?.map(|values| ("choice", Domain::choice(values))),
            list(&self.grid)?.map(|values| ("grid", Domain::grid(values))),
            self.value.as_ref().map(typed).transpose()?.map(|value| ("value", Ok(Domain::value(value)))),
            self.expression.as_deref().map(|source| ("expression", Domain::expression(source))),
        ];
        let mut kinds = kinds.into_iter().flatten();
        let (Some((kind, domain)), None) = (kinds.next(), kinds.next()) else {
            let message = "needs exactly one of float, int, normal, choice, grid, value and expression";
            return Err(SpecError::new(field, message));
        };
        let domain = domain.map_err(|error| SpecError::new(format!("{field}.{kind}"), error))?;
        Ok(tuning::Parameter { name: self.name.clone(), domain, mutable: self.mutable, when: self.when.clone() })
    }
}

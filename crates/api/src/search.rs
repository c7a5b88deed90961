//! The spec's search space, searcher and scheduler, and their translation for the tuning crate.

use cultivar_tuning::{self as tuning, Domain, SearchError};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{ExperimentSpec, SpecError, Values};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Parameter {
    /// The program sees it in CULTIVAR_PARAMS and as `PARAM_<name>`, and `${params.<name>}` stands for it in the first
    /// container's command, args and env.
    #[schemars(length(max = 63), pattern(r"^[A-Za-z_][A-Za-z0-9_.-]*$"))]
    pub name: String,
    /// A float from min to max, both included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub float: Option<FloatRange>,
    /// An integer from min to max, both included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub int: Option<IntRange>,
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
    /// False makes a PBT clone take its donor's value unchanged, as a parameter that shapes the model needs.
    #[serde(default = "default_mutable")]
    pub mutable: bool,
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
#[serde(default)]
pub struct SearchSpec {
    /// Random is the only one.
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
    /// with every value of a grid that it leaves out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "point_list")]
    pub points: Vec<Values>,
}

impl Default for SearchSpec {
    fn default() -> Self {
        Self { algorithm: Algorithm::Random, samples: 1, seed: None, points: Vec::new() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Algorithm {
    Random,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Scheduler {
    /// Population based training: at each round the worst trials take over the state of the best, with mutated
    /// parameters. It needs an objective and storage.
    pub pbt: PbtSpec,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PbtSpec {
    /// Iterations from one round to the next.
    #[schemars(range(min = 1))]
    pub interval: u64,
    /// Trials wait for each other, so that they are compared at the same iteration. Only true is supported.
    pub synchronous: bool,
    /// The share of the population that is replaced in a round, and the share that donates: above 0, up to 0.5.
    #[schemars(range(min = 0, max = 0.5), extend("exclusiveMinimum" = true))]
    pub quantile: f64,
    /// The chance, for each parameter, that a clone draws it afresh instead of moving the donor's value.
    #[schemars(range(min = 0, max = 1))]
    pub resample_probability: f64,
    /// A number moves by one of these factors, and stays within its range and on its steps.
    #[schemars(length(min = 1, max = 16))]
    pub factors: Vec<f64>,
}

impl Default for PbtSpec {
    fn default() -> Self {
        Self { interval: 1, synchronous: true, quantile: 0.25, resample_probability: 0.25, factors: vec![1.2, 0.8] }
    }
}

impl ExperimentSpec {
    pub fn search(&self) -> Result<tuning::Search, SpecError> {
        let parameters = self.parameters.iter().map(Parameter::to_tuning).collect::<Result<_, _>>()?;
        let space = tuning::Space::new(parameters).map_err(|error| SpecError::new("parameters", error))?;
        tuning::Search::new(space, self.search.samples, &self.search.points, self.scheduler.is_some()).map_err(
            |error| {
                let field = match &error {
                    SearchError::UnknownName { point, .. } | SearchError::OutsideSpace { point, .. } => {
                        format!("search.points[{point}]")
                    }
                    SearchError::TooManyPointTrials => "search.points".to_owned(),
                    SearchError::TooManyTrials => "search.samples".to_owned(),
                };
                SpecError::new(field, error)
            },
        )
    }

    pub fn pbt(&self) -> Option<tuning::pbt::Pbt> {
        let PbtSpec { quantile, resample_probability, factors, .. } = self.scheduler.as_ref()?.pbt.clone();
        Some(tuning::pbt::Pbt { quantile, resample_probability, factors })
    }
}

impl Parameter {
    fn to_tuning(&self) -> Result<tuning::Parameter, SpecError> {
        let field = format!("parameters[{}]", self.name);
        let (kind, domain) = match (&self.float, &self.int, &self.choice, &self.grid, &self.value) {
            (Some(r), None, None, None, None) => ("float", Domain::float(r.min, r.max, r.log, r.step)),
            (None, Some(r), None, None, None) => ("int", Domain::int(r.min, r.max, r.log, r.step)),
            (None, None, Some(values), None, None) => ("choice", Domain::choice(values.clone())),
            (None, None, None, Some(values), None) => ("grid", Domain::grid(values.clone())),
            (None, None, None, None, Some(value)) => ("value", Ok(Domain::value(value.clone()))),
            _ => return Err(SpecError::new(field, "needs exactly one of float, int, choice, grid and value")),
        };
        let domain = domain.map_err(|error| SpecError::new(format!("{field}.{kind}"), error))?;
        Ok(tuning::Parameter { name: self.name.clone(), domain, mutable: self.mutable })
    }
}

//! The parameters of an experiment, and how they depend on each other.
//!
//! A parameter is active, and so has a value, unless its `when` is false. One whose `when` or expression can't be
//! evaluated is inactive too. That is meant to happen where it reads an inactive parameter. Any other failure is a
//! mistake, so a space is tried out at some points first and refused if one shows.

mod budget;

use serde_json::Value;

pub use self::budget::MAX_PARAMS_BYTES;
use self::budget::MAX_STEPS;
pub use self::budget::MAX_VALUE_DEPTH;
use crate::{
    Domain, Params,
    dice::{Dice, Stream},
    expression::{EvaluationError, Expression, ExpressionError},
    nest,
};

/// Random points at which a new space is tried out, beside its lowest and its highest.
const PROBES: u64 = 30;

#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub name: String,
    pub domain: Domain,
    /// Whether a clone may differ from its donor here. In a grid or a constant it never does.
    pub mutable: bool,
    /// CEL over other parameters. Where it is false, this one is absent.
    pub when: Option<String>,
}

impl Parameter {
    /// A parameter that is mutable and always active.
    pub fn new(name: impl Into<String>, domain: Domain) -> Self {
        Self { name: name.into(), domain, mutable: true, when: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("parameter {parameter:?} {fault}")]
pub struct SpaceError {
    pub parameter: String,
    pub fault: SpaceFault,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SpaceFault {
    #[error("is declared twice")]
    Duplicate,
    #[error("needs a name on both sides of each dot")]
    EmptyPart,
    #[error("can't be nested inside {0:?}, which is a parameter itself")]
    InsideAnother(String),
    #[error("has a bad `when`: {0}")]
    BadCondition(ExpressionError),
    #[error("reads {0:?}, which is not a parameter")]
    UnknownName(String),
    #[error("depends on itself: {}", .0.join(" -> "))]
    Cycle(Vec<String>),
    #[error("is a grid, so its `when` can't depend on {0:?}, which is drawn; make it a choice")]
    GridAfterDraw(String),
    #[error("is not mutable, but is computed from {0:?}, which a clone may change; make that `mutable: false` instead")]
    FixedAfterMutation(String),
    #[error("can't be worked out for {inputs}: {error}")]
    Fails { inputs: Value, error: EvaluationError },
    #[error("can be nested more than {MAX_VALUE_DEPTH} deep")]
    TooDeep,
    #[error(
        "can bring a trial's parameters to {bytes} bytes of JSON, and the limit is {MAX_PARAMS_BYTES}; put large \
         values in a file and give its name"
    )]
    TooLarge { bytes: u64 },
    #[error("can bring the conditions and expressions to {steps} steps, and the limit is {MAX_STEPS}")]
    TooCostly { steps: u64 },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Space {
    parameters: Vec<Parameter>,
    /// One for each parameter.
    links: Vec<Links>,
    /// Each parameter comes after those that it reads, and otherwise as declared.
    order: Vec<usize>,
    /// The most that settling all parameters takes.
    steps: u64,
}

#[derive(Clone, Debug, PartialEq)]
struct Links {
    condition: Option<Expression>,
    /// The parameters that its condition and its expression read.
    inputs: Vec<usize>,
    /// It is drawn, or depends on a draw.
    follows_a_draw: bool,
    /// A clone may get another value for it than its donor has.
    follows_a_mutation: bool,
    /// It bears on which grids and draws are active.
    is_switch: bool,
}

impl Space {
    pub fn new(parameters: Vec<Parameter>) -> Result<Self, SpaceError> {
        let names: Vec<_> = parameters.iter().map(|parameter| parameter.name.as_str()).collect();
        let link = |parameter: &Parameter| {
            let links = check_name(&parameter.name, &names).and_then(|()| Links::of(parameter, &names));
            links.map_err(|fault| SpaceError { parameter: parameter.name.clone(), fault })
        };
        let links = parameters.iter().map(link).collect::<Result<_, _>>()?;
        let mut space = Self { parameters, links, order: Vec::new(), steps: 0 };
        for i in 0..space.parameters.len() {
            space.put_in_order(i, &mut Vec::new())?;
        }
        space.mark_switches();
        space.steps = space.check_budget()?;
        space.try_out()?;
        Ok(space)
    }

    /// Gives values their declared types back, after a trip through JSON has turned 1.0 into 1.
    ///
    /// Unknown names, and values that can't be of the declared type, pass through.
    pub fn normalize(&self, params: &Params) -> Params {
        let mut typed = params.clone();
        for parameter in &self.parameters {
            if let Some(value) = typed.get_mut(&parameter.name) {
                *value = parameter.domain.normalize(value);
            }
        }
        typed
    }

    /// Whether the parameter at `index` is active, or what it is, depends on that at `input`.
    pub(crate) fn follows(&self, index: usize, input: usize) -> bool {
        let mut follows = vec![false; self.links.len()];
        for &i in &self.order {
            follows[i] = self.links[i].inputs.iter().any(|&read| read == input || follows[read]);
        }
        follows[index]
    }

    /// Whether some trials may have no value for it: it has a `when`, or is computed from one that may be absent.
    pub fn is_conditional(&self, name: &str) -> bool {
        let mut conditional = Vec::new();
        for &i in &self.order {
            let Parameter { name, domain, when, .. } = &self.parameters[i];
            let needs = |input: &&str| domain.formula().is_some_and(|it| it.reads(input) && !it.tests_for(input));
            if when.is_some() || conditional.iter().any(needs) {
                conditional.push(name.as_str());
            }
        }
        conditional.contains(&name)
    }

    pub(crate) fn steps(&self) -> u64 {
        self.steps
    }

    /// Makes conditions and derived values hold again: drops what is inactive, and draws what has become active.
    pub(crate) fn settle(&self, params: &mut Params, dice: &mut Dice) {
        self.settle_with(params, |_, domain| Some(domain.draw(dice)));
    }

    /// As [`Self::settle`], with `open` giving the values of the active parameters that have none.
    pub(crate) fn settle_with(&self, params: &mut Params, mut open: impl FnMut(usize, &Domain) -> Option<Value>) {
        for &i in &self.order {
            self.settle_one(i, params, &mut open).ok();
        }
    }

    /// As [`Self::settle_with`], but what `given` holds stays, whatever the space says.
    pub(crate) fn fill(&self, given: &mut Params, mut open: impl FnMut(usize, &Domain) -> Option<Value>) {
        for &i in &self.order {
            if !given.contains_key(&self.parameters[i].name) {
                self.settle_one(i, given, &mut open).ok();
            }
        }
    }

    /// Settles a parameter whose inputs are settled. An error leaves it absent.
    pub(crate) fn settle_one(
        &self,
        i: usize,
        params: &mut Params,
        open: impl FnOnce(usize, &Domain) -> Option<Value>,
    ) -> Result<(), EvaluationError> {
        let Parameter { name, domain, .. } = &self.parameters[i];
        let earlier = params.remove(name);
        if self.is_active(i, params)? {
            let derived = domain.formula().map(|formula| formula.evaluate(params)).transpose()?;
            params.extend(derived.or(earlier).or_else(|| open(i, domain)).map(|value| (name.clone(), value)));
        }
        Ok(())
    }

    pub(crate) fn is_active(&self, i: usize, params: &Params) -> Result<bool, EvaluationError> {
        self.links[i].condition.as_ref().map_or(Ok(true), |condition| condition.holds(params))
    }

    pub(crate) fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    pub(crate) fn domain(&self, name: &str) -> Option<&Domain> {
        self.parameters.iter().find(|parameter| parameter.name == name).map(|parameter| &parameter.domain)
    }

    /// The parameters that grid values alone decide, then the others, each in the order of their dependencies.
    pub(crate) fn stages(&self) -> (Vec<usize>, Vec<usize>) {
        self.order.iter().partition(|&&i| !self.links[i].follows_a_draw)
    }

    /// Whether it is active beside these grid values, whatever is drawn.
    pub(crate) fn is_always_active(&self, i: usize, grid_values: &Params) -> bool {
        let reads_a_draw = self.links[i].inputs.iter().any(|&input| self.links[input].follows_a_draw);
        !reads_a_draw && self.is_active(i, grid_values) == Ok(true)
    }

    pub(crate) fn is_switch(&self, i: usize) -> bool {
        self.links[i].is_switch
    }

    /// `readers` are the parameters that wait for this one.
    fn put_in_order(&mut self, i: usize, readers: &mut Vec<usize>) -> Result<(), SpaceError> {
        if self.order.contains(&i) {
            return Ok(());
        }
        if let Some(start) = readers.iter().position(|&reader| reader == i) {
            let cycle = readers[start..].iter().chain([&i]).map(|&i| self.parameters[i].name.clone());
            return Err(self.blame(i, SpaceFault::Cycle(cycle.collect())));
        }
        readers.push(i);
        for input in self.links[i].inputs.clone() {
            self.put_in_order(input, readers)?;
            if self.links[input].follows_a_draw && self.parameters[i].domain.is_grid() {
                return Err(self.blame(i, SpaceFault::GridAfterDraw(self.parameters[input].name.clone())));
            }
            self.links[i].follows_a_draw |= self.links[input].follows_a_draw;
            let (Parameter { domain, mutable, .. }, name) = (&self.parameters[i], &self.parameters[input].name);
            if self.links[input].follows_a_mutation && domain.formula().is_some_and(|formula| formula.reads(name)) {
                if !mutable {
                    return Err(self.blame(i, SpaceFault::FixedAfterMutation(name.clone())));
                }
                self.links[i].follows_a_mutation = true;
            }
        }
        readers.pop();
        self.order.push(i);
        Ok(())
    }

    fn mark_switches(&mut self) {
        for &i in self.order.iter().rev() {
            if self.links[i].is_switch || self.parameters[i].domain.axis().is_some() {
                for input in self.links[i].inputs.clone() {
                    self.links[input].is_switch = true;
                }
            }
        }
    }

    fn try_out(&self) -> Result<(), SpaceError> {
        if self.parameters.iter().all(|parameter| parameter.when.is_none() && parameter.domain.formula().is_none()) {
            return Ok(());
        }
        let mut dice = Dice::new(0, Stream::Probe);
        self.probe(|| 0.0)?;
        self.probe(|| 1.0)?;
        (0..PROBES).try_for_each(|_| self.probe(|| dice.fraction()))
    }

    fn probe(&self, mut share: impl FnMut() -> f64) -> Result<(), SpaceError> {
        let mut params = Params::new();
        for &i in &self.order {
            let Err(error) = self.settle_one(i, &mut params, |_, domain| Some(domain.quantile(share()))) else {
                continue;
            };
            let names = self.links[i].inputs.iter().map(|&input| &self.parameters[input].name);
            let inputs: Params = names.filter_map(|name| Some((name.clone(), params.get(name)?.clone()))).collect();
            let lacks_an_input = inputs.len() < self.links[i].inputs.len();
            if !(lacks_an_input && matches!(error, EvaluationError::Missing(_))) {
                return Err(self.blame(i, SpaceFault::Fails { inputs: inputs.into_iter().collect(), error }));
            }
        }
        Ok(())
    }

    fn blame(&self, i: usize, fault: SpaceFault) -> SpaceError {
        SpaceError { parameter: self.parameters[i].name.clone(), fault }
    }
}

impl Links {
    fn of(parameter: &Parameter, names: &[&str]) -> Result<Self, SpaceFault> {
        let condition = parameter.when.as_deref().map(Expression::compile).transpose();
        let condition = condition.map_err(SpaceFault::BadCondition)?;
        let expressions = || condition.iter().chain(parameter.domain.formula());
        if let Some(unknown) = expressions().find_map(|expression| expression.unknown_name(names)) {
            return Err(SpaceFault::UnknownName(unknown.to_owned()));
        }
        let inputs = (0..names.len()).filter(|&i| expressions().any(|expression| expression.reads(names[i]))).collect();
        let is_drawn = parameter.domain.can_mutate();
        let follows_a_mutation = is_drawn && parameter.mutable;
        Ok(Self { condition, inputs, follows_a_draw: is_drawn, follows_a_mutation, is_switch: false })
    }
}

fn check_name(name: &str, names: &[&str]) -> Result<(), SpaceFault> {
    if names.iter().filter(|other| **other == name).count() > 1 {
        Err(SpaceFault::Duplicate)
    } else if name.split('.').any(str::is_empty) {
        Err(SpaceFault::EmptyPart)
    } else if let Some(outer) = nest::prefixes(name).find(|prefix| names.contains(prefix)) {
        Err(SpaceFault::InsideAnother(outer.to_owned()))
    } else {
        Ok(())
    }
}

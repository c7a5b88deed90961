//! The values that one parameter can take.

use cultivar_model::same_value;
use serde_json::Value;

use crate::{
    dice::Dice,
    expression::{Expression, ExpressionError},
    range::{Interval, Ladder, Spread},
    shuffle::Deal,
};

/// Integers up to this size survive every JSON reader.
const MAX_INTEGER: i64 = 1_000_000_000_000_000;
/// A normal distribution is cut off this many deviations from its mean, which loses one draw in 16,000. Searchers
/// and mutations need ends, and try them.
const NORMAL_REACH: f64 = 4.0;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DomainError {
    #[error("the range and its step must be finite")]
    NotFinite,
    #[error("min must not be above max")]
    Reversed,
    #[error("min must be above 0 on a log scale")]
    LogOfNonPositive,
    #[error("step must be above 0")]
    NonPositiveStep,
    #[error("std must be above 0")]
    NonPositiveStd,
    #[error("step is too small for this range")]
    StepTooSmall,
    #[error("min and max must be between -{MAX_INTEGER} and {MAX_INTEGER}")]
    IntegerTooLarge,
    #[error("the list needs at least one value")]
    Empty,
    #[error("{0} is listed twice")]
    Repeated(Value),
    #[error(transparent)]
    Expression(#[from] ExpressionError),
}

/// How a model sees a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Axis {
    /// From 0 to 1, with random draws spread evenly.
    Number,
    /// A position in a list of this length. Neighbours are no more alike than others.
    Category(u64),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Domain(Kind);

#[derive(Clone, Debug, PartialEq)]
enum Kind {
    Continuous(Interval),
    Stepped(Ladder),
    Choice(Vec<Value>),
    Grid(Vec<Value>),
    Derived(Expression),
}

impl Domain {
    /// Floats from `min` to `max`, both included. With a step: `min`, `min + step` and so on, up to `max`.
    pub fn float(min: f64, max: f64, log: bool, step: Option<f64>) -> Result<Self, DomainError> {
        if ![min, max].into_iter().chain(step).all(f64::is_finite) {
            return Err(DomainError::NotFinite);
        }
        check_range(min, max, log, step)?;
        let bounds = Interval { min, max, spread: Spread::log_if(log) };
        if step.is_none() && min < max {
            return Ok(Self(Kind::Continuous(bounds)));
        }
        let ladder = Ladder::floats(bounds, step.unwrap_or(1.0)).ok_or(DomainError::StepTooSmall)?;
        Ok(Self(Kind::Stepped(ladder)))
    }

    /// Integers from `min` to `max`, both included.
    pub fn int(min: i64, max: i64, log: bool, step: Option<i64>) -> Result<Self, DomainError> {
        check_range(min, max, log, step)?;
        if min < -MAX_INTEGER || max > MAX_INTEGER {
            return Err(DomainError::IntegerTooLarge);
        }
        Ok(Self(Kind::Stepped(Ladder::integers(min, max, step.unwrap_or(1), log))))
    }

    /// Floats from a normal distribution. With a step, they are rounded to its multiples.
    pub fn normal(mean: f64, std: f64, step: Option<f64>) -> Result<Self, DomainError> {
        let (min, max) = (mean - NORMAL_REACH * std, mean + NORMAL_REACH * std);
        if ![min, max].into_iter().chain(step).all(f64::is_finite) {
            return Err(DomainError::NotFinite);
        }
        if min >= max {
            return Err(DomainError::NonPositiveStd);
        }
        check_range(min, max, false, step)?;
        let bounds = Interval { min, max, spread: Spread::Normal { mean, std } };
        Ok(Self(match step {
            Some(step) => Kind::Stepped(Ladder::multiples(bounds, step).ok_or(DomainError::StepTooSmall)?),
            None => Kind::Continuous(bounds),
        }))
    }

    /// One of the values, drawn at random.
    pub fn choice(values: Vec<Value>) -> Result<Self, DomainError> {
        check_list(&values)?;
        Ok(Self(Kind::Choice(values)))
    }

    /// Each of the values in turn.
    pub fn grid(values: Vec<Value>) -> Result<Self, DomainError> {
        check_list(&values)?;
        Ok(Self(Kind::Grid(values)))
    }

    /// The same value for every trial.
    pub fn value(value: Value) -> Self {
        Self(Kind::Choice(vec![value]))
    }

    /// Computed from other parameters, in CEL.
    pub fn expression(source: &str) -> Result<Self, DomainError> {
        Ok(Self(Kind::Derived(Expression::compile(source)?)))
    }

    pub(crate) fn formula(&self) -> Option<&Expression> {
        if let Kind::Derived(expression) = &self.0 { Some(expression) } else { None }
    }

    /// Empty for a range or a derived value.
    pub(crate) fn listed(&self) -> &[Value] {
        if let Kind::Choice(values) | Kind::Grid(values) = &self.0 { values } else { &[] }
    }

    pub(crate) fn is_grid(&self) -> bool {
        matches!(self.0, Kind::Grid(_))
    }

    /// A clone can't differ from its donor in a grid or a constant, and a derived value only follows others.
    pub(crate) fn can_mutate(&self) -> bool {
        !self.is_grid() && self.len() != Some(1)
    }

    /// How many values there are to choose from, unless they are continuous.
    pub(crate) fn len(&self) -> Option<u64> {
        match &self.0 {
            Kind::Continuous(_) => None,
            Kind::Stepped(ladder) => Some(ladder.len()),
            Kind::Choice(values) | Kind::Grid(values) => Some(values.len() as u64),
            Kind::Derived(_) => Some(1),
        }
    }

    /// The value at a position below [`Self::len`].
    pub(crate) fn at(&self, position: u64) -> Value {
        match &self.0 {
            Kind::Continuous(_) | Kind::Derived(_) => unreachable!("only lists and steps have positions"),
            Kind::Stepped(ladder) => ladder.value(position),
            Kind::Choice(values) | Kind::Grid(values) => {
                values[usize::try_from(position).expect("a position in a list")].clone()
            }
        }
    }

    pub(crate) fn position(&self, value: &Value) -> Option<u64> {
        match &self.0 {
            Kind::Continuous(_) | Kind::Derived(_) => None,
            Kind::Stepped(ladder) => ladder.position(value.as_f64()?),
            Kind::Choice(values) | Kind::Grid(values) => {
                values.iter().position(|listed| same_value(listed, value)).map(|position| position as u64)
            }
        }
    }

    /// How likely the positions `from..to` are, in arbitrary units.
    #[expect(clippy::cast_precision_loss, reason = "lists are short")]
    pub(crate) fn weight(&self, from: u64, to: u64) -> f64 {
        match &self.0 {
            Kind::Stepped(ladder) => ladder.weight(from, to),
            _ => (to - from) as f64,
        }
    }

    /// The domain's own spelling of the value, if it holds it.
    pub(crate) fn member(&self, value: &Value) -> Option<Value> {
        match &self.0 {
            Kind::Continuous(range) => value.as_f64().filter(|x| (range.min..=range.max).contains(x)).map(Value::from),
            _ => self.position(value).map(|position| self.at(position)),
        }
    }

    /// The value if the domain holds it, and otherwise the nearest number that it does.
    pub(crate) fn nearest(&self, value: &Value) -> Option<Value> {
        let clamped = match &self.0 {
            Kind::Continuous(range) => value.as_f64().map(|number| number.clamp(range.min, range.max).into()),
            Kind::Stepped(ladder) => value.as_f64().map(|number| ladder.value(ladder.nearest(number))),
            Kind::Choice(_) | Kind::Grid(_) | Kind::Derived(_) => None,
        };
        self.member(value).or(clamped)
    }

    /// The same value, as the declared type where it can be.
    pub(crate) fn normalize(&self, value: &Value) -> Value {
        let typed = match &self.0 {
            Kind::Continuous(_) => value.as_f64().map(Value::from),
            Kind::Stepped(ladder) => value.as_f64().map(|number| ladder.typed(number)),
            Kind::Choice(_) | Kind::Grid(_) => self.member(value),
            Kind::Derived(_) => None,
        };
        typed.unwrap_or_else(|| value.clone())
    }

    pub(crate) fn draw(&self, dice: &mut Dice) -> Value {
        match &self.0 {
            Kind::Continuous(range) => range.quantile(dice.fraction()).into(),
            _ => self.at(Deal { key: dice.bits(), rank: 0 }.positions(&[self])[0]),
        }
    }

    /// A value near this one, unless this one is of the wrong type or not listed.
    pub(crate) fn perturb(&self, value: &Value, factors: &[f64], dice: &mut Dice) -> Option<Value> {
        match &self.0 {
            Kind::Continuous(range) => Some(range.scale(value.as_f64()?, *dice.pick(factors)?).into()),
            Kind::Stepped(ladder) => Some(ladder.value(ladder.scale(value.as_f64()?, *dice.pick(factors)?))),
            Kind::Choice(_) | Kind::Grid(_) => {
                let position = self.position(value)?;
                let neighbour = if dice.chance(0.5) { position + 1 } else { position.saturating_sub(1) };
                Some(self.at(neighbour.min(self.len()? - 1)))
            }
            Kind::Derived(_) => None,
        }
    }
}

/// Values as coordinates, for models and quasi-random sequences.
#[expect(
    clippy::cast_precision_loss,
    clippy::cast_possible_truncation,
    clippy::cast_sign_loss,
    reason = "lists are short, and casts saturate"
)]
impl Domain {
    /// Constants and derived values have none.
    pub(crate) fn axis(&self) -> Option<Axis> {
        match &self.0 {
            _ if self.len() == Some(1) => None,
            Kind::Choice(values) | Kind::Grid(values) => Some(Axis::Category(values.len() as u64)),
            _ => Some(Axis::Number),
        }
    }

    /// The least and the greatest, of a range or of three or more listed numbers. A normal distribution has none.
    pub(crate) fn ends(&self) -> Option<[f64; 2]> {
        match &self.0 {
            Kind::Continuous(range) => {
                (!matches!(range.spread, Spread::Normal { .. })).then_some([range.min, range.max])
            }
            Kind::Stepped(ladder) if ladder.len() > 2 && !matches!(ladder.bounds.spread, Spread::Normal { .. }) => {
                Some([ladder.value(0).as_f64()?, ladder.value(ladder.len() - 1).as_f64()?])
            }
            Kind::Choice(values) | Kind::Grid(values) if values.len() > 2 => {
                values.iter().try_fold([f64::MAX, f64::MIN], |[least, most], it| {
                    Some([least.min(it.as_f64()?), most.max(it.as_f64()?)])
                })
            }
            _ => None,
        }
    }

    /// Where the value lies on the axis, unless it is of the wrong type or not listed.
    pub(crate) fn encode(&self, value: &Value) -> Option<f64> {
        match &self.0 {
            Kind::Continuous(range) => Some(range.share(value.as_f64()?)),
            Kind::Stepped(ladder) => {
                let [from, to] = ladder.shares(ladder.nearest(value.as_f64()?));
                Some(from.midpoint(to))
            }
            _ => self.position(value).map(|position| position as f64),
        }
    }

    /// The value nearest to a place on the axis.
    pub(crate) fn decode(&self, coordinate: f64) -> Value {
        match &self.0 {
            Kind::Choice(values) | Kind::Grid(values) => values[(coordinate as usize).min(values.len() - 1)].clone(),
            _ => self.quantile(coordinate),
        }
    }

    /// The stretch of the axis that decodes to the same step as this place.
    pub(crate) fn step_around(&self, coordinate: f64) -> Option<[f64; 2]> {
        if let Kind::Stepped(ladder) = &self.0 { Some(ladder.shares(ladder.quantile(coordinate))) } else { None }
    }

    /// The value that this share of all draws lies below.
    pub(crate) fn quantile(&self, share: f64) -> Value {
        match &self.0 {
            Kind::Continuous(range) => range.quantile(share).into(),
            _ => self.at(self.quantile_position(share)),
        }
    }

    pub(crate) fn quantile_position(&self, share: f64) -> u64 {
        if let Kind::Stepped(ladder) = &self.0 {
            return ladder.quantile(share);
        }
        let len = self.len().expect("only lists and steps have positions");
        ((share * len as f64) as u64).min(len - 1)
    }
}

fn check_range<T: Copy + Default + PartialOrd>(min: T, max: T, log: bool, step: Option<T>) -> Result<(), DomainError> {
    let zero = T::default();
    if min > max {
        Err(DomainError::Reversed)
    } else if log && min <= zero {
        Err(DomainError::LogOfNonPositive)
    } else if step.is_some_and(|step| step <= zero) {
        Err(DomainError::NonPositiveStep)
    } else {
        Ok(())
    }
}

fn check_list(values: &[Value]) -> Result<(), DomainError> {
    if values.is_empty() {
        return Err(DomainError::Empty);
    }
    let repeated =
        values.iter().enumerate().find(|(i, value)| values[..*i].iter().any(|other| same_value(value, other)));
    repeated.map_or(Ok(()), |(_, value)| Err(DomainError::Repeated(value.clone())))
}

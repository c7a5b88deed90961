//! The values that one parameter can take.

use serde_json::Value;

use crate::{
    dice::Dice,
    range::{Interval, Ladder},
    shuffle,
};

/// Integers up to this size survive every JSON reader.
const MAX_INTEGER: i64 = 1_000_000_000_000_000;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DomainError {
    #[error("min, max and step must be finite")]
    NotFinite,
    #[error("min must not be above max")]
    Reversed,
    #[error("min must be above 0 on a log scale")]
    LogOfNonPositive,
    #[error("step must be above 0")]
    NonPositiveStep,
    #[error("step is too small for this range")]
    StepTooSmall,
    #[error("min and max must be between -{MAX_INTEGER} and {MAX_INTEGER}")]
    IntegerTooLarge,
    #[error("the list needs at least one value")]
    Empty,
    #[error("{0} is listed twice")]
    Repeated(Value),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Domain(Kind);

#[derive(Clone, Debug, PartialEq)]
enum Kind {
    Continuous(Interval),
    Stepped(Ladder),
    Choice(Vec<Value>),
    Grid(Vec<Value>),
}

impl Domain {
    /// Floats from `min` to `max`, both included. With a step: `min`, `min + step` and so on, up to `max`.
    pub fn float(min: f64, max: f64, log: bool, step: Option<f64>) -> Result<Self, DomainError> {
        if ![min, max].into_iter().chain(step).all(f64::is_finite) {
            return Err(DomainError::NotFinite);
        }
        check_range(min, max, log, step)?;
        let bounds = Interval { min, max, log };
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

    pub(crate) fn is_grid(&self) -> bool {
        matches!(self.0, Kind::Grid(_))
    }

    /// A clone can't differ from its donor in a grid or a constant.
    pub(crate) fn can_mutate(&self) -> bool {
        !self.is_grid() && self.len() != Some(1)
    }

    /// How many values there are, unless they are continuous.
    pub(crate) fn len(&self) -> Option<u64> {
        match &self.0 {
            Kind::Continuous(_) => None,
            Kind::Stepped(ladder) => Some(ladder.len()),
            Kind::Choice(values) | Kind::Grid(values) => Some(values.len() as u64),
        }
    }

    /// The value at a position below [`Self::len`].
    pub(crate) fn at(&self, position: u64) -> Value {
        match &self.0 {
            Kind::Continuous(_) => unreachable!("a continuous range has no positions"),
            Kind::Stepped(ladder) => ladder.value(position),
            Kind::Choice(values) | Kind::Grid(values) => {
                values[usize::try_from(position).expect("a position in a list")].clone()
            }
        }
    }

    pub(crate) fn position(&self, value: &Value) -> Option<u64> {
        match &self.0 {
            Kind::Continuous(_) => None,
            Kind::Stepped(ladder) => ladder.position(value.as_f64()?),
            Kind::Choice(values) | Kind::Grid(values) => {
                values.iter().position(|listed| same(listed, value)).map(|position| position as u64)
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

    /// The same value, as the declared type where it can be.
    pub(crate) fn normalize(&self, value: &Value) -> Value {
        let typed = match &self.0 {
            Kind::Continuous(_) => value.as_f64().map(Value::from),
            Kind::Stepped(ladder) => value.as_f64().map(|number| ladder.typed(number)),
            Kind::Choice(_) | Kind::Grid(_) => self.member(value),
        };
        typed.unwrap_or_else(|| value.clone())
    }

    pub(crate) fn draw(&self, dice: &mut Dice) -> Value {
        match &self.0 {
            Kind::Continuous(range) => range.draw(dice).into(),
            _ => self.at(shuffle::nth(&[self], dice.bits(), 0)[0]),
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
        }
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
    let repeated = values.iter().enumerate().find(|(i, value)| values[..*i].iter().any(|other| same(value, other)));
    repeated.map_or(Ok(()), |(_, value)| Err(DomainError::Repeated(value.clone())))
}

/// Equality that takes 1 and 1.0 for one number, as the API server does.
fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        _ => a == b,
    }
}

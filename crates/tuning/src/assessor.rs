//! Works out what a report says of `objective.others` and `objective.constraints`.

use cultivar_model::{Assessment, Criteria, Metrics, Objective, Others, score};

use crate::{
    Params,
    expression::{EvaluationError, Expression, ExpressionError},
    stopping::{bind, unknown_parameter},
};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("objective.constraints[{index}]: {error}")]
pub struct ConstraintError {
    pub index: usize,
    pub error: ExpressionError,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Assessor {
    others: Vec<String>,
    constraints: Vec<Expression>,
}

/// A report, with all that a constraint may read.
#[derive(Clone, Copy)]
pub struct Measured<'a> {
    pub iteration: u64,
    pub params: &'a Params,
    pub metrics: &'a Metrics,
}

impl Assessor {
    pub fn compile(criteria: &Criteria) -> Result<Self, ConstraintError> {
        let compile = |(index, text): (_, &String)| {
            Expression::compile(text).and_then(Expression::unchained).map_err(|error| ConstraintError { index, error })
        };
        Ok(Self {
            others: criteria.others.iter().map(|other| other.metric.clone()).collect(),
            constraints: criteria.constraints.iter().enumerate().map(compile).collect::<Result<_, _>>()?,
        })
    }

    pub fn is_idle(&self) -> bool {
        self.others.is_empty() && self.constraints.is_empty()
    }

    /// The metrics that constraints read by their bare names, each with the position of its constraint.
    pub fn metrics(&self) -> impl Iterator<Item = (usize, &str)> {
        let paths =
            self.constraints.iter().enumerate().flat_map(|(index, it)| it.paths().map(move |path| (index, path)));
        paths.filter(|(_, path)| *path != "iteration" && !matches!(path.split('.').next(), Some("params" | "metrics")))
    }

    /// The first `params.name` that isn't declared, with the position of its constraint.
    pub fn unknown_parameter(&self, declared: &[&str]) -> Option<(usize, &str)> {
        unknown_parameter(&self.constraints, declared)
    }

    /// The report's score, if it is finite and is known to meet every constraint. No other may be called best.
    pub fn feasible_score(&self, objective: &Objective, report: Measured) -> Option<f64> {
        objective.score_of(report.metrics).filter(|_| self.is_feasible(report) == Some(true))
    }

    /// Unknown if it breaks no constraint, and one can't be worked out.
    pub fn is_feasible(&self, report: Measured) -> Option<bool> {
        verdict(self.excess(report))
    }

    pub fn others(&self, metrics: &Metrics) -> Others {
        self.others.iter().filter_map(|name| Some((name.clone(), score(metrics, name)?))).collect()
    }

    /// Nothing if there are no criteria, or the report lacks the objective.
    pub fn assess(&self, objective: &Objective, report: Measured) -> Option<Assessment> {
        if self.is_idle() || !report.metrics.contains_key(&objective.metric) {
            return None;
        }
        let excess: Vec<_> = self.excess(report).collect();
        Some(Assessment {
            iteration: report.iteration,
            score: objective.score_of(report.metrics),
            others: self.others(report.metrics),
            feasible: verdict(excess.iter().cloned()),
            excess: excess.into_iter().map(Result::unwrap_or_default).collect(),
        })
    }

    /// Why a report that has the objective can't be assessed in full, and what follows from that.
    pub fn gap(&self, report: Measured) -> Option<String> {
        let mut outcomes = self.constraints.iter().zip(self.excess(report));
        let of_constraint = outcomes.find_map(|(constraint, excess)| {
            let cause = excess.err()?;
            Some(format!("the constraint `{constraint}` can't be worked out ({cause}), so that result can't be best"))
        });
        of_constraint.or_else(|| {
            let name =
                self.others.iter().find(|name| !report.metrics.get(*name).is_some_and(cultivar_model::is_number))?;
            Some(format!("the objective {name:?} has no number, so that result can't be on the front"))
        })
    }

    fn excess<'a>(&'a self, report: Measured<'a>) -> impl Iterator<Item = Result<f64, EvaluationError>> + 'a {
        let Measured { iteration, params, metrics } = report;
        self.constraints.iter().map(move |it| it.excess_where(|path| bind(path, iteration, params, metrics)))
    }
}

fn verdict(excess: impl Iterator<Item = Result<f64, EvaluationError>>) -> Option<bool> {
    let mut is_known = true;
    for outcome in excess {
        match outcome {
            Ok(excess) if excess > 0.0 => return Some(false),
            outcome => is_known &= outcome.is_ok(),
        }
    }
    is_known.then_some(true)
}

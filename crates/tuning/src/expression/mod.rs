//! CEL expressions over parameters and metrics.
//!
//! The language is CEL with one kind of number, because JSON can't be trusted to keep 2 and 2.0 apart: integers and
//! floats mix in every operator, `/` never truncates, and a whole result is an integer.

mod cost;
mod functions;
mod margin;
mod rewrite;
mod size;
mod values;

use std::{collections::BTreeMap, fmt, sync::Arc, thread};

use cel::{Context, ExecutionError, IdedExpr, ParseErrors, parser::Parser};
use serde_json::Value;

use self::rewrite::Reference;
pub(crate) use self::{
    cost::Estimate,
    size::Size,
    values::{find, overlaps, within},
};
use crate::Params;

/// In characters.
pub const MAX_LENGTH: usize = 1024;

/// An evaluation that could take more steps than this is not begun.
const MAX_STEPS: u64 = 200_000;

/// Parsing and evaluation recurse, so this bounds the stack that they take.
const MAX_DEPTH: u16 = 32;

/// Without optimisation the parser takes about 150 KiB a level, which is too much for a thread's usual 2 MiB.
const PARSER_STACK: usize = 16 << 20;

/// Why some text is no expression.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ExpressionError(String);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EvaluationError {
    /// The result depends on a name that has no value.
    #[error("{0} has no value")]
    Missing(String),
    #[error("{0}")]
    Failed(String),
}

/// Cloning is cheap.
#[derive(Clone)]
pub struct Expression(Arc<Compiled>);

struct Compiled {
    source: String,
    tree: IdedExpr,
    references: Vec<Reference>,
}

/// What a name stands for, and how its text is to be read.
pub(crate) enum Binding {
    Plain(Value),
    /// The texts NaN, Infinity and -Infinity are numbers here.
    Reported(Value),
}

impl Binding {
    fn size(&self) -> Size {
        let (Self::Plain(value) | Self::Reported(value)) = self;
        Size::of(value)
    }
}

impl Expression {
    pub fn compile(source: &str) -> Result<Self, ExpressionError> {
        if source.trim().is_empty() {
            return Err(ExpressionError("the expression is empty".to_owned()));
        }
        if source.chars().count() > MAX_LENGTH {
            return Err(ExpressionError(format!("the expression is longer than {MAX_LENGTH} characters")));
        }
        let mut tree = parse(source)?;
        let references = rewrite::prepare(&mut tree).map_err(ExpressionError)?;
        let expression = Self(Arc::new(Compiled { source: source.to_owned(), tree, references }));
        expression.check_cost(|_| Size::default()).map_err(ExpressionError)?;
        Ok(expression)
    }

    /// Refuses `a < b < c`, which CEL would take for a comparison of true or false with `c`.
    pub(crate) fn unchained(self) -> Result<Self, ExpressionError> {
        if margin::is_chain(&self.0.tree) {
            return Err(ExpressionError("comparisons can't be chained; write a < b && b < c".to_owned()));
        }
        Ok(self)
    }

    /// The value, with each parameter known as `name` and as `params.name`. It must be one that JSON can hold.
    pub fn evaluate(&self, params: &Params) -> Result<Value, EvaluationError> {
        values::to_json(&self.run(|path| parameter(params, path))?).map_err(EvaluationError::Failed)
    }

    /// As [`Self::evaluate`], for an expression that must be true or false.
    pub fn holds(&self, params: &Params) -> Result<bool, EvaluationError> {
        self.holds_where(|path| parameter(params, path))
    }

    /// The dotted names that it reads, each without a leading `params.`.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.paths().map(without_params)
    }

    /// Whether the result may depend on this parameter.
    pub fn reads(&self, parameter: &str) -> bool {
        self.names().any(|name| overlaps(name, parameter))
    }

    /// The first name that is none of these parameters, no part of one, and no group of them.
    pub fn unknown_name(&self, declared: &[&str]) -> Option<&str> {
        self.names().find(|name| !name.is_empty() && !declared.iter().any(|parameter| overlaps(name, parameter)))
    }

    /// The names as they are written, but with `a["b"]` as `a.b`.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.references.iter().map(|reference| reference.path.as_str())
    }

    /// Whether it asks `has` of this parameter, and so can do without it.
    pub(crate) fn tests_for(&self, parameter: &str) -> bool {
        self.0.references.iter().any(|it| it.is_tested && overlaps(without_params(&it.path), parameter))
    }

    /// The worst case for parameters of these sizes.
    pub(crate) fn estimate(&self, parameters: &BTreeMap<&str, Size>) -> Estimate {
        self.estimate_where(|position| Size::find(parameters, without_params(&self.0.references[position].path)))
    }

    /// `size` is given the position of each reference.
    fn estimate_where(&self, size: impl Fn(usize) -> Size) -> Estimate {
        let variables = self.0.references.iter().enumerate().map(|(position, it)| (&*it.variable, size(position)));
        cost::estimate(&self.0.tree, variables.collect())
    }

    fn check_cost(&self, size: impl Fn(usize) -> Size) -> Result<(), String> {
        match self.estimate_where(size).steps {
            ..=MAX_STEPS => Ok(()),
            steps => Err(format!("the expression could take {steps} steps, and the limit is {MAX_STEPS}")),
        }
    }

    pub(crate) fn holds_where(&self, scope: impl Fn(&str) -> Option<Binding>) -> Result<bool, EvaluationError> {
        match self.run(scope)? {
            cel::Value::Bool(holds) => Ok(holds),
            other => Err(EvaluationError::Failed(format!("it gives {}, not true or false", values::kind(&other)))),
        }
    }

    /// How far a condition is from holding: above 0 if it is false. Without a margin to go by, that is 1 or -1.
    pub(crate) fn excess_where(&self, scope: impl Fn(&str) -> Option<Binding>) -> Result<f64, EvaluationError> {
        let holds = self.holds_where(&scope)?;
        let margin = margin::margin(&self.0.tree, &self.bind(scope)?);
        Ok(if holds { margin.unwrap_or(-1.0).min(0.0) } else { margin.unwrap_or(1.0).max(f64::MIN_POSITIVE) })
    }

    fn run(&self, scope: impl Fn(&str) -> Option<Binding>) -> Result<cel::Value, EvaluationError> {
        self.bind(scope)?.resolve(&self.0.tree).map_err(|error| self.explain(error))
    }

    fn bind(&self, scope: impl Fn(&str) -> Option<Binding>) -> Result<Context<'static, 'static>, EvaluationError> {
        let bindings: Vec<_> = self.paths().map(scope).collect();
        self.check_cost(|position| bindings[position].as_ref().map(Binding::size).unwrap_or_default())
            .map_err(EvaluationError::Failed)?;
        let mut context = functions::LIBRARY.new_inner_scope();
        for (reference, binding) in self.0.references.iter().zip(bindings) {
            context.add_variable_from_value(&reference.presence_variable, binding.is_some());
            // A name without a value stays unbound, so that `true || missing` and `missing || true` are still true.
            if let Some(binding) = binding {
                context.add_variable_from_value(&reference.variable, values::from_binding(&binding));
            }
        }
        Ok(context)
    }

    fn explain(&self, error: ExecutionError) -> EvaluationError {
        match error {
            ExecutionError::UndeclaredReference(variable) => {
                match self.0.references.iter().find(|reference| reference.variable == *variable) {
                    Some(reference) => EvaluationError::Missing(reference.path.clone()),
                    None => EvaluationError::Failed(format!("{variable} can't be called that way")),
                }
            }
            ExecutionError::NoSuchKey(key) => EvaluationError::Missing(key.to_string()),
            ExecutionError::FunctionError { function, message } => {
                EvaluationError::Failed(format!("{function} {message}"))
            }
            ExecutionError::NoSuchOverload(call) => {
                // The parser marks operators as `@in` or `_[_]`.
                let (name, kinds) = (call.function().replace(['@', '_'], ""), call.argument_types().join(" and "));
                EvaluationError::Failed(format!("{name} can't be applied to {kinds}"))
            }
            other => EvaluationError::Failed(other.to_string()),
        }
    }
}

/// On a thread of its own, so that no text can overflow the caller's stack or unwind through it.
fn parse(source: &str) -> Result<IdedExpr, ExpressionError> {
    let parse = || Parser::new().max_recursion_depth(MAX_DEPTH).parse(source).map_err(|errors| syntax_error(&errors));
    thread::scope(|scope| {
        let parser = thread::Builder::new().stack_size(PARSER_STACK).spawn_scoped(scope, parse);
        let parser = parser.map_err(|error| ExpressionError(format!("the parser could not be started: {error}")))?;
        parser.join().unwrap_or_else(|_| Err(ExpressionError("the expression is not CEL".to_owned())))
    })
}

fn too_deep() -> String {
    format!("the expression is nested more than {MAX_DEPTH} deep")
}

fn parameter(params: &Params, path: &str) -> Option<Binding> {
    find(params, without_params(path)).map(Binding::Plain)
}

fn without_params(path: &str) -> &str {
    within(path, "params").unwrap_or(path)
}

/// The first error alone, because the others mostly follow from it.
fn syntax_error(errors: &ParseErrors) -> ExpressionError {
    let Some(error) = errors.errors.first() else { return ExpressionError("the expression is not CEL".to_owned()) };
    if errors.to_string().to_lowercase().contains("recursion") {
        return ExpressionError(too_deep());
    }
    // What follows "expecting" is a list of the grammar's tokens.
    let problem = error.msg.trim_start_matches("Syntax error: ").split(" expecting {").next().unwrap_or_default();
    let (line, column) = error.pos;
    let line = if line > 1 { format!("line {line}, ") } else { String::new() };
    ExpressionError(format!("syntax error at {line}column {column}: {problem}"))
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.0.source == other.0.source
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.source)
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Expression").field(&self.0.source).finish()
    }
}

//! A document whose settings are taken out one by one, and what both converters make of ranges.

use anyhow::{Context, bail, ensure};
use serde_json::{Number, Value, json};

/// ASHA ends trials at its `maxIterations`, and neither tool's hyperband does.
pub const NO_LIMIT: u64 = 1_000_000;
/// Where the source would go on for ever.
pub const SAMPLES: u64 = 50;
const LONGEST_GRID: u32 = 1024;

pub struct Source {
    rest: Value,
    notes: Vec<String>,
}

impl Source {
    pub fn new(document: Value) -> Self {
        Self { rest: document, notes: Vec::new() }
    }

    /// `at` is a JSON pointer.
    pub fn peek(&self, at: &str) -> &Value {
        self.rest.pointer(at).unwrap_or(&Value::Null)
    }

    pub fn take(&mut self, at: &str) -> Value {
        self.rest.pointer_mut(at).map(Value::take).unwrap_or_default()
    }

    pub fn text(&mut self, at: &str) -> Option<String> {
        self.peek(at).is_string().then(|| self.take(at).as_str().map(str::to_owned))?
    }

    /// Katib writes numbers as text.
    pub fn number(&mut self, at: &str) -> anyhow::Result<Option<f64>> {
        let value = self.take(at);
        let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|it: &f64| it.is_finite());
        ensure!(value.is_null() || number.is_some(), "{} must be a number, not {value}", field(at));
        Ok(number)
    }

    pub fn needed_number(&mut self, at: &str) -> anyhow::Result<f64> {
        self.number(at)?.with_context(|| format!("{} is missing", field(at)))
    }

    pub fn length(&self, at: &str) -> usize {
        self.peek(at).as_array().map_or(0, Vec::len)
    }

    pub fn note(&mut self, at: &str, text: impl std::fmt::Display) {
        self.notes.push(if at.is_empty() { text.to_string() } else { format!("{}: {text}", field(at)) });
    }

    /// A parameter of listed values, less its name. Kubernetes would store `1.0` as `1`.
    pub fn listed(&mut self, at: &str, values: &[Value], is_grid: bool) -> Value {
        let numbers = || values.iter().flat_map(numbers_in);
        let whole_float = numbers().find(|it| it.is_f64() && it.as_f64().is_some_and(|it| it.fract() == 0.0));
        let integer = numbers().find(|it| !it.is_f64() && it.as_u64() != Some(0));
        // An integer inside a list or a map is most likely a size, which must stay one.
        let is_nested = values.iter().any(|value| value.is_array() || value.is_object());
        let is_float = whole_float.is_some() && !(is_nested && integer.is_some());
        if let Some((float, integer)) = whole_float.zip(integer) {
            let change = if is_float {
                format!("{integer} becomes {integer}.0")
            } else {
                format!("{float} becomes {}", float.as_f64().unwrap_or_default())
            };
            self.note(at, format_args!("{change}, as a parameter can't have both integers and whole floats"));
        }
        json!({if is_grid { "grid" } else { "choice" }: values, "type": is_float.then_some("Float")})
    }

    pub fn finish(mut self) -> Vec<String> {
        let rest = self.rest.take();
        self.name_leftovers("", &rest);
        self.notes
    }

    fn name_leftovers(&mut self, at: &str, value: &Value) {
        match value {
            Value::Null => {}
            Value::Object(fields) => {
                for (name, inner) in fields {
                    self.name_leftovers(&child(at, name), inner);
                }
            }
            Value::Array(items) if items.iter().all(|item| item.is_object() || item.is_null()) => {
                for (position, item) in items.iter().enumerate() {
                    self.name_leftovers(&format!("{at}/{position}"), item);
                }
            }
            _ => self.note(at, format_args!("{value} has no equivalent, and is left out")),
        }
    }
}

pub fn child(at: &str, name: &str) -> String {
    format!("{at}/{}", name.replace('~', "~0").replace('/', "~1"))
}

/// `/a/0/b` as `a[0].b`.
pub fn field(at: &str) -> String {
    let part = |part: &str| match part.parse::<usize>() {
        Ok(position) => format!("[{position}]"),
        Err(_) => format!(".{}", part.replace("~1", "/").replace("~0", "~")),
    };
    at.split('/').skip(1).map(part).collect::<String>().trim_start_matches('.').to_owned()
}

/// Without a fraction, it is written as an integer.
pub fn plain_number(number: f64) -> Value {
    number.to_string().parse::<i64>().map_or_else(|_| json!(number), Value::from)
}

pub struct Range {
    pub is_whole: bool,
    pub min: f64,
    pub max: f64,
    pub step: Option<f64>,
    pub log: bool,
}

impl Range {
    /// A parameter, less its name.
    pub fn parameter(&self, at: &str, is_grid: bool) -> anyhow::Result<Value> {
        let Self { is_whole, min, max, step, log } = *self;
        if !is_grid {
            let (min, max, step) = (plain_number(min), plain_number(max), step.map(plain_number));
            let range = json!({"min": min, "max": max, "step": step, "log": log.then_some(true)});
            return Ok(if is_whole { json!({"int": range}) } else { json!({"float": range}) });
        }
        let Some(step) = step.or(is_whole.then_some(1.0)).filter(|step| *step > 0.0) else {
            bail!("{} needs a step to be part of a grid", field(at));
        };
        let all = (0..=LONGEST_GRID).map(|count| tidy_sum(min, f64::from(count) * step));
        let values: Vec<_> = all.take_while(|value| *value <= max).map(plain_number).collect();
        Ok(json!({"grid": values, "type": (!is_whole).then_some("Float")}))
    }
}

/// Without the error of adding fractions.
pub fn tidy(number: f64) -> f64 {
    format!("{number:.12e}").parse().unwrap_or(number)
}

/// The error of a sum goes by its larger term. Near zero it would be all that is left.
#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "a count of digits")]
fn tidy_sum(a: f64, b: f64) -> f64 {
    let decimals = (12.0 - a.abs().max(b.abs()).log10().floor()).clamp(0.0, 340.0) as usize;
    format!("{:.decimals$}", a + b).parse().unwrap_or(a + b)
}

fn numbers_in(value: &Value) -> Vec<&Number> {
    match value {
        Value::Array(items) => items.iter().flat_map(numbers_in).collect(),
        Value::Object(fields) => fields.values().flat_map(numbers_in).collect(),
        _ => value.as_number().into_iter().collect(),
    }
}

/// How many trials the grids make.
pub fn grid_size(parameters: &[Value]) -> f64 {
    let lengths = parameters.iter().filter_map(|parameter| parameter["grid"].as_array()).map(Vec::len);
    lengths.map(|length| f64::from(u32::try_from(length).unwrap_or(u32::MAX))).product()
}

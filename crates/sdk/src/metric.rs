//! The values that a report can hold.

use cultivar_protocol::{Metrics, metric_value};
use serde_json::Value;

/// One reported value: a number, finite or not, a boolean or text.
#[derive(Clone, Debug, PartialEq)]
pub struct Metric(Value);

impl From<f64> for Metric {
    fn from(number: f64) -> Self {
        Self(metric_value(number))
    }
}

impl From<f32> for Metric {
    fn from(number: f32) -> Self {
        f64::from(number).into()
    }
}

macro_rules! as_json {
    ($($kind:ty),*) => {$(
        impl From<$kind> for Metric {
            fn from(value: $kind) -> Self {
                Self(value.into())
            }
        }
    )*};
}

as_json!(i32, i64, u32, u64, usize, bool, &str, String, Value);

pub(crate) fn collect(metrics: impl IntoIterator<Item = (impl Into<String>, impl Into<Metric>)>) -> Metrics {
    metrics.into_iter().map(|(name, value)| (name.into(), value.into().0)).collect()
}

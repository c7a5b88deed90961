//! Durations and sizes, which keep the spelling that they were given.
//!
//! Whatever the CRD's rules let through must parse here, or the whole Experiment would be unreadable.

use std::{borrow::Cow, str::FromStr, time::Duration};

use cultivar_tuning::scheduler::Span;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

const IS_DURATION: &str = "self.matches('^([0-9]{1,7}(ms|s|m|h|d))+$')";

/// A duration such as `90s` or `1h30m`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct TimeSpan {
    text: String,
    duration: Duration,
}

impl TimeSpan {
    pub fn duration(&self) -> Duration {
        self.duration
    }
}

impl TryFrom<String> for TimeSpan {
    type Error = humantime::DurationError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Ok(Self { duration: humantime::parse_duration(&text)?, text })
    }
}

impl From<TimeSpan> for String {
    fn from(span: TimeSpan) -> Self {
        span.text
    }
}

impl JsonSchema for TimeSpan {
    fn schema_name() -> Cow<'static, str> {
        "TimeSpan".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "maxLength": 32, "x-kubernetes-validations": [{
            "rule": IS_DURATION,
            "message": "must be a duration in whole ms, s, m, h or d, such as 90s or 1h30m",
        }]})
    }
}

/// An amount of training: a number of iterations, or a duration.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum TrainingSpan {
    Iterations(u64),
    Time(TimeSpan),
}

impl From<&TrainingSpan> for Span {
    fn from(span: &TrainingSpan) -> Self {
        match span {
            TrainingSpan::Iterations(count) => Self::Iterations(*count),
            TrainingSpan::Time(time) => Self::Time(time.duration()),
        }
    }
}

impl JsonSchema for TrainingSpan {
    fn schema_name() -> Cow<'static, str> {
        "TrainingSpan".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-int-or-string": true, "maxLength": 32, "x-kubernetes-validations": [{
            "rule": format!("type(self) == int ? self >= 0 : {IS_DURATION}"),
            "message": "must be a number of iterations, or a duration such as 90s or 1h30m",
        }]})
    }
}

/// A number of bytes, written as a Kubernetes quantity such as `500Mi` or `1.5G`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Quantity", into = "String")]
pub struct ByteSize {
    text: String,
    bytes: u64,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a size such as 500Mi or 2G")]
pub struct ParseSizeError(String);

impl ByteSize {
    pub fn bytes(&self) -> u64 {
        self.bytes
    }
}

impl FromStr for ByteSize {
    type Err = ParseSizeError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (number, suffix) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
            let power = |suffixes: [&str; 6]| (0..).zip(suffixes).find_map(|(n, known)| (known == suffix).then_some(n));
            let decimal = power(["", "k", "M", "G", "T", "P"]).map(|power| 1000u128.pow(power));
            let binary = power(["", "Ki", "Mi", "Gi", "Ti", "Pi"]).map(|power| 1024u128.pow(power));
            let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
            let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
            let scale = 10u128.checked_pow(fraction.len().try_into().ok()?)?;
            Some(u64::try_from(digits.saturating_mul(decimal.or(binary)?) / scale).unwrap_or(u64::MAX))
        };
        parse().map(|bytes| Self { text: text.to_owned(), bytes }).ok_or_else(|| ParseSizeError(text.to_owned()))
    }
}

impl TryFrom<Quantity> for ByteSize {
    type Error = ParseSizeError;

    fn try_from(quantity: Quantity) -> Result<Self, Self::Error> {
        quantity.0.parse()
    }
}

impl From<ByteSize> for String {
    fn from(size: ByteSize) -> Self {
        size.text
    }
}

impl JsonSchema for ByteSize {
    fn schema_name() -> Cow<'static, str> {
        "ByteSize".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-int-or-string": true, "maxLength": 32, "x-kubernetes-validations": [{
            "rule": "type(self) == int ? self >= 0 : self.matches('^[0-9]+([.][0-9]+)?(k|Ki|[MGTP]i?)?$')",
            "message": "must be a number of bytes, such as 500Mi or 2G",
        }]})
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn sizes_are_read_as_kubernetes_reads_them() {
        let sizes = [(json!("1Gi"), 1 << 30), (json!("1.5k"), 1500), (json!("0.5Mi"), 1 << 19), (json!(4096), 4096)];
        for (written, bytes) in sizes {
            assert_eq!(from_value::<ByteSize>(written).unwrap().bytes(), bytes);
        }
    }

    #[test]
    fn a_size_beyond_any_disk_means_no_limit() {
        assert_eq!(format!("{}Pi", "9".repeat(30)).parse::<ByteSize>().unwrap().bytes(), u64::MAX);
    }

    #[test]
    fn other_text_is_no_size() {
        for text in ["", "Gi", "1GB", "-1", "1.2.3", "5m"] {
            assert_eq!(text.parse::<ByteSize>(), Err(ParseSizeError(text.to_owned())));
        }
    }

    #[test]
    fn durations_keep_their_spelling() {
        let longest = "9999999d".repeat(4);
        for (text, ms) in [("1h30m", 5_400_000), ("250ms", 250), ("0s", 0), (&longest, 4 * 9_999_999 * 86_400_000)] {
            let span: TimeSpan = from_value(json!(text)).unwrap();
            assert_eq!(span.duration(), Duration::from_millis(ms));
            assert_eq!(json!(span), text);
        }
    }
}

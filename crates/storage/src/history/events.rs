//! TensorBoard's event file: `Event` protocol buffers in TFRecord frames.

use cultivar_model::results::{Row, json::seconds, table::flatten};
use prost::Message;
use serde_json::Value;

/// The fields that we use of TensorFlow's message of this name, as with the two below.
#[derive(Message)]
struct Event {
    #[prost(double, tag = "1")]
    wall_time: f64,
    #[prost(uint64, tag = "2")]
    step: u64,
    #[prost(string, optional, tag = "3")]
    file_version: Option<String>,
    #[prost(message, optional, tag = "5")]
    summary: Option<Summary>,
}

#[derive(Message)]
struct Summary {
    #[prost(message, repeated, tag = "1")]
    values: Vec<Scalar>,
}

#[derive(Message)]
struct Scalar {
    #[prost(string, tag = "1")]
    tag: String,
    /// Optional so that a zero is written too.
    #[prost(float, optional, tag = "2")]
    simple_value: Option<f32>,
}

pub fn file<'a>(events: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut file = frame(&Event { file_version: Some("brain.Event:2".into()), ..Event::default() });
    events.for_each(|event| file.extend_from_slice(event));
    file
}

/// The row's numeric metrics, and its numeric parameters under `params/`, where they show a PBT schedule.
pub fn encode(row: &Row) -> Vec<u8> {
    let mut scalars = flatten(row.metrics.iter().map(|(name, value)| (name.as_str(), value)));
    for (name, value) in &row.params {
        scalars.entry(format!("params/{name}")).or_insert(value);
    }
    let values =
        scalars.into_iter().filter_map(|(tag, value)| Some(Scalar { tag, simple_value: Some(number(value)?) }));
    let summary = Some(Summary { values: values.collect() });
    frame(&Event { wall_time: seconds(row.at_ms - row.at_ms % 1000), step: row.iteration, file_version: None, summary })
}

fn number(value: &Value) -> Option<f32> {
    match value {
        #[expect(clippy::cast_possible_truncation, reason = "the format has single precision")]
        Value::Number(number) => number.as_f64().map(|number| number as f32),
        Value::Bool(flag) => Some(f32::from(*flag)),
        Value::String(text) if matches!(text.as_str(), "NaN" | "Infinity" | "-Infinity") => text.parse().ok(),
        _ => None,
    }
}

fn frame(event: &Event) -> Vec<u8> {
    let masked_crc = |bytes| crc_fast::crc32_iscsi(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes();
    let data = event.encode_to_vec();
    let length = (data.len() as u64).to_le_bytes();
    [&length[..], &masked_crc(&length), &data, &masked_crc(&data)].concat()
}

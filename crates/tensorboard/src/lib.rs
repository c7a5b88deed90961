//! TensorBoard's event file: `Event` protocol buffers in TFRecord frames. Each function gives bytes to add to one.

mod hparams;

use cultivar_model::{
    Params, is_number,
    results::{Row, json::seconds, table::flatten},
};
use prost::Message;
use serde_json::Value;

/// `SessionLog.START`.
const START: i32 = 1;

/// The fields that we use of TensorFlow's message of this name, as with those below.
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
    #[prost(message, optional, tag = "7")]
    session_log: Option<SessionLog>,
}

#[derive(Message)]
struct SessionLog {
    #[prost(int32, tag = "1")]
    status: i32,
}

#[derive(Message)]
struct Summary {
    #[prost(message, repeated, tag = "1")]
    values: Vec<Item>,
}

#[derive(Message)]
struct Item {
    #[prost(string, tag = "1")]
    tag: String,
    /// Optional so that a zero is written too.
    #[prost(float, optional, tag = "2")]
    simple_value: Option<f32>,
    #[prost(message, optional, tag = "9")]
    metadata: Option<Metadata>,
}

#[derive(Message)]
struct Metadata {
    #[prost(message, optional, tag = "1")]
    plugin_data: Option<PluginData>,
}

#[derive(Message)]
struct PluginData {
    #[prost(string, tag = "1")]
    plugin_name: String,
    #[prost(bytes, tag = "2")]
    content: Vec<u8>,
}

pub fn header() -> Vec<u8> {
    frame(&Event { file_version: Some("brain.Event:2".into()), ..Event::default() })
}

/// Begins a file that follows another, and drops that one's points after this iteration.
pub fn restart_after(iteration: u64) -> Vec<u8> {
    let start = Event { step: iteration + 1, session_log: Some(SessionLog { status: START }), ..Event::default() };
    // TensorBoard passes over the first that it meets.
    [header(), frame(&start).repeat(2)].concat()
}

/// A trial's row on the HParams page.
pub fn hparams(trial: &str, params: &Params) -> Vec<u8> {
    let plugin_data =
        Some(PluginData { plugin_name: hparams::PLUGIN.into(), content: hparams::content(trial, params) });
    let item = Item { tag: hparams::TAG.into(), simple_value: None, metadata: Some(Metadata { plugin_data }) };
    frame(&Event { summary: Some(Summary { values: vec![item] }), ..Event::default() })
}

/// The row's numeric metrics, and its numeric parameters under `params/`, where they show a PBT schedule.
pub fn scalars(row: &Row) -> Vec<u8> {
    let mut scalars = flatten(row.metrics.iter().map(|(name, value)| (name.as_str(), value)));
    for (name, value) in &row.params {
        scalars.entry(format!("params/{name}")).or_insert(value);
    }
    let values = scalars
        .into_iter()
        .filter_map(|(tag, value)| Some(Item { tag, simple_value: Some(number(value)?), metadata: None }));
    let summary = Some(Summary { values: values.collect() });
    frame(&Event { wall_time: seconds(row.at_ms - row.at_ms % 1000), step: row.iteration, summary, ..Event::default() })
}

fn number(value: &Value) -> Option<f32> {
    match value {
        #[expect(clippy::cast_possible_truncation, reason = "the format has single precision")]
        Value::Number(number) => number.as_f64().map(|number| number as f32),
        Value::Bool(flag) => Some(f32::from(*flag)),
        Value::String(text) if is_number(value) => text.parse().ok(),
        _ => None,
    }
}

fn frame(event: &Event) -> Vec<u8> {
    let masked_crc = |bytes| crc_fast::crc32_iscsi(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes();
    let data = event.encode_to_vec();
    let length = (data.len() as u64).to_le_bytes();
    [&length[..], &masked_crc(&length), &data, &masked_crc(&data)].concat()
}

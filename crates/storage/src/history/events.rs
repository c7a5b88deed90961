//! TensorBoard's event file: `Event` protocol buffers in TFRecord frames.

use cultivar_model::{
    Run,
    results::{
        Change, Row,
        json::{self, seconds},
        table::flatten,
    },
};
use prost::Message;
use serde_json::Value;

use super::lines;
use crate::{Error, Result, Store};

/// Has every row, in a store that can't add to a file. One name for good, or each rewrite would show as more points.
pub const WHOLE_FILE: &str = "events.out.tfevents.0.cultivar";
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

pub fn is_file(name: &str) -> bool {
    name.strip_prefix("events.out.tfevents.")
        .and_then(|rest| rest.strip_suffix(".cultivar"))
        .is_some_and(|run| run.split('-').all(|number| number.parse::<u32>().is_ok()))
}

pub fn header() -> Vec<u8> {
    frame(&Event { file_version: Some("brain.Event:2".into()), ..Event::default() })
}

/// A run's own file on a volume. TensorBoard keeps a file open, so it sees what is added but never a replacement.
#[derive(Debug)]
pub struct LiveFile {
    key: String,
    length: u64,
    /// The last iteration in it.
    through: Option<u64>,
}

impl LiveFile {
    pub fn new(trial_folder: &str, Run { incarnation, number }: Run) -> Self {
        let key = format!("{trial_folder}/events.out.tfevents.{incarnation:03}-{number:04}.cultivar");
        Self { key, length: 0, through: None }
    }

    pub async fn add(&mut self, store: &Store, change: &Change) -> Result<()> {
        while self.through != Some(change.through) {
            let mut bytes = Vec::new();
            if self.length == 0 {
                // This drops the points that the run goes back over. TensorBoard passes over the first that it meets.
                let session_log = Some(SessionLog { status: START });
                bytes = [header(), frame(&Event { step: change.after + 1, session_log, ..Event::default() }).repeat(2)]
                    .concat();
            }
            bytes.extend(lines::split(&change.lines).filter_map(json::decode).flat_map(|row| encode(&row)));
            let length = self.length + bytes.len() as u64;
            match store.write_at(&self.key, self.length, bytes).await {
                Ok(()) => (self.length, self.through) = (length, Some(change.through)),
                Err(Error::Damaged(_)) if self.length > 0 => self.length = 0,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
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
    frame(&Event { wall_time: seconds(row.at_ms - row.at_ms % 1000), step: row.iteration, summary, ..Event::default() })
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

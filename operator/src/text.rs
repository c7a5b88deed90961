//! Wording shared by status messages and Events.

pub use cultivar_model::text::{clip, count, json_size, rounded};
use cultivar_model::{Params, text::changes};
use serde_json::Value;

/// The most bytes in a status message.
pub const MESSAGE_LIMIT: usize = 4096;

/// Comes before each warning at the end of a status message.
pub const WARNING: &str = "; warning: ";

/// `lr 0.1 -> 0.12, momentum unset -> 0.9`.
pub fn describe_changes(old: &Params, new: &Params) -> String {
    let show = |value: &Value| value.as_f64().filter(|_| value.is_f64()).map_or_else(|| value.to_string(), rounded);
    changes(old, new, show).unwrap_or_else(|| "the same parameters".to_owned())
}

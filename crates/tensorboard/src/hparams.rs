//! What TensorBoard's HParams page reads of a trial: the fields that we use of its plugin's messages.

use std::collections::BTreeMap;

use cultivar_model::Params;
use prost::Message;
use serde_json::Value;

pub const PLUGIN: &str = "hparams";
pub const TAG: &str = "_hparams_/session_start_info";

#[derive(Message)]
struct PluginData {
    #[prost(message, optional, tag = "3")]
    session_start_info: Option<SessionStartInfo>,
}

#[derive(Message)]
struct SessionStartInfo {
    #[prost(btree_map = "string, message", tag = "1")]
    hparams: BTreeMap<String, Hparam>,
    #[prost(string, tag = "4")]
    group_name: String,
}

/// `google.protobuf.Value`, which has one of these.
#[derive(Message, PartialEq)]
struct Hparam {
    #[prost(double, optional, tag = "2")]
    number: Option<f64>,
    #[prost(string, optional, tag = "3")]
    text: Option<String>,
    #[prost(bool, optional, tag = "4")]
    flag: Option<bool>,
}

pub fn content(trial: &str, params: &Params) -> Vec<u8> {
    let hparam = |value: &Value| {
        let text = match value {
            Value::Number(_) | Value::Bool(_) => None,
            Value::String(text) => Some(text.clone()),
            other => Some(other.to_string()),
        };
        Hparam { number: value.as_f64(), text, flag: value.as_bool() }
    };
    let hparams = params.iter().map(|(name, value)| (name.clone(), hparam(value))).collect();
    PluginData { session_start_info: Some(SessionStartInfo { hparams, group_name: trial.to_owned() }) }.encode_to_vec()
}

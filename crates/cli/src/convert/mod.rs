//! `convert`: a Katib Experiment or a W&B sweep file as an Experiment.
//!
//! Each converter takes the settings that it understands out of the `source`. Whatever is left is named, so nothing
//! is dropped in silence.

mod katib;
mod source;
mod wandb;

use std::{
    fs,
    io::{self, Read},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context, bail};
use clap::ValueHint;
use serde_json::{Value, json};

use self::source::Source;
use crate::{
    output::{self, print},
    terminal::{plain, warn},
    validate,
};

#[derive(clap::Args)]
pub struct Args {
    /// A Katib Experiment or a W&B sweep, in YAML or JSON, or - for standard input
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// The image to train in, which a sweep doesn't name
    #[arg(long)]
    image: Option<String>,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let (file, mut bytes) = (args.file.display(), Vec::new());
    let read = if args.file == *"-" {
        io::stdin().read_to_end(&mut bytes).map(drop)
    } else {
        fs::read(&args.file).map(|all| bytes = all)
    };
    read.with_context(|| format!("cannot read {file}"))?;
    let stem = args.file.file_stem().unwrap_or_default().to_string_lossy();

    let (mut converted, mut others) = (Vec::new(), Vec::new());
    for document in documents(&bytes).with_context(|| format!("{file} is not YAML"))? {
        let is_katibs = document["apiVersion"].as_str().is_some_and(|version| version.starts_with("kubeflow.org/"));
        let kind = document["kind"].as_str().map(str::to_owned);
        let is_sweep = kind.is_none() && document["parameters"].is_object();
        let mut source = Source::new(document);
        let mut experiment = match kind {
            Some(kind) if is_katibs && kind == "Experiment" => katib::convert(&mut source)?,
            None if is_sweep => wandb::convert(&mut source, &stem)?,
            kind => {
                others.push(kind.unwrap_or_else(|| "document".to_owned()));
                continue;
            }
        };
        if let Some(image) = &args.image {
            experiment["spec"]["workers"]["template"]["spec"]["containers"][0]["image"] = json!(image);
        }
        (experiment["apiVersion"], experiment["kind"]) = (json!("cultivar.dev/v1alpha1"), json!("Experiment"));
        converted.push((without_nulls(experiment), source.finish()));
    }
    if converted.is_empty() {
        bail!("{file} has neither a Katib Experiment nor a W&B sweep with `parameters`");
    }
    for kind in others {
        warn(format_args!("a {kind} in {file} is left out"));
    }

    let text = |(experiment, notes): &(Value, Vec<String>)| {
        notes.iter().for_each(warn);
        notes.iter().map(|note| format!("# {}\n", plain(note))).chain([output::yaml(experiment)]).collect::<String>()
    };
    let yaml = converted.iter().map(text).collect::<Vec<_>>().join("---\n");
    print(&yaml)?;
    Ok(if validate::print_problems_of("<converted>", yaml.as_bytes())? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Not as kubectl reads them: in a sweep, `1.0` is no integer and `y` is a name.
fn documents(bytes: &[u8]) -> anyhow::Result<Vec<Value>> {
    let text = validate::decode(bytes);
    let read = |document| {
        let mut value: serde_yaml::Value = serde::Deserialize::deserialize(document)?;
        value.apply_merge()?;
        anyhow::Ok(serde_json::to_value(value)?)
    };
    let documents = serde_yaml::Deserializer::from_str(&text).map(read);
    documents.filter(|document| !matches!(document, Ok(Value::Null))).collect()
}

/// In a list a null is a value. In a field it stands for a setting that the source lacks.
fn without_nulls(value: Value) -> Value {
    let field = |(name, inner): (String, Value)| match inner {
        Value::Null => None,
        _ if ["choice", "grid", "value"].contains(&&*name) => Some((name, inner)),
        _ => Some((name, without_nulls(inner))),
    };
    match value {
        Value::Object(fields) => fields.into_iter().filter_map(field).collect(),
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}

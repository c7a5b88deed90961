//! `run`: checks an Experiment, packs its code, and starts it on the cluster or on this machine.

mod apply;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::ensure;
use clap::ValueHint;
use indicatif::DecimalBytes;
use serde_json::{Value, json};

use crate::{
    cluster::Flags,
    code::{self, Packed},
    here,
    output::{self, Format, Output, words::count},
    terminal::{say, warn},
    validate,
};

#[derive(clap::Args)]
pub struct Args {
    /// A file with one Experiment, or - for standard input
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// Ship this folder. Each trial starts in a copy. Further ones are laid over it
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    code: Vec<PathBuf>,
    /// Run it on this machine, with no cluster or image. Ctrl-C saves, and the same command resumes
    #[arg(long)]
    local: bool,
    /// With --local, where results go. Default: the Experiment's bucket, or else ./cultivar-results
    #[arg(long, value_name = "DIR", requires = "local", value_hint = ValueHint::DirPath)]
    pub store: Option<PathBuf>,
    /// Show its status until it ends, and exit with 1 if it has failed. --local always does
    #[arg(short, long)]
    watch: bool,
    /// Print the Experiment with the code's digest, and start nothing
    #[arg(long)]
    dry_run: bool,
    /// For the Python client: keep the Experiment and this process's id in a file
    #[arg(long, hide = true, requires = "local")]
    pub status_file: Option<PathBuf>,
    #[command(flatten)]
    pub output: Output,
}

pub async fn run(flags: &Flags, args: &Args) -> anyhow::Result<ExitCode> {
    let is_url = args.store.as_ref().is_some_and(|store| store.to_string_lossy().contains("://"));
    ensure!(!is_url, "run's --store takes a folder; for a bucket, set spec.storage.s3");
    let left_out = [&*args.file, args.store.as_deref().unwrap_or(Path::new(cultivar_model::DEFAULT_STORE))];
    let packed = (!args.code.is_empty()).then(|| code::pack(&args.code, &left_out)).transpose()?;
    let amend = |experiment: &mut Value| {
        let Some(spec) = experiment.get_mut("spec").filter(|spec| spec.is_object()) else { return };
        if let Some(packed) = &packed {
            spec["code"] = json!(packed.code);
        }
        if args.local {
            add_what_only_a_cluster_needs(spec);
        }
    };
    let Some(experiment) = validate::one_experiment(&args.file, flags.given_namespace(), &amend)? else {
        return Ok(ExitCode::FAILURE);
    };
    if let Some(Packed { archive, files, notes, code }) = &packed {
        notes.iter().for_each(warn);
        let size = DecimalBytes(archive.len() as u64);
        say(format_args!("Code: {}, {size}, digest {}", count(*files, "file"), &code.digest[..12]));
    }
    if args.dry_run {
        let render = if args.output.format == Some(Format::Json) { output::json } else { output::yaml };
        output::print(render(&experiment.written))?;
        return Ok(ExitCode::SUCCESS);
    }
    if args.local {
        return here::run(experiment.admitted, flags, packed.as_ref(), args).await;
    }
    apply::run(flags, experiment.written, packed.as_ref(), args.watch.then_some(args.output)).await
}

fn add_what_only_a_cluster_needs(spec: &mut Value) {
    if let Some(container) = spec.pointer_mut("/workers/template/spec/containers/0").and_then(Value::as_object_mut) {
        container.entry("image").or_insert("local".into());
    }
    let storage = &mut spec["storage"];
    if (storage.is_null() || storage.is_object()) && storage["s3"].is_null() && storage["pvc"].is_null() {
        storage["pvc"] = json!({"claimName": "local"});
    }
}

//! `validate`: says what applying a file would do, with no cluster.
//!
//! ```text
//! yaml: as kubectl reads it ──> admission: as the API server checks it ──> ExperimentSpec::validate ──> forecast
//! ```

mod admission;
mod forecast;
mod problem;
mod review;
mod spelling;
mod text;
mod yaml;

use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
    process::ExitCode,
    thread,
};

use anyhow::ensure;
use clap::{ArgGroup, ValueEnum, ValueHint};
use serde_json::{Value, json};

pub use self::yaml::decode;
use self::{
    problem::Problem,
    review::{Accepted, Review, Reviewer, Verdict},
};
use crate::{output, terminal::warn};

/// The CEL parser and the walks over a schema recurse, and take much stack without optimisation.
const STACK_BYTES: usize = 64 << 20;

#[derive(clap::Args)]
#[command(group(ArgGroup::new("input").args(["files", "filename"]).required(true).multiple(true)))]
pub struct Args {
    /// Files or folders of YAML or JSON, or - for standard input
    #[arg(value_name = "FILE", value_hint = ValueHint::AnyPath)]
    files: Vec<PathBuf>,
    /// The same, as kubectl takes it
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::AnyPath)]
    filename: Vec<PathBuf>,
    /// Look in sub-folders too
    #[arg(short = 'R', long)]
    recursive: bool,
    /// How many sample configurations to show
    #[arg(long, value_name = "N", default_value_t = 5)]
    samples: u64,
    /// Print the findings as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Json,
    Yaml,
}

pub fn run(args: &Args, namespace: Option<&str>) -> anyhow::Result<ExitCode> {
    let reviews = with_large_stack(|| review_all(args, &Reviewer::new(namespace, args.samples)))?;
    let is_valid = reviews.iter().all(|review| review.result != Verdict::Invalid);
    let findings = json!({"valid": is_valid, "objects": reviews});
    match args.output {
        None => reviews.iter().try_for_each(text::print)?,
        Some(Format::Json) => output::print(output::json(&findings))?,
        Some(Format::Yaml) => output::print(output::yaml(&findings))?,
    }
    Ok(if is_valid { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Tells whether all is valid.
pub fn print_problems_of(file: &str, bytes: &[u8]) -> anyhow::Result<bool> {
    let reviews = with_large_stack(|| Reviewer::new(None, 0).review(file, bytes))?;
    reviews.iter().try_for_each(text::print_problems)?;
    Ok(reviews.iter().all(|review| review.result != Verdict::Invalid))
}

/// The file's only Experiment, once its problems are printed. Nothing if any is an error.
pub fn one_experiment(
    path: &Path,
    namespace: Option<&str>,
    amend: &(dyn Fn(&mut Value) + Sync),
) -> anyhow::Result<Option<Accepted>> {
    let reviews = with_large_stack(|| {
        let mut reviewer = Reviewer::new(namespace, 0);
        reviewer.amend = amend;
        review_path(path, false, &reviewer)
    })?;
    reviews.iter().try_for_each(text::print_problems)?;
    if reviews.iter().any(|review| review.result == Verdict::Invalid) {
        return Ok(None);
    }
    let mut experiments = Vec::new();
    for Review { file, line, kind, experiment, .. } in reviews {
        match experiment {
            Some(experiment) => experiments.push(experiment),
            None => warn(format_args!("{file}:{line}: run leaves out this {}", kind.unwrap_or_default())),
        }
    }
    ensure!(experiments.len() == 1, "run takes one Experiment, and {} has {}", display(path), experiments.len());
    Ok(experiments.pop())
}

fn with_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> io::Result<T> {
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work)?;
        Ok(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

fn review_all(args: &Args, reviewer: &Reviewer) -> Vec<Review> {
    let mut reviews = Vec::new();
    for path in args.files.iter().chain(&args.filename) {
        let found = review_path(path, args.recursive, reviewer);
        if found.is_empty() {
            reviews.push(failure(path, "there is no object in it"));
        }
        reviews.extend(found);
    }
    reviews
}

fn review_path(path: &Path, recursive: bool, reviewer: &Reviewer) -> Vec<Review> {
    let reviews = if path == "-" {
        let mut bytes = Vec::new();
        io::stdin().read_to_end(&mut bytes).map(|_| reviewer.review(&display(path), &bytes))
    } else if path.is_dir() {
        let review = |path: &PathBuf| review_path(path, recursive, reviewer);
        manifests_in(path, recursive).map(|paths| paths.iter().flat_map(review).collect())
    } else {
        fs::read(path).map(|bytes| reviewer.review(&display(path), &bytes))
    };
    reviews.unwrap_or_else(|error| vec![failure(path, &format!("it can't be read: {error}"))])
}

/// The files that kubectl would take and, if `recursive`, the folders that aren't links.
fn manifests_in(folder: &Path, recursive: bool) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in folder.read_dir()? {
        let path = entry?.path();
        let is_manifest = path.extension().is_some_and(|it| it == "yaml" || it == "yml" || it == "json");
        let is_wanted = if path.is_dir() { recursive && !path.is_symlink() } else { is_manifest };
        if is_wanted {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}

fn display(path: &Path) -> String {
    if path == "-" { "<stdin>".to_owned() } else { path.to_string_lossy().into_owned() }
}

fn failure(path: &Path, message: &str) -> Review {
    Review { file: display(path), ..Review::unreadable(Problem::error("", message)) }
}

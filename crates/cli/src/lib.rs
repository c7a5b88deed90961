//! `kubectl cultivar`: follows, steers and reads Experiments.
//!
//! ```text
//! verbs ──> cluster ──> API server: Experiments, Trials, pods
//!   ├─────> reader ──exec──> `cultivar-agent read` in a pod ──> the store, and live logs
//!   ├─────> provenance: which parameters and code made a result
//!   └─────> output: tables, JSON, YAML, CSV
//! ```

pub mod report;
pub mod terminal;

mod cluster;
mod completion;
mod download;
mod output;
mod provenance;
mod reader;
mod validate;
mod verbs;

use std::{env, io, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};
use tokio::runtime::Runtime;

use crate::cluster::{Cluster, Flags, Refusal};

/// What a shell reports for a program that SIGINT or SIGPIPE has ended, as they would kubectl.
const INTERRUPTED: u8 = 130;
const CLOSED_PIPE: u8 = 141;

/// Follows, steers and reads Cultivar's Experiments
#[derive(Parser)]
#[command(name = "kubectl-cultivar", bin_name = "kubectl cultivar", version, args_override_self = true)]
#[command(after_help = "A name is bare, or has its kind in front: tour, cexp/tour, ctrial/tour-3.")]
struct Arguments {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Subcommand)]
enum Verb {
    #[command(flatten)]
    Cluster(ClusterVerb),
    /// Check files without a cluster, and show the trials and pods that they would make
    Validate(validate::Args),
    /// Print a shell's completion script for the command kubectl-cultivar
    Completion { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
enum ClusterVerb {
    /// Show an Experiment's progress, the time left, and its trials
    Status(verbs::status::Args),
    /// Show the best result and its parameters, and download its checkpoint
    Best(verbs::best::Args),
    /// List the checkpoints in the store, or download one
    Checkpoints(verbs::checkpoints::Args),
    /// Print every trial's history as one table
    Export(verbs::export::Args),
    /// Print one trial's output, also after its pods are gone
    Logs(verbs::logs::Args),
    /// Show who was cloned from whom, and the schedule that the best model lived through
    Lineage(verbs::lineage::Args),
    /// Write one self-contained HTML page of curves and tables
    Report(verbs::report::Args),
    /// Save an Experiment's trials and remove its pods
    Suspend(verbs::suspend::Args),
    /// Continue a suspended Experiment or a stopped Trial
    Resume(verbs::resume::Args),
    /// Save and end Trials, or a whole Experiment
    Stop(verbs::stop::Args),
    /// Run failed Trials again, from their latest checkpoints
    Retry(verbs::retry::Args),
}

pub fn main() -> ExitCode {
    let outcome = if env::args_os().nth(1).is_some_and(|verb| verb == completion::VERB) {
        completion::run(env::args_os().skip(2).collect()).map(|()| ExitCode::SUCCESS).map_err(Into::into)
    } else {
        run(&Arguments::parse())
    };
    outcome.unwrap_or_else(|error| {
        if is_closed_pipe(&error) {
            return ExitCode::from(CLOSED_PIPE);
        }
        terminal::say(describe(&error));
        if error.is::<download::Interrupted>() { ExitCode::from(INTERRUPTED) } else { ExitCode::FAILURE }
    })
}

fn run(Arguments { verb, flags }: &Arguments) -> anyhow::Result<ExitCode> {
    match verb {
        Verb::Cluster(verb) => {
            let runtime = runtime()?;
            let outcome = runtime.block_on(async { Box::pin(run_on(&Cluster::connect(flags).await?, verb)).await });
            // A name lookup that timed out may still be running.
            runtime.shutdown_background();
            outcome
        }
        Verb::Validate(args) => validate::run(args, flags.namespace.as_deref().filter(|name| !name.is_empty())),
        Verb::Completion { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Arguments::command(), "kubectl-cultivar", &mut script);
            output::print(script)?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

async fn run_on(cluster: &Cluster, verb: &ClusterVerb) -> anyhow::Result<ExitCode> {
    match verb {
        ClusterVerb::Status(args) => return Box::pin(verbs::status::run(cluster, args)).await,
        ClusterVerb::Best(args) => verbs::best::run(cluster, args).await?,
        ClusterVerb::Checkpoints(args) => verbs::checkpoints::run(cluster, args).await?,
        ClusterVerb::Export(args) => Box::pin(verbs::export::run(cluster, args)).await?,
        ClusterVerb::Logs(args) => Box::pin(verbs::logs::run(cluster, args)).await?,
        ClusterVerb::Lineage(args) => verbs::lineage::run(cluster, args).await?,
        ClusterVerb::Report(args) => verbs::report::run(cluster, args).await?,
        ClusterVerb::Suspend(args) => return verbs::suspend::run(cluster, args).await,
        ClusterVerb::Resume(args) => return Ok(verbs::resume::run(cluster, args).await),
        ClusterVerb::Stop(args) => return Ok(verbs::stop::run(cluster, args).await),
        ClusterVerb::Retry(args) => return Ok(verbs::retry::run(cluster, args).await),
    }
    Ok(ExitCode::SUCCESS)
}

/// With a worker thread, connections and leases stay alive while a pager holds up stdout.
fn runtime() -> io::Result<Runtime> {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// In kubectl's forms.
fn describe(error: &anyhow::Error) -> String {
    let is_the_servers = error.is::<Refusal>() && error.chain().count() == 1;
    if is_the_servers { error.to_string() } else { format!("error: {error:#}") }
}

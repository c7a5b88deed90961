//! `kubectl cultivar`: follows, steers and reads Experiments.
//!
//! ```text
//! verbs ──> cluster ──> API server: Experiments, Trials, pods
//!   ├─────> reader ──exec──> `cultivar-agent read` in a pod ──> the store, and live logs
//!   ├─────> here: a run on this machine, or a store in place of the cluster
//!   ├─────> provenance: which parameters and code made a result
//!   └─────> output: tables, JSON, YAML, CSV
//! ```

pub mod report;
pub mod terminal;

mod cluster;
mod code;
mod completion;
mod convert;
mod dashboard;
mod download;
mod here;
mod insight;
mod output;
mod provenance;
mod reader;
mod validate;
mod verbs;

use std::{env, io, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand, ValueHint};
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
    /// Start an Experiment with your code, on the cluster or on this machine
    Run(verbs::run::Args),
    /// Check files without a cluster, and show the trials and pods that they would make
    Validate(validate::Args),
    /// Print a Katib Experiment or a W&B sweep as an Experiment, and name what has no equivalent
    Convert(convert::Args),
    /// Print a shell's completion script for the command kubectl-cultivar
    Completion { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
enum ClusterVerb {
    /// Show an Experiment's progress, the time left, and its trials
    Status(Reading<verbs::status::Args>),
    /// Show the best result and its parameters, and download its checkpoint
    Best(Reading<verbs::best::Args>),
    /// List the checkpoints in the store, or download one
    Checkpoints(Reading<verbs::checkpoints::Args>),
    /// Copy result files, artifacts and logs into a folder, and keep it current for TensorBoard
    Download(Reading<verbs::download::Args>),
    /// Print every trial's history as one table
    Export(Reading<verbs::export::Args>),
    /// Print one trial's output, also after its pods are gone
    Logs(Reading<verbs::logs::Args>),
    /// Show who was cloned from whom, and the schedule that the best model lived through
    Lineage(Reading<verbs::lineage::Args>),
    /// Show which parameters the scores turn on, and which ranges end too soon
    Importance(Reading<verbs::importance::Args>),
    /// Write one self-contained HTML page of curves and tables
    Report(Reading<verbs::report::Args>),
    /// Serve the report's page on this machine, live, with each trial's logs, Events and files
    Dashboard(Reading<dashboard::Args>),
    /// Save an Experiment's trials and remove its pods
    Suspend(verbs::suspend::Args),
    /// Continue a suspended Experiment or a stopped Trial
    Resume(verbs::resume::Args),
    /// Save and end Trials, or a whole Experiment
    Stop(verbs::stop::Args),
    /// Run failed Trials again, from their latest checkpoints
    Retry(verbs::retry::Args),
    #[command(hide = true)]
    Get(Reading<verbs::get::Args>),
}

#[derive(clap::Args)]
#[group(skip)]
struct Reading<A: clap::Args> {
    #[command(flatten)]
    args: A,
    /// Read this folder or s3://BUCKET/PATH, with no cluster
    #[arg(long, value_name = "STORE", value_hint = ValueHint::DirPath)]
    store: Option<String>,
}

impl ClusterVerb {
    async fn connect(&self, flags: &Flags) -> anyhow::Result<Cluster> {
        let (Self::Status(Reading { store: Some(store), .. })
        | Self::Best(Reading { store: Some(store), .. })
        | Self::Checkpoints(Reading { store: Some(store), .. })
        | Self::Download(Reading { store: Some(store), .. })
        | Self::Export(Reading { store: Some(store), .. })
        | Self::Logs(Reading { store: Some(store), .. })
        | Self::Importance(Reading { store: Some(store), .. })
        | Self::Lineage(Reading { store: Some(store), .. })
        | Self::Report(Reading { store: Some(store), .. })
        | Self::Dashboard(Reading { store: Some(store), .. })
        | Self::Get(Reading { store: Some(store), .. })) = self
        else {
            return Cluster::connect(flags).await;
        };
        let namespace = flags.given_namespace();
        Ok(Cluster::of_store(here::open_store(store, namespace).await?, namespace))
    }
}

pub fn main() -> ExitCode {
    if let Some(code) = here::be_the_agent() {
        return code;
    }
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
        Verb::Cluster(verb) => block_on(async { Box::pin(run_on(&verb.connect(flags).await?, verb)).await }),
        Verb::Run(args) => block_on(Box::pin(verbs::run::run(flags, args))),
        Verb::Validate(args) => validate::run(args, flags.given_namespace()),
        Verb::Convert(args) => convert::run(args),
        Verb::Completion { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Arguments::command(), "kubectl-cultivar", &mut script);
            output::print(script)?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

fn block_on(work: impl Future<Output = anyhow::Result<ExitCode>>) -> anyhow::Result<ExitCode> {
    let runtime = runtime()?;
    let outcome = runtime.block_on(work);
    // A name lookup that timed out may still be running.
    runtime.shutdown_background();
    outcome
}

async fn run_on(cluster: &Cluster, verb: &ClusterVerb) -> anyhow::Result<ExitCode> {
    match verb {
        ClusterVerb::Status(Reading { args, .. }) => return Box::pin(verbs::status::run(cluster, args)).await,
        ClusterVerb::Best(Reading { args, .. }) => Box::pin(verbs::best::run(cluster, args)).await?,
        ClusterVerb::Checkpoints(Reading { args, .. }) => Box::pin(verbs::checkpoints::run(cluster, args)).await?,
        ClusterVerb::Download(Reading { args, .. }) => Box::pin(verbs::download::run(cluster, args)).await?,
        ClusterVerb::Export(Reading { args, .. }) => Box::pin(verbs::export::run(cluster, args)).await?,
        ClusterVerb::Logs(Reading { args, .. }) => Box::pin(verbs::logs::run(cluster, args)).await?,
        ClusterVerb::Importance(Reading { args, .. }) => verbs::importance::run(cluster, args).await?,
        ClusterVerb::Lineage(Reading { args, .. }) => Box::pin(verbs::lineage::run(cluster, args)).await?,
        ClusterVerb::Report(Reading { args, .. }) => Box::pin(verbs::report::run(cluster, args)).await?,
        ClusterVerb::Dashboard(Reading { args, .. }) => dashboard::run(cluster, args).await?,
        ClusterVerb::Get(Reading { args, .. }) => verbs::get::run(cluster, args).await?,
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

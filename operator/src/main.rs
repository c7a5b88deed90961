use std::io::{IsTerminal, stdout};

use clap::{Parser, ValueEnum};
use cultivar_operator::runtime::{self, Config};
use tracing_subscriber::EnvFilter;

/// Reconciles Cultivar's Experiments into Trials and worker pods.
#[derive(Parser)]
#[command(version)]
struct Args {
    #[command(flatten)]
    config: Config,
    /// How to write the log. RUST_LOG says how much.
    #[arg(long, value_enum, default_value = "text")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[tokio::main(worker_threads = 2)]
async fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("warn,cultivar_operator=info"));
    let log = tracing_subscriber::fmt().with_env_filter(filter);
    match args.log_format {
        LogFormat::Text => log.with_ansi(stdout().is_terminal()).init(),
        LogFormat::Json => log.json().flatten_event(true).init(),
    }
    Ok(runtime::run(args.config).await?)
}

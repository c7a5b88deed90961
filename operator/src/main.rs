use std::io::{IsTerminal, stdout};

use clap::Parser;
use cultivar_operator::runtime::{self, Config};
use tracing_subscriber::EnvFilter;

#[tokio::main(worker_threads = 2)]
async fn main() -> anyhow::Result<()> {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("warn,cultivar_operator=info"));
    tracing_subscriber::fmt().with_env_filter(filter).with_ansi(stdout().is_terminal()).init();
    Ok(runtime::run(Config::parse()).await?)
}

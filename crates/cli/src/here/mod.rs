//! What the plugin does with no cluster: `run --local` and `--store`. Both take the agent, and so Linux.

#[cfg(target_os = "linux")]
mod run;
#[cfg(target_os = "linux")]
mod store;

#[cfg(target_os = "linux")]
pub use {
    self::{run::run, store::open_store},
    cultivar_local::agent::main as be_the_agent,
};

#[cfg(not(target_os = "linux"))]
pub use self::elsewhere::{be_the_agent, open_store, run};

#[cfg(not(target_os = "linux"))]
mod elsewhere {
    use std::{process::ExitCode, sync::Arc};

    use crate::{
        cluster::{Flags, Stored},
        code::Packed,
        verbs::run::Args,
    };

    pub fn be_the_agent() -> Option<ExitCode> {
        None
    }

    pub async fn open_store(_: &str, _: Option<&str>) -> anyhow::Result<Arc<dyn Stored>> {
        anyhow::bail!("--store needs Linux")
    }

    pub async fn run(_: serde_json::Value, _: &Flags, _: Option<&Packed>, _: &Args) -> anyhow::Result<ExitCode> {
        anyhow::bail!("--local needs Linux")
    }
}

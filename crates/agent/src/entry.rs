//! The command line. The plugin has it too, to be the agent of a local run.

use std::{ffi::OsString, path::PathBuf, process::ExitCode};

use clap::{Parser, Subcommand};

use crate::{
    commands::{client, install, reader},
    pod,
};

/// Reports to Cultivar from a training process in any language.
#[derive(Parser)]
#[command(name = "cultivar-agent", version)]
struct Arguments {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    #[command(flatten)]
    Client(client::Verb),
    /// Copy the agent into a worker pod (used by the operator)
    Install {
        #[arg(default_value = cultivar_protocol::pod::BIN_DIR)]
        dir: PathBuf,
    },
    /// Be a worker pod's first process (used by the operator)
    Run {
        /// The training command. Without one, the pod only does store tasks
        #[arg(last = true)]
        command: Vec<OsString>,
    },
    /// Read the store and live logs for the kubectl plugin
    #[command(name = cultivar_protocol::reader::VERB, hide = true)]
    Read,
}

/// Apart from the answers 0, 1 and 3, and the same as for a mistake in the arguments.
const ERROR_CODE: u8 = 2;

pub fn main() -> ExitCode {
    let outcome = match Arguments::parse().verb {
        Verb::Client(verb) => client::ask(verb),
        Verb::Install { dir } => install::install(&dir).map(|()| ExitCode::SUCCESS),
        Verb::Run { command } => pod::run(command).map(|()| ExitCode::SUCCESS),
        Verb::Read => reader::serve().map(|()| ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("cultivar-agent: {error:#}");
        ExitCode::from(ERROR_CODE)
    })
}

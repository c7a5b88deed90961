//! The plugin is also the agent, when it is called by that name. So one binary is all that a local run needs.

use std::{
    env,
    os::unix::process::CommandExt,
    path::Path,
    process::{Command, ExitCode},
};

use cultivar_protocol::{
    pod::{SETUP_VAR, Setup, Shape, StoreLocation},
    reader,
};
use nix::{
    sys::{prctl, signal::Signal},
    unistd::setsid,
};

pub(crate) const NAME: &str = cultivar_protocol::pod::AGENT_FILE;

/// Nothing if this process was not called as the agent.
pub fn main() -> Option<ExitCode> {
    let mut arguments = env::args_os();
    if Path::new(&arguments.next()?).file_name()? != NAME {
        return None;
    }
    if arguments.next().is_some_and(|verb| verb == "run") {
        // Ctrl-C must reach the runner alone. The session also tells which processes are this pod's.
        let _ = setsid();
        // If the runner is killed, the agent saves and leaves as at an eviction.
        let _ = prctl::set_pdeathsig(Signal::SIGTERM);
        let runner = env::var(RUNNER_VAR).ok()?;
        if std::os::unix::process::parent_id().to_string() != runner {
            return Some(ExitCode::FAILURE);
        }
    }
    Some(cultivar_agent::main())
}

/// The runner's process id, by which an agent sees that it died too early to be told.
pub(crate) const RUNNER_VAR: &str = "CULTIVAR_RUNNER";

/// Serves [`reader`] on its standard streams.
pub fn reader_of(store: StoreLocation) -> std::io::Result<Command> {
    let setup = Setup {
        operator: String::new(),
        operator_certificate: String::new(),
        index: 0,
        shape: Shape::SINGLE,
        reuse_processes: false,
        external_launcher: false,
        store: Some(store),
        home: String::new(),
        staging: None,
        token_path: String::new(),
        keep_working_dir: false,
        own_rank_variables: Vec::new(),
        grace_seconds: 0,
        code: None,
        setup_command: Vec::new(),
    };
    let mut command = Command::new(env::current_exe()?);
    command.arg0(NAME).arg(reader::VERB).env(SETUP_VAR, serde_json::to_string(&setup)?).process_group(0);
    Ok(command)
}

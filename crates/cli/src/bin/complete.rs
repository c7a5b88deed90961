//! kubectl completes a plugin's arguments by running a program of this name.

use std::{
    env,
    process::{Command, ExitCode},
};

fn main() -> ExitCode {
    // kubectl found the plugin on PATH too.
    match Command::new("kubectl-cultivar").arg("__complete").args(env::args_os().skip(1)).status() {
        Ok(status) if status.success() => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}

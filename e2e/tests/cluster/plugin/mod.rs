//! `kubectl cultivar`, as kubectl finds it on PATH.

mod dashboard;
mod download;
mod history;
mod results;
mod running;
mod steering;

use std::{
    fs,
    process::{Child, Command, ExitStatus},
};

use cultivar_e2e::{Sandbox, wait_for};
use serde_json::Value;
use tempfile::NamedTempFile;

/// kubectl passes a plugin only the flags that follow its name.
fn arguments<'a>(sandbox: &'a Sandbox, line: &'a str) -> Vec<&'a str> {
    ["cultivar", "--namespace", &sandbox.namespace].into_iter().chain(line.split(' ')).collect()
}

#[track_caller]
fn plugin(sandbox: &Sandbox, line: &str) -> String {
    cultivar_e2e::run("kubectl", &arguments(sandbox, line))
}

#[track_caller]
fn json(sandbox: &Sandbox, line: &str) -> Value {
    serde_json::from_str(&plugin(sandbox, &format!("{line} --output=json"))).unwrap()
}

#[track_caller]
fn assert_refused(sandbox: &Sandbox, line: &str, cause: &str) {
    let error = cultivar_e2e::try_run("kubectl", &arguments(sandbox, line), b"").expect_err(line);
    assert!(error.contains(cause), "{line}: {error}");
}

/// A command that runs beside the test, and no longer.
struct Background {
    child: Child,
    stdout: NamedTempFile,
}

impl Background {
    fn start(sandbox: &Sandbox, line: &str) -> Self {
        let stdout = NamedTempFile::new().unwrap();
        let mut command = Command::new("kubectl");
        command.args(arguments(sandbox, line)).stdout(stdout.reopen().unwrap());
        let cluster = std::env::var("CULTIVAR_CLUSTER").expect("the sandbox has found the local cluster");
        Self { child: command.env("KUBECONFIG", format!("{cluster}/kubeconfig")).spawn().unwrap(), stdout }
    }

    fn output(&self) -> String {
        fs::read_to_string(&self.stdout).unwrap()
    }

    #[track_caller]
    fn wait_for_output(&self, text: &str) {
        wait_for(&format!("{text:?} in the output"), || self.output().contains(text));
    }

    #[track_caller]
    fn ends(&mut self) -> ExitStatus {
        wait_for("the command's end", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

//! Faults of the cluster itself. Each lasts as long as its [`Undo`], so a test that fails leaves none behind.

use std::fs;

use serde_json::Value;

use crate::{Json, run, try_run};

/// A command that runs when this is dropped.
#[must_use = "dropping it undoes the change"]
pub struct Undo {
    program: &'static str,
    args: Vec<String>,
}

impl Undo {
    pub fn with(program: &'static str, args: &[&str]) -> Self {
        Self { program, args: args.iter().map(ToString::to_string).collect() }
    }
}

impl Drop for Undo {
    fn drop(&mut self) {
        let args: Vec<_> = self.args.iter().map(String::as_str).collect();
        if let Err(error) = try_run(self.program, &args, b"") {
            eprintln!("could not undo a change with {} {args:?}: {error}", self.program);
        }
    }
}

/// The test must be [alone](crate::Sandbox::alone).
#[track_caller]
pub fn cordon(node: &str) -> Undo {
    run("kubectl", &["cordon", node]);
    Undo::with("kubectl", &["uncordon", node])
}

/// Pulls the node's cable. Its pods run on, and still see host folders.
///
/// The test must be [alone](crate::Sandbox::alone).
#[track_caller]
pub fn partition(node: &str) -> Undo {
    // This link exists only in the cluster's network namespace.
    let link = format!("to-{node}");
    run("ip", &["link", "set", &link, "down"]);
    let heal = r#"ip link set "$0" up && kubectl wait --for=condition=Ready --timeout=5m "node/$1""#;
    Undo::with("sh", &["-c", heal, &link, node])
}

/// Signals PID 1 of the pod's first container. From inside the container, the kernel would drop KILL and STOP.
#[track_caller]
pub fn signal_container(pod: &Value, signal: &str) {
    run("sh", &["-c", r#"kill -s "$0" "$1""#, signal, &container_pid(pod)]);
}

/// The id by which the host knows that process.
#[track_caller]
pub(crate) fn container_pid(pod: &Value) -> String {
    let container = pod["status"]["containerStatuses"][0]["containerID"].text().trim_start_matches("containerd://");
    let is_its_init = |pid: &String| {
        let read = |file| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
        read("cgroup").contains(container)
            && read("status").lines().any(|line| line.starts_with("NSpid:") && line.ends_with("\t1"))
    };
    let entries = fs::read_dir("/proc").expect("a mounted /proc").flatten();
    let pid = entries.filter_map(|entry| entry.file_name().into_string().ok()).find(is_its_init);
    pid.unwrap_or_else(|| panic!("{} has no process", pod["metadata"]["name"]))
}

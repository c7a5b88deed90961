//! Running kubectl, helm and rclone.

use std::{
    env,
    io::{Seek, Write},
    path::{Path, PathBuf},
    process::Command,
};

/// Where the programs run.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the crate is inside the repository")
}

/// The local cluster's state folder. Only `./dev` names it, so no test can reach someone's real cluster.
pub(crate) fn cluster_folder() -> PathBuf {
    env::var_os("CULTIVAR_CLUSTER").expect("these tests need the local cluster: run ./dev test e2e").into()
}

/// Returns the program's stdout, or its stderr if it fails.
pub fn try_run(program: &str, args: &[&str], input: &[u8]) -> Result<Vec<u8>, String> {
    // A file, because a full pipe would block while the program's own output is unread.
    let mut stdin = tempfile::tempfile().expect("a temporary file");
    stdin.write_all(input).and_then(|()| stdin.rewind()).expect("room for the input");
    let output = Command::new(program)
        .args(args)
        .current_dir(repository())
        .env("KUBECONFIG", cluster_folder().join("kubeconfig"))
        // A third of a short kubectl call is garbage collection, and the waits make thousands.
        .envs([("GOGC", "off"), ("GOMEMLIMIT", "512MiB")])
        .stdin(stdin)
        .output()
        .unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
    if output.status.success() { Ok(output.stdout) } else { Err(text(&output.stderr)) }
}

/// Returns the stdout of a program that must succeed.
#[track_caller]
pub fn run(program: &str, args: &[&str]) -> String {
    match try_run(program, args, b"") {
        Ok(output) => text(&output),
        Err(error) => panic!("{program} {args:?} failed: {error}"),
    }
}

pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

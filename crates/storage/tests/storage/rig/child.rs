//! Running a test again in a process of its own, for what is set by process: environment, umask, mounts, peak memory.

use std::{env, process::Command};

const INPUT_VAR: &str = "CULTIVAR_TEST_CHILD";

/// What the parent passed to [`rerun`], if this is the child.
pub fn input() -> Option<String> {
    env::var(INPUT_VAR).ok()
}

/// Runs the calling test as the last arguments of `wrapper`, in an environment that leads to no AWS identity.
pub fn rerun(wrapper: &[&str], variables: &[(&str, &str)], input: &str) {
    let test = std::thread::current().name().unwrap().to_owned();
    let output = Command::new("env")
        .args(wrapper)
        .arg(env::current_exe().unwrap())
        .args(["--exact", &test, "--nocapture"])
        .env_clear()
        .envs(env::vars_os().filter(|(name, _)| name == "PATH" || name == "TMPDIR"))
        .envs([("AWS_EC2_METADATA_DISABLED", "true"), ("HOME", "/nonexistent"), (INPUT_VAR, input)])
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && said.contains(" 1 passed"), "{said}");
}

//! The agent's commands outside a trial.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    process::{Command, Output},
};

fn agent(arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_cultivar-agent")).args(arguments).env_clear().output().unwrap()
}

#[test]
fn an_error_is_never_taken_for_an_answer() {
    for (arguments, cause) in [
        (&["interrupted"][..], "only inside a trial"),
        (&["wants-checkpoint"], "only inside a trial"),
        (&["report", "loss=1"], "only inside a trial"),
        (&["report", "loss", "1"], "\"loss\" is not of the form name=value"),
        (&["report", "--chekpoint", "."], "--checkpoint"),
        (&["save-and-leave", "/none"], "cannot offer /none"),
    ] {
        let output = agent(arguments);
        assert_eq!(output.status.code(), Some(2), "{arguments:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(cause), "{output:?}");
    }
}

#[test]
fn the_installed_agent_runs_for_any_user_and_can_be_installed_again() {
    let home = tempfile::tempdir().unwrap();
    let bin = home.path().join("bin");
    for _ in 0..2 {
        assert!(agent(&["install", bin.to_str().unwrap()]).status.success());
    }
    let installed = bin.join("cultivar-agent");
    for path in [&bin, &installed] {
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o777, 0o755);
    }
    assert_eq!(Command::new(installed).arg("--version").output().unwrap().stdout, agent(&["--version"]).stdout);
    let roots = fs::read("/etc/ssl/certs/ca-certificates.crt").ok();
    assert_eq!(fs::read(bin.join("ca-certificates.crt")).ok(), roots);
}

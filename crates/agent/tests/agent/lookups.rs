//! The static agent, in an image whose `nsswitch.conf` names modules.

use std::{
    fs,
    io::{Read, Write},
    net::TcpListener,
    process::{Command, Stdio},
    sync::mpsc,
    thread,
};

use cultivar_protocol::pod::SETUP_VAR;
use serde_json::json;

/// To load a module would crash it. One that is missing shows as well whether the file is obeyed.
#[test]
fn names_resolve_without_the_images_modules() {
    let (folder, store) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    fs::write(folder.path().join("nsswitch.conf"), "hosts: absent [UNAVAIL=return] files\n").unwrap();
    fs::write(folder.path().join("hosts"), "127.0.0.1 store.test\n").unwrap();
    let endpoint = format!("http://store.test:{}", store.local_addr().unwrap().port());
    let setup = json!({
        "operator": "", "index": 0, "replicas": 1, "ranksPerPod": 1, "slots": 1, "reuseProcesses": false,
        "externalLauncher": false, "home": folder.path(), "tokenPath": "", "keepWorkingDir": false, "graceSeconds": 1,
        "operatorCertificate": "", "store": {"s3": {"bucket": "runs", "endpoint": endpoint, "pathStyle": true}},
    });
    let script = r#"mount --bind nsswitch.conf /etc/nsswitch.conf && mount --bind hosts /etc/hosts && exec "$0" read"#;
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", script, env!("CARGO_BIN_EXE_cultivar-agent")]);
    command.env_clear().env("PATH", "/usr/bin:/bin").env(SETUP_VAR, setup.to_string()).current_dir(&folder);
    command.envs([("AWS_ACCESS_KEY_ID", "a"), ("AWS_SECRET_ACCESS_KEY", "b"), ("AWS_EC2_METADATA_DISABLED", "true")]);
    let mut agent = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    writeln!(agent.stdin.as_ref().unwrap(), "{}", json!({"file": {"key": "a"}})).unwrap();

    let ((connected, first), mut stdout) = (mpsc::channel(), agent.stdout.take().unwrap());
    let answered = connected.clone();
    thread::spawn(move || connected.send(store.accept().is_ok()));
    thread::spawn(move || answered.send(stdout.read(&mut [0]).is_err()));
    let has_reached_the_store = first.recv().unwrap();
    agent.kill().and_then(|()| agent.wait()).unwrap();
    assert!(has_reached_the_store);
}

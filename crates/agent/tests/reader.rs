//! `cultivar-agent read`, with a temporary folder as the store.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    process::{Command, Stdio},
};

use cultivar_protocol::{
    pod::{SETUP_VAR, Setup, Shape, StoreLocation},
    reader::{Reply, VERB},
};
use serde_json::json;

#[test]
fn replies_come_in_order_and_a_reader_whose_plugin_has_died_ends() {
    let store = tempfile::tempdir().unwrap();
    fs::write(store.path().join("small"), "0123456789").unwrap();
    fs::write(store.path().join("large"), vec![1; 4 << 20]).unwrap();
    let setup = Setup {
        store: Some(StoreLocation::Volume { root: store.path().to_str().unwrap().to_owned() }),
        operator: String::new(),
        operator_certificate: String::new(),
        index: 0,
        shape: Shape::SINGLE,
        reuse_processes: false,
        external_launcher: false,
        home: String::new(),
        staging: None,
        token_path: String::new(),
        keep_working_dir: false,
        grace_seconds: 0,
    };
    let mut command = Command::new(env!("CARGO_BIN_EXE_cultivar-agent"));
    command.arg(VERB).env(SETUP_VAR, json!(setup).to_string()).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut reader = command.spawn().unwrap();
    let (mut stdin, mut stdout) = (reader.stdin.take().unwrap(), BufReader::new(reader.stdout.take().unwrap()));

    let part = json!({"file": {"key": "small", "range": {"start": 7, "end": 20}}});
    let file = |key| json!({"file": {"key": key}});
    for request in [part, file("none"), file("../small"), json!({"future": {}}), file("large")] {
        writeln!(stdin, "{request}").unwrap();
    }
    let mut next = || {
        let reply: Reply = serde_json::from_str(&(&mut stdout).lines().next().unwrap().unwrap()).unwrap();
        let mut start = String::new();
        (&mut stdout).take(reply.payload_length().min(3)).read_to_string(&mut start).unwrap();
        (reply, start)
    };
    assert_eq!(next(), (Reply::File { length: 3 }, "789".to_owned()));
    assert_eq!(next().0, Reply::Missing);
    assert!(matches!(next().0, Reply::Failed(cause) if cause.contains("not a path inside the store")));
    assert!(matches!(next().0, Reply::Failed(cause) if cause.contains("too old")));
    assert_eq!(next().0, Reply::File { length: 4 << 20 });

    // Its stdout stays open and full.
    drop(stdin);
    assert!(reader.wait().unwrap().success());
}

//! `cultivar-agent read`, as the plugin talks to it.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    process::{Child, Command, Stdio},
    thread,
};

use cultivar_protocol::{
    pod::{S3Location, SETUP_VAR, Setup, Shape, StoreLocation},
    reader::{Reply, VERB},
};
use serde_json::json;

fn start(store: StoreLocation) -> Child {
    let setup = Setup {
        store: Some(store),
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
    command.arg(VERB).env(SETUP_VAR, json!(setup).to_string()).env("AWS_EC2_METADATA_DISABLED", "true");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
}

#[test]
fn replies_come_in_order_and_a_reader_whose_plugin_has_died_ends() {
    let store = tempfile::tempdir().unwrap();
    fs::write(store.path().join("small"), "0123456789").unwrap();
    fs::write(store.path().join("large"), vec![1; 4 << 20]).unwrap();
    let mut reader = start(StoreLocation::Volume { root: store.path().to_str().unwrap().to_owned() });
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

#[test]
fn a_bucket_that_is_away_for_a_moment_fails_no_request() {
    let keys = tempfile::tempdir().unwrap();
    for name in ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"] {
        fs::write(keys.path().join(name), "key").unwrap();
    }
    let bucket = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut reader = start(StoreLocation::S3(S3Location {
        bucket: "results".into(),
        endpoint: Some(format!("http://{}", bucket.local_addr().unwrap())),
        region: None,
        path_style: true,
        credentials_dir: Some(keys.path().to_str().unwrap().to_owned()),
        ca_bundle: None,
    }));
    // More refusals than the client's own attempts come to.
    thread::spawn(move || {
        for (count, mut connection) in bucket.incoming().flatten().enumerate() {
            BufReader::new(&connection).lines().map_while(Result::ok).find(String::is_empty);
            let status = if count < 4 { 503 } else { 200 };
            let headers = "Connection: close\r\nETag: \"1\"\r\nContent-Length: 2";
            write!(connection, "HTTP/1.1 {status} -\r\n{headers}\r\n\r\nok").unwrap();
        }
    });

    writeln!(reader.stdin.as_ref().unwrap(), "{}", json!({"file": {"key": "small"}})).unwrap();
    let line = BufReader::new(reader.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    assert_eq!(serde_json::from_str::<Reply>(&line).unwrap(), Reply::File { length: 2 });
    assert!(reader.wait().unwrap().success());
}

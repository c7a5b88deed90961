//! `cultivar-agent read`, as the plugin talks to it.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    ops::RangeInclusive,
    path::Path,
    process::{Child, Command, Stdio},
    thread,
};

use cultivar_model::Run;
use cultivar_protocol::{
    pod::{S3Location, SETUP_VAR, Setup, Shape, StoreLocation},
    reader::{Reply, TOO_OLD, VERB},
};
use cultivar_storage::{
    Store,
    history::{Change, Recorder},
};
use serde_json::{Value, json};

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
        own_rank_variables: Vec::new(),
        code: None,
        setup_command: Vec::new(),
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
    let mut reader = start(volume(store.path()));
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
    assert!(matches!(next().0, Reply::Failed(cause) if cause.starts_with(TOO_OLD)));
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

fn volume(root: &Path) -> StoreLocation {
    StoreLocation::Volume { root: root.to_str().unwrap().to_owned() }
}

/// Rows of 4 KB.
fn rows(iterations: RangeInclusive<u64>) -> String {
    let row = |iteration| json!({"training_iteration": iteration, "timestamp": 0, "time_this_iter_s": 1, "x": "x".repeat(4000), "config": {}});
    iterations.map(|iteration| row(iteration).to_string() + "\n").collect()
}

/// From a reader of its own, as after the loss of a pod.
fn page(root: &Path, cursor: Option<&Value>) -> (Reply, String) {
    let mut reader = start(volume(root));
    writeln!(reader.stdin.as_ref().unwrap(), "{}", json!({"history": {"trialFolder": "e/t", "cursor": cursor}}))
        .unwrap();
    let (mut stdout, mut lines) = (BufReader::new(reader.stdout.take().unwrap()), String::new());
    let reply: Reply = serde_json::from_str(&(&mut stdout).lines().next().unwrap().unwrap()).unwrap();
    stdout.take(reply.payload_length()).read_to_string(&mut lines).unwrap();
    assert!(reader.wait().unwrap().success());
    (reply, lines)
}

/// Every page's lines, and the damage that they told of.
fn history(root: &Path) -> (String, Vec<String>) {
    let (mut cursor, mut all, mut told) = (None, String::new(), Vec::new());
    loop {
        let (reply, lines) = page(root, cursor.as_ref());
        let Reply::History { next, damage, .. } = reply else { panic!("{reply:?}") };
        assert!(lines.len() <= 1 << 20 && (lines.is_empty() || lines.ends_with('\n')));
        all += &lines;
        told.extend(damage);
        cursor = next;
        if cursor.is_none() {
            return (all, told);
        }
    }
}

#[tokio::test]
async fn a_history_comes_in_pages_from_the_log_however_far_its_result_file_lags() {
    let root = tempfile::tempdir().unwrap();
    let store = Store::open(&volume(root.path()), None);
    let mut recorder = Recorder::open(&store, "e/t", Run { incarnation: 1, number: 1 }).await.unwrap();
    recorder.append(&Change { after: 0, through: 600, lines: rows(1..=600).into(), rolls_back: false }).await.unwrap();
    store.put("e/t/result.json", rows(1..=3)).await.unwrap();
    assert!(history(root.path()) == (rows(1..=600), Vec::new()));

    let first = store.list_files("e/t/history").await.unwrap().remove(0);
    store.put(&format!("e/t/history/{first}"), "torn").await.unwrap();
    let (lines, damage) = history(root.path());
    assert!(lines.ends_with(&rows(300..=600)) && !lines.contains("torn"));
    assert!(matches!(damage.as_slice(), [cause] if cause.contains(&first)), "{damage:?}");
}

#[test]
fn a_history_with_no_log_comes_in_pages_from_its_result_file_or_is_empty() {
    let root = tempfile::tempdir().unwrap();
    assert_eq!(history(root.path()), (String::new(), Vec::new()));
    fs::create_dir_all(root.path().join("e/t")).unwrap();
    fs::write(root.path().join("e/t/result.json"), rows(1..=600)).unwrap();
    assert!(history(root.path()) == (rows(1..=600), Vec::new()));
    assert!(matches!(page(root.path(), Some(&json!("elsewhere"))).0, Reply::Failed(cause) if cause.contains("cursor")));
}

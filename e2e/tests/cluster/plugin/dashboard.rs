//! `dashboard`: what only a cluster has, which is watches, Events, live logs and pods to read through.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use cultivar_e2e::{Json, Sandbox, wait_for};
use serde_json::{Value, json};

use super::Background;

const SCRIPT: &str = r#"
    # A failure gives the Trial an Event.
    [ -e "$gates/failed.notes" ] || { note failed once; exit 1; }
    echo "<b>kept</b>" > "$CULTIVAR_OUTPUT_DIR/notes.html"
    while next; do
      echo "step $i"
      report --checkpoint "$state" score=$i
      [ "$i" != 2 ] || gate midway
    done
"#;
const TRIAL: &str = "experiments/live/trials/live-0";

/// The body, if the request succeeded.
fn get(link: &str, path: &str) -> Option<String> {
    let [host, secret] = [2, 3].map(|part| link.split('/').nth(part).unwrap());
    let (mut stream, mut response) = (TcpStream::connect(host).unwrap(), String::new());
    write!(stream, "GET /{secret}/{path} HTTP/1.0\r\nHost: {host}\r\n\r\n").unwrap();
    stream.read_to_string(&mut response).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    if !head.contains(" 200 ") {
        eprintln!("{path}: {body}");
        return None;
    }
    Some(body.to_owned())
}

#[test]
fn the_dashboard_follows_a_search_with_its_events_logs_and_files() {
    let sandbox = Sandbox::new("plugin-dashboard");
    let spec = "{objective: {metric: score, mode: Maximize}, stop: {iterations: 4}, failures: {retries: 1}}";
    let experiment = sandbox.start("live", spec, SCRIPT);
    experiment.wait_for_gate("midway");
    let dashboard = Background::start(&sandbox, "dashboard");
    dashboard.wait_for_output("?experiment=live\n");
    let link = dashboard.output();
    let json = |path: &str| get(&link, path).map_or(Value::Null, |body| serde_json::from_str(&body).unwrap());
    let shows = |phase: &str, curve: Value| {
        wait_for(&format!("a trial that is {phase}, with {curve}"), || {
            let page = &json("experiments/live")["page"];
            page["phase"] == phase && page["trials"][0]["phase"] == phase && page["trials"][0]["curves"][0] == curve
        });
    };
    let log_is = |expected: &str| {
        wait_for("the log", || get(&link, &format!("{TRIAL}/logs/0/stdout")).as_deref() == Some(expected));
    };

    shows("Running", json!([[1, 1.0], [2, 2.0]]));
    log_is("step 1\nstep 2\n");
    wait_for("Events of the Trial and of its pod", || {
        let events = json(&format!("{TRIAL}/events"));
        let is_told = |kind| events.as_array().is_some_and(|all| all.iter().any(|event| event["kind"] == kind));
        is_told("Trial") && is_told("Pod")
    });

    sandbox.gates.open("midway");
    shows("Succeeded", json!([[1, 1.0], [2, 2.0], [3, 3.0], [4, 4.0]]));
    let summary = &json("experiments")[0];
    assert_eq!(json!([summary["name"], summary["phase"], summary["best"]]), json!(["live", "Succeeded", 4.0]));
    log_is("step 1\nstep 2\nstep 3\nstep 4\n");
    let listing = json(&format!("{TRIAL}/files"));
    assert!(listing["files"].items().contains(&json!({"path": "worker_0/notes.html", "size": 12})), "{listing}");
    assert_eq!(get(&link, &format!("{TRIAL}/files/worker_0/notes.html")).unwrap(), "<b>kept</b>\n");

    experiment.delete();
    wait_for("word of the deletion", || json("experiments/live")["trouble"].is_string());
}

//! `dashboard`: what only a cluster has, which is watches, Events, live logs and pods to read through.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use cultivar_e2e::{Browser, Json, Sandbox, wait_for};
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

#[test]
fn in_a_browser_a_live_update_a_link_and_back_keep_the_view_of_a_search_on_the_cluster() {
    let sandbox = Sandbox::new("plugin-browser");
    let spec = "
        objective: {metric: score, mode: Maximize}
        parameters: [{name: gain, grid: [1, 10]}]
        stop: {iterations: 4}
        workers: {trialsPerGroup: 2}
    ";
    let script = r#"
        while next; do
          echo "step $i"
          report --checkpoint "$state" score=$((i * PARAM_gain))
          [ "$i" != 2 ] || gate midway
        done
    "#;
    sandbox.start("live", spec, script).wait_for_gate("midway");
    let (dashboard, mut browser) = (Background::start(&sandbox, "dashboard"), Browser::start());
    dashboard.wait_for_output("?experiment=live\n");
    browser.visit(dashboard.output().trim());
    let ends = "marks(chart('curves')).map((it) => it.coords.at(-1))";
    browser.wait_until(&format!("texts('#curves .chart').length && {ends}"), &json!([[2, 2], [2, 20]]));
    // After this, nothing moves under the pointer.
    let is_still = "[column('Score'), texts('#live'), texts('#importance .note').join().includes('Working')]";
    browser.wait_until(is_still, &json!([["20", "2"], ["Live"], false]));

    browser.drag("placeIn(chart('curves'), [1.2, 15])", "placeIn(chart('curves'), [1.8, 1])");
    for trial in ["live-0", "live-1"] {
        browser.click(&format!("placeOf('[aria-label=\"Compare {trial}\"]')"));
    }
    browser.filter("gain<5");
    browser.click("placeOf('td', 'live-0')");
    let view = "[location.hash, bounds(chart('curves')), texts('#count, #compare thead th')]";
    let before = browser.run(view);
    assert_eq!(before[2], json!(["1 of 2 trials", "live-0×", "live-1×"]));
    assert_eq!(browser.run("bounds(chart('curves'))[0].toFixed(1)"), "1.2");

    sandbox.gates.open("midway");
    let end = json!(["live Succeeded", "Live", "live-0Succeeded", "4"]);
    let head = "texts('h1, #live, #selected h2, #selected .score')";
    browser.wait_until(head, &end);
    assert_eq!(browser.run(view), before);
    browser.reload();
    browser.wait_until(head, &end);
    browser.wait_until(view, &before);

    browser.click("placeOf('#selected button', 'Logs')");
    browser.wait_until("texts('dialog pre')", &json!(["step 1\nstep 2\nstep 3\nstep 4\n"]));
    browser.back();
    browser.wait_until(&format!("[texts('dialog'), {view}]"), &json!([[], before]));
}

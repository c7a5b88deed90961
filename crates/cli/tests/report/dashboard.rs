//! The dashboard, on the stores of local runs.

use std::{
    fmt::Write as _,
    fs,
    io::{Read, Write},
    net::TcpStream,
    time::{Duration, Instant},
};

use cultivar_e2e::Browser;
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};
use serde_json::{Value, json};

use crate::{
    looks::assert_contrast,
    machine::{Machine, Runner, STEPS, TWO_GAINS, wait_for},
    samples::MARKUP,
};

const TRIAL: &str = "experiments/tour/trials/tour-1";

struct Dashboard {
    _runner: Runner,
    link: String,
    host: String,
    secret: String,
}

struct Response {
    status: u16,
    head: String,
    body: Vec<u8>,
}

impl Dashboard {
    fn start(machine: &Machine) -> Self {
        let mut command = machine.command("dashboard --store cultivar-results");
        let runner = Runner::of(command.stdout(fs::File::create(machine.path("link")).unwrap()));
        let link = || Some(fs::read_to_string(machine.path("link")).ok()?.strip_suffix('\n')?.to_owned());
        let link = wait_for("the address", link);
        let [host, secret] = [2, 3].map(|part| link.split('/').nth(part).unwrap().to_owned());
        Self { _runner: runner, link, host, secret }
    }

    /// In HTTP 1.0, whose bodies come as they are.
    fn request(&self, line: &str, headers: &[(&str, &str)]) -> Response {
        let mut request = format!("{line} HTTP/1.0\r\n");
        let host = headers.iter().all(|(name, _)| *name != "Host").then_some(("Host", &*self.host));
        for (name, value) in headers.iter().copied().chain(host) {
            write!(request, "{name}: {value}\r\n").unwrap();
        }
        let (mut stream, mut bytes) = (TcpStream::connect(&self.host).unwrap(), Vec::new());
        stream.write_all(format!("{request}\r\n").as_bytes()).unwrap();
        stream.read_to_end(&mut bytes).unwrap();
        let body = bytes.split_off(bytes.windows(4).position(|it| it == b"\r\n\r\n").unwrap() + 4);
        let head = String::from_utf8(bytes).unwrap();
        Response { status: head[9..12].parse().unwrap(), head, body }
    }

    fn get(&self, path: &str) -> Response {
        self.request(&format!("GET /{}/{path}", self.secret), &[])
    }

    fn json(&self, path: &str) -> Value {
        serde_json::from_slice(&self.get(path).body).unwrap()
    }
}

/// Its trials print markup, and leave it in a file that a browser would take for a page.
fn machine() -> Machine {
    let machine = Machine::new();
    machine.write("markup", MARKUP);
    let script = format!("cat \"$HERE/markup\" >&2; cp \"$HERE/markup\" \"$CULTIVAR_OUTPUT_DIR/a #1.html\"\n{STEPS}");
    machine.experiment(TWO_GAINS, "", &script);
    machine
}

fn finished() -> Machine {
    let machine = machine();
    machine.write("open", "");
    machine.succeeds("run --local tour.yaml");
    machine
}

#[test]
fn only_its_own_page_is_answered_and_a_users_file_is_never_a_page() {
    let machine = finished();
    let dashboard = Dashboard::start(&machine);
    assert!(dashboard.link.starts_with("http://127.0.0.1:") && dashboard.link.ends_with("/?experiment=tour"));
    let (names, own) = (format!("GET /{}/names", dashboard.secret), format!("http://{}", dashboard.host));
    for (headers, status) in [
        (&[("Origin", &*own), ("Sec-Fetch-Site", "same-origin")][..], 200),
        (&[("Host", "localhost:9000")], 200),
        (&[("Host", "example.com")], 403),
        (&[("Host", "localhost.example.com:80")], 403),
        (&[("Origin", "http://example.com")], 403),
        (&[("Origin", "http://127.0.0.1:1")], 403),
        (&[("Origin", "null")], 403),
        (&[("Sec-Fetch-Site", "same-site")], 403),
        (&[("Sec-Fetch-Site", "cross-site"), ("Sec-Fetch-Dest", "document")], 403),
    ] {
        assert_eq!(dashboard.request(&names, headers).status, status, "{headers:?}");
    }
    let page = |kind| {
        dashboard.request(
            &format!("GET /{}/", dashboard.secret),
            &[("Sec-Fetch-Site", "cross-site"), ("Sec-Fetch-Dest", kind)],
        )
    };
    assert_eq!([page("document").status, page("iframe").status], [200, 403], "a link may lead to the page");
    for line in ["GET /", "GET /names", &format!("GET /{}/names", "0".repeat(32))] {
        assert_eq!(dashboard.request(line, &[]).status, 403, "{line}");
    }
    assert_eq!(dashboard.request(&names.replace("GET", "POST"), &[]).status, 405);

    for (query, header) in [("", "content-disposition: attachment"), ("?text", "content-type: text/plain")] {
        let file = dashboard.get(&format!("{TRIAL}/files/worker_0/a%20%231.html{query}"));
        assert_eq!(file.body, MARKUP.as_bytes());
        for header in [header, "x-content-type-options: nosniff", "content-security-policy: sandbox"] {
            assert!(file.head.contains(header), "{}", file.head);
        }
    }
    for path in
        ["files/../experiment.json", "files/%2e%2e%2ftour-0/trial.json", "files/none", "events", "logs/x/stdout"]
    {
        assert_eq!(dashboard.get(&format!("{TRIAL}/{path}")).status, 404, "{path}");
    }
    for path in ["experiments/none", "experiments/A%3F", "experiments/tour/trials/../files"] {
        assert_eq!(dashboard.get(path).status, 404, "{path}");
    }

    // Of two whole pieces, and of a part more.
    for size in [8 << 20, (8 << 20) + 5] {
        let large: Vec<_> = (0..=250).cycle().take(size).collect();
        machine.write("cultivar-results/default/tour/tour-1/worker_0/model.bin", &large);
        assert!(dashboard.get(&format!("{TRIAL}/files/worker_0/model.bin")).body == large);
    }
}

#[test]
fn the_trials_come_before_their_curves_and_what_the_store_lacks_is_told() {
    let machine = finished();
    machine.write("cultivar-results/default/tour/tour-0/trial.json", "{");
    let dashboard = Dashboard::start(&machine);
    let first = dashboard.json("experiments/tour");
    let trial = &first["page"]["trials"][0];
    assert_eq!(json!([first["unread"], trial["score"], trial["curves"]]), json!([1, 40.0, [[]]]));
    assert!(first["page"]["warnings"][0].as_str().unwrap().starts_with("tour-0 is left out"));

    let is_whole = |update: &Value| update["unread"] == 0 && !update["page"]["insight"].is_null();
    let whole = wait_for("the curves", || Some(dashboard.json("experiments/tour")).filter(is_whole));
    assert_eq!(whole["page"]["trials"][0]["curves"], json!([[[1, 10.0], [2, 20.0], [3, 30.0], [4, 40.0]]]));
}

#[test]
fn a_large_search_is_drawn_from_its_first_trials_and_says_so_until_all_are_read() {
    let (machine, folder) = (finished(), "cultivar-results/default/tour");
    let read = |file: &str| fs::read_to_string(machine.path(format!("{folder}/{file}"))).unwrap();
    let mut experiment: Value = serde_json::from_str(&read("experiment.json")).unwrap();
    experiment["spec"]["search"]["samples"] = 1000.into();
    machine.write(&format!("{folder}/experiment.json"), experiment.to_string());
    // The best trial becomes a late one. A record behind a link in a circle can't be read, which stops the whole reading.
    let late = read("tour-1/trial.json").replace("tour-1", "tour-900");
    fs::rename(machine.path(format!("{folder}/tour-1")), machine.path(format!("{folder}/tour-900"))).unwrap();
    let record = machine.path(format!("{folder}/tour-900/trial.json"));
    fs::remove_file(&record).and_then(|()| std::os::unix::fs::symlink("trial.json", &record)).unwrap();

    let (dashboard, mut browser) = (Dashboard::start(&machine), Browser::start());
    browser.visit(&format!("{}#trial=tour-900", dashboard.link));
    browser.wait_until("[column('Trial'), texts('h1, #notice')]", &json!([["tour-0"], ["tour "]]));
    assert!(browser.texts("#warnings")[0].starts_with("Only 1 of the trials have been read so far"));

    fs::remove_file(&record).and_then(|()| fs::write(&record, late)).unwrap();
    let whole = json!([["tour-900", "tour-0"], ["Live", "tour-900Succeeded"]]);
    browser.wait_until("[column('Trial'), texts('#live, #selected h2')]", &whole);
    assert!(!browser.texts("#warnings").concat().contains("read so far"));
}

#[test]
fn a_page_gets_only_news_and_nothing_is_read_once_it_has_stopped_asking() {
    let machine = finished();
    let dashboard = Dashboard::start(&machine);
    let opened = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).unwrap();
    opened.add_watch(&machine.path("cultivar-results/default/tour/experiment.json"), AddWatchFlags::IN_OPEN).unwrap();
    let is_whole = |update: &Value| update["unread"] == 0 && !update["page"]["insight"].is_null();
    let whole = wait_for("the curves", || Some(dashboard.json("experiments/tour")).filter(is_whole));
    // A store that is as it was gives the page nothing to draw.
    for _ in 0..3 {
        wait_for("a reading", || opened.read_events().ok());
    }
    assert_eq!(dashboard.get(&format!("experiments/tour?known={}", whole["version"])).status, 204);

    let mut last_read = Instant::now();
    wait_for("the reading, which is every 2 s, to end", || {
        if opened.read_events().is_ok() {
            last_read = Instant::now();
        }
        (last_read.elapsed() > Duration::from_secs(5)).then_some(())
    });

    machine.write("cultivar-results/default/tour/tour-0/trial.json", "{");
    wait_for("the reading to begin again", || dashboard.json("experiments/tour")["page"]["warnings"].get(0).cloned());
}

#[test]
fn an_update_keeps_the_selection_the_filters_and_the_zoom() {
    let machine = machine();
    let runner = machine.start("run --local tour.yaml");
    machine.wait_at_the_gate();
    let (dashboard, mut browser) = (Dashboard::start(&machine), Browser::start());
    browser.visit(&dashboard.link);
    let ends = "marks(chart('curves')).map((it) => it.coords.at(-1))";
    browser.wait_until(&format!("texts('#curves .chart').length && {ends}"), &json!([[2, 2], [2, 20]]));
    // After this, nothing moves under the pointer.
    let is_still = "[column('Score'), texts('#live'), texts('#importance .note').join().includes('Working')]";
    browser.wait_until(is_still, &json!([["20", "2"], ["Live"], false]));

    browser.drag("placeIn(chart('curves'), [1.2, 15])", "placeIn(chart('curves'), [1.8, 1])");
    browser.drag("placeOnAxis(0, 0.05)", "placeOnAxis(0, 0.45)");
    browser.filter("tour");
    browser.click("placeOf('td', 'tour-0')");
    let view = "[location.hash, bounds(chart('curves')), texts('#count, .chip'), document.activeElement.dataset.key]";
    let before = browser.run(view);
    assert_eq!(json!([before[2], before[3]]), json!([["gain: 1", "1 of 2 trials"], "tour-0"]));
    assert_eq!(browser.run("bounds(chart('curves'))[0].toFixed(1)"), "1.2");

    machine.write("open", "");
    assert_eq!(runner.wait().code, Some(0));
    let end = json!([["tour Succeeded", "Live", "tour-0Succeeded", "4"], [[4, 4]]]);
    browser.wait_until(&format!("[texts('h1, #live, #selected h2, #selected .score'), {ends}]"), &end);
    assert_eq!(browser.run(view), before);

    drop(dashboard);
    browser.wait_until("texts('#live, #selected .score')", &json!(["Not up to date", "4"]));
    assert!(browser.texts("#trouble")[0].starts_with("The plugin doesn't answer"));
}

#[test]
fn experiments_appear_as_they_come_and_a_trials_logs_and_files_are_text() {
    let machine = machine();
    fs::create_dir(machine.path("cultivar-results")).unwrap();
    let (dashboard, mut browser) = (Dashboard::start(&machine), Browser::start());
    browser.visit(&dashboard.link);
    browser.wait_until("texts('.empty')", &json!(["There are no Experiments yet."]));
    machine.write("open", "");
    machine.succeeds("run --local tour.yaml");
    browser.wait_until("texts('#overview h2, #overview .score')", &json!(["tourSucceeded", "40 sum"]));
    assert_contrast(&mut browser);

    browser.follow("placeOf('#overview a')");
    browser.wait_until("texts('#live, #selected h2')", &json!(["Live", "tour-1Succeeded"]));
    browser.click("placeOf('#selected button', 'Logs')");
    browser.wait_until("texts('dialog pre')", &json!(["step 1\nstep 2\nstep 3\nstep 4\n"]));
    browser.click("placeOf('dialog button', 'Errors')");
    browser.wait_until("texts('dialog pre').map((it) => it.trim())", &json!([MARKUP]));
    browser.click("placeOf('dialog button', 'Events')");
    browser.wait_until("texts('dialog .empty')", &json!(["A store keeps no Events."]));
    browser.click("placeOf('dialog button', 'Files')");
    browser.reload();
    let link = "document.querySelector('[aria-label=\"Download worker_0/a #1.html\"]')?.getAttribute('href')";
    browser.wait_until(link, &json!(format!("{TRIAL}/files/worker_0/a%20%231.html")));
    // Heard after the page's own handlers, and cancelled only then, so that nothing is written.
    browser.run(
        "window.addEventListener('click', (it) => { window.wasCancelled = it.defaultPrevented; it.preventDefault(); })",
    );
    browser.click("placeOf('dialog a', 'Download')");
    browser.wait_until("window.wasCancelled", &json!(false));
    assert!(browser.texts("dialog code").contains(&"result.json".to_owned()));
    assert_contrast(&mut browser);
    browser.press("Escape", 27, false);
    browser.wait_until("[texts('dialog'), location.hash, document.images.length]", &json!([[], "#trial=tour-1", 0]));

    // A page that can't be seen asks for nothing, so that the plugin lets go of its pod.
    browser.run("Object.defineProperty(document, 'hidden', {value: true}), watchForSleep()");
    browser.wait_until("window.isAsleep", &json!(true));
}

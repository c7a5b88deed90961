//! Headless Chromium, driven through a pipe with the DevTools protocol.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    os::unix::fs::MetadataExt,
    process::{Child, Command, Stdio},
    sync::mpsc::{Receiver, channel},
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_mins(5);
const FLAGS: [&str; 11] = [
    "--headless",
    "--remote-debugging-pipe",
    "--window-size=1400,1000",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

/// Each step fails if the page has thrown, logged a problem, opened a dialog or asked for anything but its own file, or
/// a dashboard for anything outside its own address.
pub struct Browser {
    process: Child,
    messages: Receiver<Value>,
    folder: TempDir,
    session: Option<Value>,
    calls: u64,
    loads: u32,
    dashboard: Option<String>,
}

impl Browser {
    pub fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let is_root = folder.path().metadata().unwrap().uid() == 0;
        // Chromium reads descriptor 3 and writes descriptor 4.
        let mut process = Command::new("sh")
            .args(["-c", r#"exec chromium "$@" 3<&0 4>&1 </dev/null >&2"#, "sh"])
            .args(FLAGS)
            .args(is_root.then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", folder.path().join("profile").display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(fs::File::create(folder.path().join("log")).unwrap())
            .spawn()
            .unwrap();
        let (sender, messages) = channel();
        let texts = BufReader::new(process.stdout.take().unwrap()).split(0).map_while(Result::ok);
        std::thread::spawn(move || {
            texts.map(|text| serde_json::from_slice(&text).unwrap()).try_for_each(|it| sender.send(it))
        });

        let mut browser = Self { process, messages, folder, session: None, calls: 0, loads: 0, dashboard: None };
        let tab = browser.call("Target.createTarget", &json!({"url": "about:blank"}));
        let attached = browser.call("Target.attachToTarget", &json!({"targetId": tab["targetId"], "flatten": true}));
        browser.session = Some(attached["sessionId"].clone());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), &json!({}));
        }
        browser.call("Page.addScriptToEvaluateOnNewDocument", &json!({"source": include_str!("probes.js")}));
        browser.call("Emulation.setFocusEmulationEnabled", &json!({"enabled": true}));
        browser.prefer("light");
        browser
    }

    pub fn open(&mut self, html: &str) {
        let path = self.folder.path().join(format!("{}.html", self.calls));
        fs::write(&path, html).unwrap();
        self.go(&format!("file://{}", path.display()));
    }

    pub fn visit(&mut self, dashboard: &str) {
        self.dashboard = dashboard.rsplit_once('/').map(|(base, _)| base.to_owned());
        self.go(dashboard);
    }

    /// Loads the page afresh, even if only what follows the # differs.
    pub fn go(&mut self, url: &str) {
        for url in ["about:blank", url] {
            self.load("Page.navigate", &json!({"url": url}));
        }
    }

    pub fn reload(&mut self) {
        self.load("Page.reload", &json!({}));
    }

    /// Clicks on a link to another page.
    pub fn follow(&mut self, place: &str) {
        let loads = self.loads;
        self.click(place);
        self.wait_for_load(loads);
    }

    fn load(&mut self, method: &str, params: &Value) {
        let loads = self.loads;
        self.call(method, params);
        self.wait_for_load(loads);
    }

    fn wait_for_load(&mut self, loads: u32) {
        while self.loads == loads {
            self.receive();
        }
    }

    pub fn back(&mut self) {
        let script =
            "new Promise((done) => { addEventListener('popstate', () => done(), {once: true}); history.back(); })";
        self.call("Runtime.evaluate", &json!({"expression": script, "awaitPromise": true}));
    }

    pub fn prefer(&mut self, scheme: &str) {
        self.call(
            "Emulation.setEmulatedMedia",
            &json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
    }

    pub fn become_a_phone(&mut self) {
        let screen = json!({"width": 390, "height": 844, "deviceScaleFactor": 1, "mobile": true});
        self.call("Emulation.setDeviceMetricsOverride", &screen);
        self.call("Emulation.setTouchEmulationEnabled", &json!({"enabled": true}));
    }

    #[track_caller]
    pub fn wait_until(&mut self, script: &str, expected: &Value) {
        let began = Instant::now();
        loop {
            let found = self.run(script);
            if found == *expected {
                return;
            }
            assert!(began.elapsed() < Duration::from_mins(2), "{script} stays {found}, and not {expected}");
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// The value of a script, once the page has been painted. It may use what `probes.js` declares.
    pub fn run(&mut self, script: &str) -> Value {
        let painted = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))";
        self.call("Runtime.evaluate", &json!({"expression": painted, "awaitPromise": true}));
        let answer = self.call("Runtime.evaluate", &json!({"expression": script, "returnByValue": true}));
        assert!(answer["exceptionDetails"].is_null(), "{script}: {answer}");
        answer["result"]["value"].clone()
    }

    /// The texts of the visible elements that match.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        serde_json::from_value(self.run(&format!("texts({})", json!(selector)))).unwrap()
    }

    /// Here and below, a place is a script that gives a point in the window.
    pub fn hover(&mut self, place: &str) {
        self.mouse(place, "mouseMoved", 0);
    }

    pub fn click(&mut self, place: &str) {
        self.hover(place);
        self.mouse(place, "mousePressed", 1);
        self.mouse(place, "mouseReleased", 0);
    }

    pub fn drag(&mut self, from: &str, to: &str) {
        self.hover(from);
        self.mouse(from, "mousePressed", 1);
        self.mouse(to, "mouseMoved", 1);
        self.mouse(to, "mouseReleased", 0);
    }

    pub fn type_text(&mut self, text: &str) {
        self.call("Input.insertText", &json!({"text": text}));
    }

    /// Takes the place of what is in the filter.
    pub fn filter(&mut self, text: &str) {
        self.run("document.querySelector('#search').focus(), document.querySelector('#search').select()");
        self.type_text(text);
    }

    pub fn press(&mut self, key: &str, code: u8, control: bool) {
        for kind in ["rawKeyDown", "keyUp"] {
            let event =
                json!({"type": kind, "key": key, "windowsVirtualKeyCode": code, "modifiers": 2 * u8::from(control)});
            self.call("Input.dispatchKeyEvent", &event);
        }
    }

    pub fn tap(&mut self, place: &str) {
        let point = self.run(place);
        self.run("0");
        // A busy page's answer is not waited for, which would make this a long press.
        let start = json!({"type": "touchStart", "touchPoints": [{"x": point[0], "y": point[1]}]});
        self.send("Input.dispatchTouchEvent", &start);
        self.call("Input.dispatchTouchEvent", &json!({"type": "touchEnd", "touchPoints": []}));
    }

    fn mouse(&mut self, place: &str, kind: &str, buttons: u8) {
        let point = self.run(place);
        let button = if kind == "mouseMoved" && buttons == 0 { "none" } else { "left" };
        let event =
            json!({"type": kind, "x": point[0], "y": point[1], "button": button, "buttons": buttons, "clickCount": 1});
        self.call("Input.dispatchMouseEvent", &event);
    }

    fn send(&mut self, method: &str, params: &Value) {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": params});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        // A browser that has gone is explained below.
        self.process.stdin.as_ref().unwrap().write_all(format!("{request}\0").as_bytes()).ok();
    }

    fn call(&mut self, method: &str, params: &Value) -> Value {
        self.send(method, params);
        loop {
            let message = self.receive();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].clone();
            }
        }
    }

    fn receive(&mut self) -> Value {
        let message = self.messages.recv_timeout(PATIENCE).unwrap_or_else(|error| {
            panic!("chromium: {error}\n{}", fs::read_to_string(self.folder.path().join("log")).unwrap())
        });
        let details = &message["params"];
        let is_own = |url: &Value| {
            let is_inside = |base: &String| url.as_str().is_some_and(|url| url.starts_with(base) || url == "data:,");
            self.dashboard.as_ref().is_some_and(is_inside)
        };
        let is_fault = match message["method"].as_str().unwrap_or_default() {
            "Runtime.exceptionThrown" | "Runtime.consoleAPICalled" | "Page.javascriptDialogOpening" => true,
            // The page says for itself when the plugin refuses or has gone.
            "Log.entryAdded" if details["entry"]["source"] == "network" && is_own(&details["entry"]["url"]) => false,
            "Network.requestWillBeSent" if is_own(&details["request"]["url"]) => false,
            "Log.entryAdded" => details["entry"]["level"] == "error",
            "Network.requestWillBeSent" => details["type"] != "Document" || details["initiator"]["type"] != "other",
            _ => false,
        };
        assert!(!is_fault, "the page misbehaved: {message}");
        self.loads += u32::from(message["method"] == "Page.loadEventFired");
        message
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Waiting closes the pipe, upon which Chromium ends with all its processes.
        self.process.wait().ok();
    }
}

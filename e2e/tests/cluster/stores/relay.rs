//! Stands between one test's pods and the MinIO that all tests share, so that the store can fail for that test alone.

use std::{
    env,
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Condvar, Mutex},
    thread,
};

use cultivar_e2e::{Experiment, Sandbox};
use serde_json::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Forward,
    /// Until the rule says otherwise.
    Hold,
    HangUp,
    /// With this status and S3 error code.
    Refuse(u16, &'static str),
}

pub struct Relay {
    address: SocketAddr,
    shared: Arc<Shared>,
}

struct Shared {
    server: SocketAddr,
    state: Mutex<State>,
    rule_changed: Condvar,
}

struct State {
    rule: Box<dyn Fn(&str) -> Action + Send>,
    requests: Vec<String>,
    last_headers: String,
}

/// The tests run on the cluster's network, so pods can reach whatever listens on this address's IP.
pub fn minio() -> SocketAddr {
    let endpoint = env::var("RCLONE_CONFIG_MINIO_ENDPOINT").expect("./dev exec names MinIO");
    endpoint.trim_start_matches("http://").parse().expect("an IP and a port")
}

impl Relay {
    /// Forwards everything at first.
    pub fn start() -> Self {
        Self::to(minio())
    }

    /// The same in front of another HTTP server.
    pub fn to(server: SocketAddr) -> Self {
        let listener = TcpListener::bind((minio().ip(), 0)).unwrap();
        let state = State { rule: Box::new(|_| Action::Forward), requests: Vec::new(), last_headers: String::new() };
        let shared = Arc::new(Shared { server, state: Mutex::new(state), rule_changed: Condvar::new() });
        let relay = Self { address: listener.local_addr().unwrap(), shared: shared.clone() };
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let shared = shared.clone();
                thread::spawn(move || serve(client, &shared));
            }
        });
        relay
    }

    pub fn uri(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn has_seen_header(&self, line: &str) -> bool {
        self.shared.state.lock().unwrap().last_headers.lines().any(|seen| seen == line)
    }

    /// Submits an Experiment that reaches its bucket through this relay.
    #[track_caller]
    pub fn submit<'a>(&self, sandbox: &'a Sandbox, mut manifest: Value) -> Experiment<'a> {
        manifest["spec"]["storage"]["s3"]["endpoint"] = self.uri().into();
        sandbox.submit(&manifest)
    }

    /// `rule` sees lines such as `PUT /bucket/key HTTP/1.1`.
    pub fn set_rule(&self, rule: impl Fn(&str) -> Action + Send + 'static) {
        self.shared.state.lock().unwrap().rule = Box::new(rule);
        self.shared.rule_changed.notify_all();
    }

    /// Forwards all but the requests that have every one of `parts` in their line.
    pub fn only_spoil(&self, parts: &'static [&'static str], action: Action) {
        self.set_rule(move |line| if has_all(line, parts) { action } else { Action::Forward });
    }

    pub fn forward_all(&self) {
        self.set_rule(|_| Action::Forward);
    }

    /// How many requests have come with every one of `parts` in their line, whatever became of them.
    pub fn count(&self, parts: &[&str]) -> usize {
        self.shared.state.lock().unwrap().requests.iter().filter(|line| has_all(line, parts)).count()
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        // So that pods with work left don't wait out their grace period on a held request.
        self.forward_all();
    }
}

pub fn has_all(line: &str, parts: &[&str]) -> bool {
    parts.iter().all(|part| line.contains(part))
}

/// One request a connection.
fn serve(client: TcpStream, shared: &Shared) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if client.read_line(&mut head)? == 0 {
            return Ok(());
        }
    }
    let length = head.to_lowercase().lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    client.read_exact(&mut body)?;

    let (line, headers) = head.split_once("\r\n").expect("the head ends in a line break");
    let mut client = client.into_inner();
    headers.clone_into(&mut shared.state.lock().unwrap().last_headers);
    match shared.decide(line) {
        Action::Forward => {
            let mut server = TcpStream::connect(shared.server)?;
            server.write_all(format!("{line}\r\nconnection: close\r\n{headers}").as_bytes())?;
            server.write_all(&body)?;
            io::copy(&mut server, &mut client).map(drop)
        }
        Action::Refuse(status, code) => {
            let error = format!("<Error><Code>{code}</Code></Error>");
            let length = error.len();
            write!(client, "HTTP/1.1 {status} No\r\ncontent-length: {length}\r\nconnection: close\r\n\r\n{error}")
        }
        Action::HangUp | Action::Hold => Ok(()),
    }
}

impl Shared {
    fn decide(&self, line: &str) -> Action {
        let mut state = self.state.lock().unwrap();
        state.requests.push(line.to_owned());
        let state = self.rule_changed.wait_while(state, |state| (state.rule)(line) == Action::Hold).unwrap();
        (state.rule)(line)
    }
}

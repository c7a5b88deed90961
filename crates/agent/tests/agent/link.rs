//! The test's end of a connection from an agent, where it plays the operator or a lead.

use std::{
    io::{BufRead, BufReader, ErrorKind, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

use cultivar_tls::Credentials;
use serde::{Serialize, de::DeserializeOwned};
use tokio_rustls::rustls::{ServerConnection, StreamOwned};

/// Only there to turn a hang into a failure.
pub const PATIENCE: Duration = Duration::from_mins(1);

static CREDENTIALS: LazyLock<Credentials> = LazyLock::new(Credentials::generate);

/// What an agent must trust to call the test.
pub fn certificate() -> String {
    CREDENTIALS.certificate.clone()
}

pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

pub struct Link(BufReader<StreamOwned<ServerConnection, TcpStream>>);

impl Link {
    pub fn accept(listener: &TcpListener) -> Self {
        listener.set_nonblocking(true).unwrap();
        let (stream, _) = eventually("an agent to connect", || match listener.accept() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => None,
            result => Some(result.unwrap()),
        });
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let tls = ServerConnection::new(CREDENTIALS.server().unwrap()).unwrap();
        Self(BufReader::new(StreamOwned::new(tls, stream)))
    }

    pub fn send(&mut self, message: &impl Serialize) {
        let line = serde_json::to_string(message).unwrap() + "\n";
        self.0.get_mut().write_all(line.as_bytes()).unwrap();
        self.0.get_mut().flush().unwrap();
    }

    #[track_caller]
    pub fn receive<T: DeserializeOwned>(&mut self) -> T {
        let mut line = String::new();
        self.0.read_line(&mut line).expect("the agent hung up or went quiet");
        serde_json::from_str(&line).unwrap()
    }

    pub fn cut(&self) {
        self.0.get_ref().sock.shutdown(Shutdown::Both).unwrap();
    }
}

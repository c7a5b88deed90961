//! The socket to the pod's agent.

use std::{
    io::{self, BufRead, BufReader, ErrorKind, Write},
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
};

use cultivar_protocol::process::{Reply, Request};

use crate::Error;

/// The bare protocol, shared with the agent's own commands. Training code wants [`Trial`](crate::Trial).
#[doc(hidden)]
#[derive(Debug)]
pub struct Connection {
    socket: PathBuf,
    stream: BufReader<UnixStream>,
}

impl Connection {
    pub fn open(socket: &Path) -> Result<Self, Error> {
        let socket = socket.to_owned();
        match UnixStream::connect(&socket) {
            Ok(stream) => Ok(Self { socket, stream: BufReader::new(stream) }),
            Err(source) => Err(Error::Agent { socket, source }),
        }
    }

    /// Sends a request and waits for its reply. A refusal is an error.
    pub fn ask(&mut self, request: &Request) -> Result<Reply, Error> {
        match self.exchange(request) {
            Ok(Reply::Refused(reason)) => Err(Error::Refused(reason)),
            Ok(reply) => Ok(reply),
            Err(source) => Err(Error::Agent { socket: self.socket.clone(), source }),
        }
    }

    /// The error for a reply that doesn't answer its request.
    pub fn unexpected(&self, reply: &Reply) -> Error {
        let source = io::Error::new(ErrorKind::InvalidData, format!("unexpected reply {reply:?}"));
        Error::Agent { socket: self.socket.clone(), source }
    }

    fn exchange(&mut self, request: &Request) -> io::Result<Reply> {
        let mut line = serde_json::to_string(request)?;
        line.push('\n');
        self.stream.get_mut().write_all(line.as_bytes())?;
        line.clear();
        if self.stream.read_line(&mut line)? == 0 {
            return Err(io::Error::new(ErrorKind::UnexpectedEof, "it closed the connection"));
        }
        Ok(serde_json::from_str(&line)?)
    }
}

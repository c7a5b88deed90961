//! JSON lines over a stream, as every link of the agent carries them.

use std::{io, marker::PhantomData};

use cultivar_protocol::MAX_LINE_BYTES;
use nix::sys::socket::{setsockopt, sockopt};
use serde::{Serialize, de::DeserializeOwned};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    net::TcpStream,
};
use tokio_rustls::{TlsConnector, rustls};

pub struct Reader<In> {
    stream: BufReader<Box<dyn AsyncRead + Send + Sync + Unpin>>,
    /// The start of the next line. It lives here so that a cancelled read loses nothing.
    line: Vec<u8>,
    message: PhantomData<fn() -> In>,
}

pub struct Writer<Out> {
    stream: Box<dyn AsyncWrite + Send + Sync + Unpin>,
    message: PhantomData<fn(Out)>,
}

/// The connection closes once both halves are dropped.
pub fn split<In, Out>(stream: impl AsyncRead + AsyncWrite + Send + Sync + 'static) -> (Reader<In>, Writer<Out>) {
    let (read, write) = tokio::io::split(stream);
    (
        Reader { stream: BufReader::new(Box::new(read)), line: Vec::new(), message: PhantomData },
        Writer { stream: Box::new(write), message: PhantomData },
    )
}

/// Starts TLS as the caller. It fails, with nothing said, unless the other end owns the certificate.
pub async fn secure<In, Out>(stream: TcpStream, certificate: &str) -> io::Result<(Reader<In>, Writer<Out>)> {
    tune(&stream);
    let tls = TlsConnector::from(cultivar_tls::trusting(certificate).map_err(invalid)?);
    match tls.connect(cultivar_tls::server_name(), stream).await {
        Ok(stream) => Ok(split(stream)),
        Err(error) => match error.get_ref().and_then(|cause| cause.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(_)) => Err(invalid("its certificate is not the one to trust")),
            _ => Err(error),
        },
    }
}

impl<In: DeserializeOwned> Reader<In> {
    /// The next message, or `None` once the peer has closed. Cancel-safe.
    pub async fn next(&mut self) -> io::Result<Option<In>> {
        let room = MAX_LINE_BYTES - self.line.len();
        match (&mut self.stream).take(room as u64).read_until(b'\n', &mut self.line).await {
            // A peer just exits, without TLS's farewell. Newlines tell whether a message was cut.
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => return Err(error),
            _ => {}
        }
        let line = std::mem::take(&mut self.line);
        match line.last() {
            None => Ok(None),
            Some(b'\n') => Ok(Some(serde_json::from_slice(&line).map_err(invalid)?)),
            Some(_) if line.len() == MAX_LINE_BYTES => Err(too_long()),
            Some(_) => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the connection closed within a message")),
        }
    }
}

impl<Out: Serialize> Writer<Out> {
    /// Not cancel-safe: after a cancelled send, drop the connection.
    pub async fn send(&mut self, message: &Out) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        if line.len() > MAX_LINE_BYTES {
            return Err(too_long());
        }
        self.stream.write_all(&line).await?;
        self.stream.flush().await
    }
}

fn invalid(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}

fn too_long() -> io::Error {
    invalid(format!("a message is longer than {MAX_LINE_BYTES} bytes"))
}

/// Sends small messages at once, and fails the connection about 30 s after its peer has died, idle or not.
pub fn tune(stream: &TcpStream) {
    let set_options = || -> io::Result<()> {
        stream.set_nodelay(true)?;
        setsockopt(stream, sockopt::KeepAlive, &true)?;
        setsockopt(stream, sockopt::TcpKeepIdle, &10)?;
        setsockopt(stream, sockopt::TcpKeepInterval, &5)?;
        setsockopt(stream, sockopt::TcpKeepCount, &4)?;
        Ok(setsockopt(stream, sockopt::TcpUserTimeout, &30_000)?)
    };
    // Sandboxed kernels lack some of these, and the connection works without them.
    if let Err(error) = set_options() {
        tracing::warn!("cannot tune a connection, so a dead peer may go unnoticed: {error}");
    }
}

#[cfg(test)]
mod tests {
    use cultivar_tls::Credentials;
    use futures::FutureExt;
    use tokio::{io::duplex, net::TcpListener};
    use tokio_rustls::TlsAcceptor;

    use super::*;

    #[tokio::test]
    async fn a_cancelled_read_loses_nothing() {
        let (near, mut far) = duplex(64);
        let (mut reader, _writer) = split::<Vec<u8>, ()>(near);
        far.write_all(b"[1,").await.unwrap();
        assert!(reader.next().now_or_never().is_none());
        far.write_all(b"2]\n[3]\n").await.unwrap();
        drop(far);
        assert_eq!(reader.next().await.unwrap(), Some(vec![1, 2]));
        assert_eq!(reader.next().await.unwrap(), Some(vec![3]));
        assert_eq!(reader.next().await.unwrap(), None);
    }

    #[tokio::test]
    async fn a_caller_talks_only_to_the_owner_of_the_certificate_that_it_trusts() {
        let (listener, server) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Credentials::generate());
        let call = async |trusted: &str| {
            let stream = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
            let accept = TlsAcceptor::from(server.server().unwrap()).accept(listener.accept().await.unwrap().0);
            tokio::join!(secure::<u32, u32>(stream, trusted), accept)
        };
        let (caller, accepted) = call(&Credentials::generate().certificate).await;
        assert_eq!(caller.err().unwrap().to_string(), "its certificate is not the one to trust");
        assert!(accepted.is_err());

        let (caller, accepted) = call(&server.certificate).await;
        let (mut reader, _writer) = split::<u32, u32>(accepted.unwrap());
        caller.unwrap().1.send(&7).await.unwrap();
        assert_eq!((reader.next().await.unwrap(), reader.next().await.unwrap()), (Some(7), None));
    }

    #[tokio::test]
    async fn a_cut_off_line_is_no_message() {
        let (mut reader, _writer) = split::<u32, ()>(tokio::io::join(&b"12"[..], tokio::io::sink()));
        assert_eq!(reader.next().await.unwrap_err().kind(), io::ErrorKind::UnexpectedEof);
    }

    #[tokio::test]
    async fn an_endless_line_is_refused() {
        let (mut reader, _writer) = split::<u32, ()>(tokio::io::join(tokio::io::repeat(b' '), tokio::io::sink()));
        assert!(reader.next().await.unwrap_err().to_string().contains("longer than"));
    }
}

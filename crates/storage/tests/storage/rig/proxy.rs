//! An HTTP proxy on loopback that spoils chosen requests on their way to MinIO.

use std::{
    io,
    net::SocketAddr,
    sync::{Arc, Mutex},
};

use cultivar_storage::Store;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

use super::Rig;

pub enum Action {
    Forward,
    Answer(u16, String),
    /// Say that the write is done.
    Accept,
    /// Close the connection without a word.
    HangUp,
    /// Close it after this many bytes of the store's answer.
    CutAfter(u64),
    NeverAnswer,
}

impl Action {
    pub fn error(status: u16, code: &str) -> Self {
        Self::Answer(status, format!("<Error><Code>{code}</Code><Message>The test says so.</Message></Error>"))
    }
}

/// A store that reaches the rig's bucket through `decide`, which sees each request's line and headers in lower case.
pub async fn proxied(rig: &Rig, decide: impl FnMut(&str) -> Action + Send + 'static) -> Store {
    let bucket = rig.bucket.as_ref().unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let (upstream, decide) = (bucket.address, Arc::new(Mutex::new(decide)));
    tokio::spawn(async move {
        loop {
            let (client, decide) = (listener.accept().await.unwrap().0, decide.clone());
            tokio::spawn(serve(client, upstream, move |head| decide.lock().unwrap()(head)));
        }
    });
    bucket.store_with(|location| location.endpoint = Some(endpoint))
}

async fn serve(client: TcpStream, upstream: SocketAddr, decide: impl FnOnce(&str) -> Action) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if client.read_line(&mut head).await? == 0 {
            return Ok(());
        }
    }
    let lower = head.to_lowercase();
    let length = lower.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap_or(0);
    let action = decide(&lower);
    let mut body = vec![0; length];
    client.read_exact(&mut body).await?;
    let limit = match action {
        Action::Forward => u64::MAX,
        Action::CutAfter(bytes) => bytes,
        Action::HangUp => return Ok(()),
        Action::Accept => {
            return client
                .write_all(b"HTTP/1.1 200 OK\r\netag: \"1\"\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
                .await;
        }
        Action::NeverAnswer => std::future::pending().await,
        Action::Answer(status, text) => {
            let answer =
                format!("HTTP/1.1 {status} X\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{text}", text.len());
            return client.write_all(answer.as_bytes()).await;
        }
    };
    let mut server = TcpStream::connect(upstream).await?;
    server.write_all(head.replacen("\r\n", "\r\nconnection: close\r\n", 1).as_bytes()).await?;
    server.write_all(&body).await?;
    tokio::io::copy_buf(&mut BufReader::with_capacity(1 << 20, server.take(limit)), &mut client).await.map(drop)
}

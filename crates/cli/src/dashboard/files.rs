//! The files in a trial's folder. They are the program's, so they go out as plain text or as attachments.

use std::slice;

use anyhow::ensure;
use axum::{body::Body, http::header, response::Response};
use cultivar_api::{Experiment, Trial};
use cultivar_protocol::reader::{Reply, Request};
use futures::{SinkExt, StreamExt, channel::mpsc, stream};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{
    on_its_own_thread,
    reply::{self, Missing},
};
use crate::{
    cluster::{Cluster, name},
    reader::{Answer, Reader, unexpected},
};

/// The agent shares its container's memory with a training run.
const PIECE_BYTES: usize = 4 << 20;
const MOST_LISTED: usize = 2000;

pub async fn list(cluster: &Cluster, experiment: &Experiment, trial: &Trial) -> anyhow::Result<Value> {
    let mut reader = Reader::new(cluster, experiment)?;
    let folder = reader.trial_folder(name(trial));
    let mut files = reader.files(slice::from_ref(&folder)).await?.remove(0);
    // The history's segments have what result.json has.
    files.retain(|file| !file.path.starts_with("history/"));
    files.sort_by_key(|file| (file.path.starts_with("checkpoints/"), file.path.contains('/')));
    let listed: Vec<_> = files.iter().take(MOST_LISTED).map(|it| json!({"path": it.path, "size": it.size})).collect();
    Ok(json!({"folder": folder, "count": files.len(), "files": listed}))
}

pub async fn send(
    cluster: &Cluster,
    experiment: Experiment,
    trial: &Trial,
    path: &[&str],
    as_text: bool,
) -> anyhow::Result<Response> {
    let is_inside = path.iter().all(|part| !matches!(*part, "" | "." | ".."));
    ensure!(is_inside, Missing("the path leaves the trial's folder".into()));
    let key = format!("{}/{}", Reader::new(cluster, &experiment)?.trial_folder(name(trial)), path.join("/"));
    let ((mut sender, mut pieces), cluster) = (mpsc::channel(0), cluster.clone());
    on_its_own_thread(async move || {
        let watcher = sender.clone();
        let left = async {
            while !watcher.is_closed() {
                tokio::time::sleep(super::feed::TICK).await;
            }
        };
        tokio::select! {
            outcome = Box::pin(read(&cluster, &experiment, &key, &mut sender)) => if let Err(error) = outcome {
                // This breaks the connection, so that the browser doesn't take a part for the whole.
                let _ = sender.send(Err(error)).await;
            },
            () = left => {}
        }
    });
    let first = pieces.next().await.transpose()?;
    let body = Body::from_stream(stream::iter(first.map(Ok)).chain(pieces));
    if as_text {
        return Ok(reply::of(reply::TEXT, body));
    }
    let file = utf8_percent_encode(path.last().unwrap_or(&""), NON_ALPHANUMERIC);
    let mut response = reply::of("application/octet-stream", body);
    response.headers_mut().insert(header::CONTENT_DISPOSITION, format!("attachment; filename*=UTF-8''{file}").parse()?);
    Ok(response)
}

async fn read(
    cluster: &Cluster,
    experiment: &Experiment,
    key: &str,
    pieces: &mut mpsc::Sender<anyhow::Result<Vec<u8>>>,
) -> anyhow::Result<()> {
    let mut reader = Reader::new(cluster, experiment)?;
    let (mut sent, first_version) = (0, version(&mut reader, key).await?);
    loop {
        let range = Some(sent..sent + PIECE_BYTES as u64);
        let piece = match reader.ask(Request::File { key: key.to_owned(), range }).await? {
            Answer { reply: Reply::File { .. }, bytes } => bytes,
            Answer { reply: Reply::Missing, .. } => return Err(Missing(format!("{key} is not in the store")).into()),
            other => return Err(unexpected(other.reply)),
        };
        let is_last = piece.len() < PIECE_BYTES;
        if is_last && sent > 0 {
            ensure!(version(&mut reader, key).await? == first_version, "{key} changed while it was read");
        }
        pieces.send(Ok(piece)).await?;
        if is_last {
            return Ok(());
        }
        sent += PIECE_BYTES as u64;
    }
}

async fn version(reader: &mut Reader<'_>, key: &str) -> anyhow::Result<String> {
    let (folder, file) = key.rsplit_once('/').expect("it is in a trial's folder");
    let found = reader.files(&[folder.to_owned()]).await?.remove(0).into_iter().find(|it| it.path == file);
    Ok(found.ok_or_else(|| Missing(format!("{key} is not in the store")))?.version)
}

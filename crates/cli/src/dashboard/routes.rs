//! What each address answers.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{Method, StatusCode},
    response::Response,
};
use cultivar_protocol::reader::Stream;
use percent_encoding::percent_decode_str;
use serde_json::json;
use tokio::sync::oneshot;

use super::{
    Dashboard, events, files, logs, on_its_own_thread, overview,
    reply::{self, Missing},
};
use crate::report::live_page;

pub async fn answer(State(dashboard): State<Arc<Dashboard>>, request: Request) -> Response {
    let path = match dashboard.access.admit(request.uri().path(), request.headers()) {
        Ok(path) => percent_decode_str(path).decode_utf8_lossy().into_owned(),
        Err(why) => return reply::status(StatusCode::FORBIDDEN, why),
    };
    if request.method() != Method::GET {
        return reply::status(StatusCode::METHOD_NOT_ALLOWED, "the dashboard only reads");
    }
    let query = request.uri().query().unwrap_or_default().to_owned();
    let (mut sender, response) = oneshot::channel();
    on_its_own_thread(async move || {
        tokio::select! {
            outcome = Box::pin(route(&dashboard, &path, &query)) => {
                let _ = sender.send(outcome.unwrap_or_else(|error| reply::failure(&error)));
            }
            // No pod is waited for on behalf of a page that has gone.
            () = sender.closed() => {}
        }
    });
    response.await.unwrap_or_else(|_| reply::status(StatusCode::INTERNAL_SERVER_ERROR, "see the terminal"))
}

async fn route(Dashboard { cluster, feeds, .. }: &Dashboard, path: &str, query: &str) -> anyhow::Result<Response> {
    let nothing = || Missing(format!("there is nothing at {path}"));
    let parts: Vec<_> = path.split('/').collect();
    let (experiment, trial, rest) = match parts[..] {
        [""] => return Ok(reply::page(live_page())),
        ["names"] => {
            return Ok(reply::json(&json!({"place": cluster.place(), "names": overview::names(cluster).await?})));
        }
        ["experiments"] => return Ok(reply::json(&overview::summaries(cluster).await?)),
        ["experiments", experiment] => {
            let known = query.strip_prefix("known=").and_then(|version| version.parse().ok());
            let update = feeds.watch(cluster, experiment).await?.page(known)?;
            return Ok(
                update.map_or_else(|| reply::status(StatusCode::NO_CONTENT, ""), |it| reply::of(reply::JSON, it))
            );
        }
        ["experiments", experiment, "trials", trial, ref rest @ ..] => (experiment, trial, rest),
        _ => return Err(nothing().into()),
    };
    let (experiment, trial) = feeds.watch(cluster, experiment).await?.objects(trial)?;
    match *rest {
        ["events"] => Ok(reply::json(&events::of(cluster, &trial).await?)),
        ["logs", rank, stream @ ("stdout" | "stderr")] => {
            let stream = if stream == "stdout" { Stream::Stdout } else { Stream::Stderr };
            let rank = rank.parse().map_err(|_| nothing())?;
            Ok(reply::of(reply::TEXT, logs::tail(cluster, &experiment, &trial, rank, stream).await?))
        }
        ["files"] => Ok(reply::json(&files::list(cluster, &experiment, &trial).await?)),
        ["files", ref file @ ..] => files::send(cluster, experiment, &trial, file, query == "text").await,
        _ => Err(nothing().into()),
    }
}

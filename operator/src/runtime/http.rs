//! What kubelets and Prometheus ask of every replica.

use std::sync::Arc;

use axum::{Router, http::header::CONTENT_TYPE, routing::get};
use tokio::net::TcpListener;

use super::metrics::Metrics;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// A standby is healthy too, or no rollout could finish. It refuses agents, and they call again.
pub async fn serve(listener: TcpListener, metrics: Arc<Metrics>) -> std::io::Result<()> {
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/metrics", get(move || std::future::ready(([(CONTENT_TYPE, OPEN_METRICS)], metrics.render()))));
    axum::serve(listener, routes).await
}

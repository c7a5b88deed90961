//! Responses. Only the page itself may be taken for more than data.

use axum::{
    body::Body,
    http::{HeaderValue, StatusCode, header},
    response::Response,
};

use crate::cluster::refusal_code;

pub const JSON: &str = "application/json";
pub const TEXT: &str = "text/plain; charset=utf-8";

/// What was asked for isn't there.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Missing(pub String);

pub fn of(kind: &'static str, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    for (name, value) in [
        ("content-type", kind),
        ("content-security-policy", "sandbox; default-src 'none'; frame-ancestors 'none'"),
        ("x-content-type-options", "nosniff"),
        ("cross-origin-resource-policy", "same-origin"),
        ("referrer-policy", "no-referrer"),
        ("cache-control", "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// The page has the rest of its policy in its head.
pub fn page(html: String) -> Response {
    let mut response = of("text/html; charset=utf-8", html);
    response.headers_mut().insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static("frame-ancestors 'none'"));
    response
}

pub fn json(value: &serde_json::Value) -> Response {
    of(JSON, value.to_string())
}

pub fn status(code: StatusCode, text: impl Into<Body>) -> Response {
    let mut response = of(TEXT, text);
    *response.status_mut() = code;
    response
}

pub fn failure(error: &anyhow::Error) -> Response {
    let is_missing = error.is::<Missing>() || refusal_code(error) == Some(404);
    status(if is_missing { StatusCode::NOT_FOUND } else { StatusCode::BAD_GATEWAY }, format!("{error:#}"))
}

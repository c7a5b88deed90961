//! MLflow's REST API, with the credentials that its own clients take.

use std::{env, fs, path::Path, time::Duration};

use anyhow::{Context, Result, anyhow};
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use cultivar_protocol::tracking::{CREDENTIALS_DIR, PASSWORD_VAR, TOKEN_VAR, USERNAME_VAR};
use http_body_util::{BodyExt, Full, Limited};
use hyper::{Method, Request, StatusCode, header};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::TokioExecutor,
};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use tokio::time::timeout;
use tokio_rustls::rustls::{
    ClientConfig, RootCertStore,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, pem::PemObject},
};

const PATIENCE: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: usize = 8 << 20;
const CA_VAR: &str = "MLFLOW_TRACKING_SERVER_CERT_PATH";

/// The server has answered, and not with success.
#[derive(Debug, thiserror::Error)]
#[error("MLflow answers {status}{detail}")]
pub struct Refusal {
    status: StatusCode,
    code: String,
    detail: String,
}

impl Refusal {
    pub fn is(error: &anyhow::Error, code: &str) -> bool {
        error.downcast_ref::<Self>().is_some_and(|refusal| refusal.code == code)
    }

    /// Whether the same might not befall another run.
    pub fn is_about_one_run(error: &anyhow::Error) -> bool {
        Self::is(error, "INVALID_PARAMETER_VALUE") || Self::is(error, "RESOURCE_DOES_NOT_EXIST")
    }
}

pub struct Client {
    http: legacy::Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    uri: String,
}

impl Client {
    pub fn new(uri: &str, fallback_roots: Option<&Path>) -> Self {
        let mut roots = RootCertStore::empty();
        if uri.starts_with("https:") {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            let files =
                fallback_roots.filter(|_| roots.is_empty()).map(Into::into).into_iter().chain(env::var_os(CA_VAR));
            roots.add_parsable_certificates(files.flat_map(CertificateDer::pem_file_iter).flatten().flatten());
        }
        let tls = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .expect("the provider has them")
            .with_root_certificates(roots)
            .with_no_client_auth();
        let connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1().build();
        Self {
            // Servers close an idle connection after a few seconds, and a request that crosses that would fail.
            http: legacy::Client::builder(TokioExecutor::new()).pool_max_idle_per_host(0).build(connector),
            uri: uri.to_owned(),
        }
    }

    pub async fn get(&self, path: &str, key: &str, value: &str) -> Result<Value> {
        self.ask(Method::GET, &format!("{path}?{key}={}", utf8_percent_encode(value, NON_ALPHANUMERIC)), String::new())
            .await
    }

    pub async fn post(&self, path: &str, body: &Value) -> Result<Value> {
        self.ask(Method::POST, path, body.to_string()).await
    }

    async fn ask(&self, method: Method, path: &str, body: String) -> Result<Value> {
        let mut request = Request::builder().method(method).uri(format!("{}/api/2.0/mlflow/{path}", self.uri));
        let authorization = authorization();
        if let Some(authorization) = &authorization {
            request = request.header(header::AUTHORIZATION, authorization);
        }
        let request = request.header(header::CONTENT_TYPE, "application/json").body(body.into())?;
        let exchange = async {
            let (head, body) = self.http.request(request).await?.into_parts();
            let body = Limited::new(body, MAX_ANSWER_BYTES).collect().await.map_err(|error| anyhow!(error))?;
            anyhow::Ok((head.status, body.to_bytes()))
        };
        let outcome =
            timeout(PATIENCE, exchange).await.unwrap_or_else(|_| Err(anyhow!("it gave no answer in {PATIENCE:?}")));
        let (status, body) = outcome.map_err(|error| {
            let cause = error.root_cause().to_string();
            let hint =
                cause.contains("UnknownIssuer").then(|| format!("; mount its CA's file, and name that in {CA_VAR}"));
            anyhow!("cannot reach {}: {cause}{}", self.uri, hint.unwrap_or_default())
        })?;
        let answer = serde_json::from_slice::<Value>(&body);
        if status.is_success() {
            return answer.context("the server's answer is not MLflow's");
        }
        let answer = answer.unwrap_or_default();
        let words = answer["message"].as_str().or(str::from_utf8(&body).ok().filter(|text| !text.contains('<')));
        let mut detail =
            words.and_then(|words| words.lines().next()).map(|line| format!(": {line}")).unwrap_or_default();
        if status == StatusCode::UNAUTHORIZED {
            detail = match authorization {
                Some(sent) if sent.starts_with("Basic") => format!("; it rejects {USERNAME_VAR} and {PASSWORD_VAR}"),
                Some(_) => format!("; it rejects {TOKEN_VAR}"),
                None => format!("; the Secret of secretName needs {TOKEN_VAR}, or {USERNAME_VAR} and {PASSWORD_VAR}"),
            };
        }
        Err(Refusal { status, code: answer["error_code"].as_str().unwrap_or_default().to_owned(), detail }.into())
    }
}

/// Read for each request, so that a corrected Secret needs no restart.
fn authorization() -> Option<String> {
    let folder = Some(Path::new(CREDENTIALS_DIR)).filter(|folder| folder.is_dir());
    let value = |name| {
        let value = folder.map_or_else(|| env::var(name).ok(), |folder| fs::read_to_string(folder.join(name)).ok())?;
        // A Secret that was made from a file ends in a line break.
        Some(value.trim_end_matches(['\r', '\n']).to_owned()).filter(|it| !it.is_empty())
    };
    let basic = value(USERNAME_VAR).zip(value(PASSWORD_VAR));
    let basic = basic.map(|(user, password)| format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))));
    basic.or_else(|| Some(format!("Bearer {}", value(TOKEN_VAR)?)))
}

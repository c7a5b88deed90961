//! Setting up the SDK's client, and replacing it when the Secret changes.

use std::{
    env, fs,
    path::{Path, PathBuf},
    time::Duration,
};

use aws_sdk_s3::{
    Client, Config,
    config::{
        BehaviorVersion, Builder, ConfigBag, Credentials, Intercept, Region, RequestChecksumCalculation,
        ResponseChecksumValidation, RuntimeComponents, StalledStreamProtectionConfig,
        interceptors::BeforeTransmitInterceptorContextMut, retry::RetryConfig, timeout::TimeoutConfig,
    },
    error::BoxError,
};
use cultivar_protocol::pod::S3Location;
use tokio::sync::{Mutex, OnceCell};

use super::trust;
use crate::{Error, Result, local::unless_missing, tasks::blocking};

/// How long the store may be silent before a request counts as failed.
pub const SILENCE: Duration = Duration::from_secs(30);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
pub const ATTEMPTS: u32 = 3;

pub struct Clients {
    location: S3Location,
    fallback_roots: Option<PathBuf>,
    /// Everything but a Secret's keys.
    config: OnceCell<Config>,
    current: Mutex<Option<(Option<Credentials>, Client)>>,
}

impl Clients {
    pub fn new(location: S3Location, fallback_roots: Option<PathBuf>) -> Self {
        Self { location, fallback_roots, config: OnceCell::new(), current: Mutex::default() }
    }

    /// A client with the keys that the Secret holds now, so that correcting or rotating them needs no restart.
    pub async fn current(&self) -> Result<Client> {
        let config = self.config.get_or_try_init(|| self.configure()).await?;
        let keys = match self.location.credentials_dir.clone() {
            Some(folder) => Some(blocking(move |_| read_keys(Path::new(&folder))).await?),
            None => None,
        };
        let mut current = self.current.lock().await;
        if let Some((_, client)) = current.as_ref().filter(|(known, _)| *known == keys) {
            return Ok(client.clone());
        }
        let client = Client::from_conf(match keys.clone() {
            Some(keys) => config.to_builder().credentials_provider(keys).build(),
            None => config.clone(),
        });
        *current = Some((keys, client.clone()));
        Ok(client)
    }

    async fn configure(&self) -> Result<Config> {
        let (location, fallback_roots) = (self.location.clone(), self.fallback_roots.clone());
        let http = blocking(move |_| trust::http_client(&location, fallback_roots.as_deref())).await?;
        // Not the SDK's own search, which ends at the instance metadata service.
        let from_env = |name| env::var(name).ok().filter(|region| !region.is_empty());
        let region = self.location.region.clone().or_else(|| from_env("AWS_REGION"));
        let region = Region::new(region.or_else(|| from_env("AWS_DEFAULT_REGION")).unwrap_or("us-east-1".into()));
        let behavior = BehaviorVersion::v2026_12_14();

        let mut config = Config::builder()
            .behavior_version(behavior)
            .http_client(http.clone())
            .region(region.clone())
            .force_path_style(self.location.path_style)
            .retry_config(RetryConfig::standard().with_max_attempts(ATTEMPTS))
            .timeout_config(timeouts(SILENCE))
            // A download has a timeout of our own for each chunk.
            .stalled_stream_protection(
                StalledStreamProtectionConfig::enabled().download_enabled(false).grace_period(SILENCE).build(),
            )
            // Many compatible stores refuse the SDK's checksum trailers, and manifests have checksums of their own.
            .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
            .response_checksum_validation(ResponseChecksumValidation::WhenRequired);
        if let Some(endpoint) = &self.location.endpoint {
            config = config.endpoint_url(endpoint).interceptor(WithoutOperationName);
        }
        if self.location.credentials_dir.is_none() {
            let identity = Box::pin(aws_config::defaults(behavior).http_client(http).region(region).load()).await;
            config.set_credentials_provider(identity.credentials_provider());
        }
        Ok(config.build())
    }
}

/// The SDK names the operation in the query, as `x-id`. No server needs that, and Google Cloud Storage can refuse it.
#[derive(Debug)]
struct WithoutOperationName;

impl Intercept for WithoutOperationName {
    fn name(&self) -> &'static str {
        "WithoutOperationName"
    }

    fn modify_before_signing(
        &self,
        context: &mut BeforeTransmitInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let request = context.request_mut();
        let Some((path, query)) = request.uri().split_once('?') else { return Ok(()) };
        let query = query.split('&').filter(|pair| !pair.starts_with("x-id=")).collect::<Vec<_>>().join("&");
        let uri = if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") };
        Ok(request.set_uri(uri)?)
    }
}

/// Overrides the time limit for a request that sends or assembles `bytes`. It only has to end a wait for ever.
pub fn time_for(bytes: u64) -> Builder {
    const SLOWEST_BYTES_PER_SECOND: u64 = 32 << 10;
    const LONGEST: Duration = Duration::from_mins(30);
    Config::builder()
        .timeout_config(timeouts(LONGEST.min(SILENCE + Duration::from_secs(bytes / SLOWEST_BYTES_PER_SECOND))))
}

fn timeouts(attempt: Duration) -> TimeoutConfig {
    TimeoutConfig::builder().connect_timeout(CONNECT_TIMEOUT).operation_attempt_timeout(attempt).build()
}

fn read_keys(folder: &Path) -> Result<Credentials> {
    let optional = |name: &str| {
        let text = unless_missing(fs::read_to_string(folder.join(name)))
            .map_err(|error| Error::Trouble(format!("can't read {name} from the S3 Secret: {error}")))?;
        // A Secret made from a file or with `echo` ends in a newline.
        let value = text.map(|text| text.trim().to_owned()).filter(|value| !value.is_empty());
        if value.as_ref().is_some_and(|value| value.contains(char::is_control)) {
            return Err(Error::Trouble(format!("{name} in the S3 Secret is not a single line of text")));
        }
        Ok(value)
    };
    let required = |name| optional(name)?.ok_or_else(|| Error::Trouble(format!("the S3 Secret has no {name}")));
    let (id, secret) = (required("AWS_ACCESS_KEY_ID")?, required("AWS_SECRET_ACCESS_KEY")?);
    Ok(Credentials::new(id, secret, optional("AWS_SESSION_TOKEN")?, None, "Secret"))
}

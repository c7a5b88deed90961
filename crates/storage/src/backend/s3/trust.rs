//! The HTTP client, and which certificate authorities it trusts.
//!
//! The SDK panics on a certificate that it can't parse, and in a debug build on an image that has none, so it is only
//! given what has been checked here.

use std::{fs, net::SocketAddr, path::Path};

use aws_sdk_s3::config::{RuntimeComponents, SharedHttpClient};
use aws_smithy_http_client::{
    Builder, Connector,
    proxy::ProxyConfig,
    tls::{Provider, TlsContext, TrustStore, rustls_provider::CryptoMode},
};
use cultivar_protocol::pod::S3Location;
use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};

use super::failure::endpoint_host;
use crate::{Error, Result};

pub fn http_client(location: &S3Location, fallback_roots: Option<&Path>) -> Result<SharedHttpClient> {
    let context = TlsContext::builder().with_trust_store(trust_store(location, fallback_roots)?).build();
    let context = context.map_err(|error| Error::Trouble(format!("can't set up TLS for S3: {error}")))?;
    // A proxy's loopback is not ours.
    let address = location.endpoint.as_deref().and_then(|endpoint| endpoint_host(endpoint).parse::<SocketAddr>().ok());
    let is_loopback = address.is_some_and(|address| address.ip().is_loopback());
    let proxy = if is_loopback { ProxyConfig::disabled() } else { ProxyConfig::from_env() };
    Ok(Builder::new().build_with_connector_fn(move |settings, components| {
        let mut connector = Connector::builder()
            .proxy_config(proxy.clone())
            .tls_provider(Provider::Rustls(CryptoMode::AwsLc))
            .tls_context(context.clone());
        connector.set_connector_settings(settings.cloned());
        connector.set_sleep_impl(components.and_then(RuntimeComponents::sleep_impl));
        connector.build()
    }))
}

fn trust_store(location: &S3Location, fallback_roots: Option<&Path>) -> Result<TrustStore> {
    let image_has_roots = rustls_native_certs::load_native_certs().certs.into_iter().any(is_usable);
    let mut trusted = TrustStore::empty().with_native_roots(image_has_roots);
    if !image_has_roots && let Some(path) = fallback_roots {
        match fs::read_to_string(path) {
            Ok(bundle) => {
                trusted =
                    blocks(&bundle).filter(|block| holds_root(block)).fold(trusted, TrustStore::with_pem_certificate);
            }
            // Plain HTTP or a CA of the user's own still works.
            Err(error) => tracing::warn!(%error, path = %path.display(), "can't read the fallback CA certificates"),
        }
    }
    if let Some(bundle) = &location.ca_bundle {
        if blocks(bundle).next().is_none() || !blocks(bundle).all(holds_root) {
            return Err(Error::Trouble("the CA bundle for S3 is not a list of valid PEM certificates".into()));
        }
        trusted = blocks(bundle).fold(trusted, TrustStore::with_pem_certificate);
    }
    Ok(trusted)
}

/// Cuts a bundle into pieces with one certificate each.
fn blocks(bundle: &str) -> impl Iterator<Item = &str> {
    const END: &str = "-----END CERTIFICATE-----";
    bundle.split_inclusive(END).filter(|block| block.contains("-----BEGIN CERTIFICATE-----"))
}

fn holds_root(block: &str) -> bool {
    let parsed: Vec<_> = CertificateDer::pem_slice_iter(block.as_bytes()).collect();
    !parsed.is_empty() && parsed.into_iter().all(|certificate| certificate.is_ok_and(is_usable))
}

fn is_usable(certificate: CertificateDer) -> bool {
    RootCertStore::empty().add(certificate).is_ok()
}

//! TLS without a certificate authority: a server signs its own certificate, and its callers trust that one alone.
//!
//! ```text
//! the operator's certificate ──> each pod's spec ──> agent
//! a lead's certificate ──> operator ──> follower
//! ```
//!
//! Callers have no certificate. They show a token or a key once they know who is listening.

use std::sync::Arc;

use rcgen::{CertificateParams, DnType, KeyPair};
use tokio_rustls::rustls::{
    self, ClientConfig, RootCertStore, ServerConfig, SupportedProtocolVersion,
    crypto::aws_lc_rs::default_provider,
    pki_types::{
        CertificateDer, PrivateKeyDer, ServerName,
        pem::{self, PemObject},
    },
};

/// The name in every certificate. It tells nothing: the key is what is trusted, wherever its owner listens.
const NAME: &str = "cultivar";
const VERSIONS: &[&SupportedProtocolVersion] = &[&rustls::version::TLS13];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a key or certificate is not valid PEM: {0}")]
    Pem(#[from] pem::Error),
    #[error("a key or certificate can't be used: {0}")]
    Unusable(#[from] rustls::Error),
}

/// What a server proves itself with, as PEM. It has no `Debug`, which keeps the key out of logs.
#[derive(Clone, PartialEq, Eq)]
pub struct Credentials {
    pub certificate: String,
    pub key: String,
}

impl Credentials {
    /// The certificate is valid from 1975 to 4096, so neither a wrong clock nor a long Experiment breaks a link.
    pub fn generate() -> Self {
        let generate = || {
            let key = KeyPair::generate()?;
            let mut params = CertificateParams::new([NAME.to_owned()])?;
            params.distinguished_name.push(DnType::CommonName, NAME);
            Ok::<_, rcgen::Error>(Self { certificate: params.self_signed(&key)?.pem(), key: key.serialize_pem() })
        };
        generate().expect("the parameters are fixed and valid")
    }

    pub fn server(&self) -> Result<Arc<ServerConfig>, Error> {
        let certificate = CertificateDer::from_pem_slice(self.certificate.as_bytes())?;
        let mut config = ServerConfig::builder_with_provider(default_provider().into())
            .with_protocol_versions(VERSIONS)?
            .with_no_client_auth()
            .with_single_cert(vec![certificate], PrivateKeyDer::from_pem_slice(self.key.as_bytes())?)?;
        // No session is resumed. A ticket that a caller left unread would turn its close into a reset.
        config.send_tls13_tickets = 0;
        Ok(Arc::new(config))
    }
}

/// For a caller that accepts only the owner of this PEM certificate. It asks for [`server_name`].
pub fn trusting(certificate: &str) -> Result<Arc<ClientConfig>, Error> {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(certificate.as_bytes())?)?;
    let config = ClientConfig::builder_with_provider(default_provider().into())
        .with_protocol_versions(VERSIONS)?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(Arc::new(config))
}

pub fn server_name() -> ServerName<'static> {
    ServerName::try_from(NAME).expect("it is a DNS label")
}

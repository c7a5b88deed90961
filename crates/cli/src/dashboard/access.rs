//! Who is answered. The dashboard reads with the user's credentials, so it must serve nobody else.

use axum::http::{HeaderMap, header};
use subtle::ConstantTimeEq;

const OWN_HOSTS: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

pub struct Access {
    /// Begins every path, because the machine's other users can reach loopback too. A cookie would go to their ports.
    secret: String,
}

impl Access {
    pub fn new() -> Self {
        Self { secret: hex::encode(rand::random::<[u8; 16]>()) }
    }

    pub fn secret(&self) -> &str {
        &self.secret
    }

    /// Gives the path after the secret, or why the request is refused.
    pub fn admit<'a>(&self, path: &'a str, headers: &HeaderMap) -> Result<&'a str, &'static str> {
        let value = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let host = value(header::HOST.as_str()).unwrap_or_default();
        // Any port, since a tunnel may have another at its far end.
        let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
        if !OWN_HOSTS.contains(&name) {
            return Err("the dashboard answers only as 127.0.0.1 or localhost");
        }
        let (secret, rest) = path.trim_start_matches('/').split_once('/').unwrap_or_default();
        let is_link = rest.is_empty() && value("sec-fetch-dest") == Some("document");
        let is_own_site = matches!(value("sec-fetch-site"), None | Some("same-origin" | "none"));
        let is_own_origin = value(header::ORIGIN.as_str()).is_none_or(|it| it.strip_prefix("http://") == Some(host));
        if !is_own_origin || !(is_own_site || is_link) {
            return Err("the dashboard answers only its own page");
        }
        if !bool::from(secret.as_bytes().ct_eq(self.secret.as_bytes())) {
            return Err("open the address that `kubectl cultivar dashboard` printed: each start has a new one");
        }
        Ok(rest)
    }
}

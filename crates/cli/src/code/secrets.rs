//! Which files must not be shipped. More people can read a ConfigMap or a store than a laptop.

use std::{fs, path::Path};

const NAMES: [&str; 16] = [
    ".envrc",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".git-credentials",
    ".ssh",
    ".aws",
    ".kube",
    ".gnupg",
    "kubeconfig",
    "credentials.json",
    "kaggle.json",
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
];
const ENDINGS: [&str; 7] = [".env", ".pem", ".key", ".p12", ".pfx", ".jks", ".ppk"];
const LARGEST_KEY: u64 = 32 << 10;

/// `name` is relative to the code's folder. `path` may be a link to a file with another.
pub fn is_secret(name: &Path, path: &Path, size: u64) -> bool {
    let target = path.canonicalize().unwrap_or_default();
    let mut parts = name.iter().chain(target.file_name()).map(|part| part.to_string_lossy().to_lowercase());
    let by_name = |part: String| {
        let is_env = part.strip_prefix(".env.").is_some_and(|kind| !["example", "sample", "template"].contains(&kind));
        is_env || NAMES.contains(&&*part) || ENDINGS.iter().any(|ending| part.ends_with(ending))
    };
    // As in a service account's JSON. A program may mention one.
    let may_be_key = size <= LARGEST_KEY && name.extension().is_none_or(|it| it == "json" || it == "txt");
    parts.any(by_name) || (may_be_key && fs::read_to_string(path).is_ok_and(|text| text.contains("PRIVATE KEY-----")))
}

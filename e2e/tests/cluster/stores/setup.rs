//! A store that speaks only HTTPS, under a private authority.

use std::{
    fs,
    net::{SocketAddr, TcpListener},
    process::{Child, Command, Stdio},
};

use cultivar_e2e::{Sandbox, merge, run};
use serde_json::json;
use tempfile::TempDir;

use super::{relay::minio, wait_until_stuck};

const ACCESS_KEY: &str = "private";
const SECRET_KEY: &str = "private-local";

/// A MinIO of the test's own, with the bucket `private`.
struct PrivateMinio {
    address: SocketAddr,
    authority: String,
    server: Child,
    _home: TempDir,
}

impl PrivateMinio {
    fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let (home, ip) = (folder.path().to_str().unwrap(), minio().ip());
        let prepare = r#"
            cd "$1"
            mkdir -p certs data/private
            new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
            $new -subj /CN=authority -keyout ca.key -out ca.crt
            $new -subj /CN=server -keyout certs/private.key -out certs/public.crt -CA ca.crt -CAkey ca.key \
              -addext "subjectAltName=IP:$2" -addext basicConstraints=CA:FALSE
        "#;
        run("sh", &["-euc", prepare, "sh", home, &ip.to_string()]);
        let address = TcpListener::bind((ip, 0)).unwrap().local_addr().unwrap();
        let server = Command::new("minio")
            .args(["server", "--quiet", "--certs-dir=certs", &format!("--address={address}"), "data"])
            .current_dir(home)
            .envs([("MINIO_ROOT_USER", ACCESS_KEY), ("MINIO_ROOT_PASSWORD", SECRET_KEY), ("HOME", home)])
            .envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off"), ("MINIO_CI_CD", "on")])
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        Self { address, authority: fs::read_to_string(folder.path().join("ca.crt")).unwrap(), server, _home: folder }
    }
}

impl Drop for PrivateMinio {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}

#[test]
fn an_image_without_certificates_reaches_https_once_given_the_authority_with_keys_from_its_own_environment() {
    let server = PrivateMinio::start();
    let sandbox = Sandbox::new("https");
    let mut manifest = sandbox.manifest(
        "https",
        "stop: {iterations: 2}",
        r#"
        [ ! -e /etc/ssl ]
        note started "$(cat "$state/weights" 2>/dev/null || echo scratch)"
        while next; do
          echo "weights-$i" >"$state/weights"
          report --checkpoint "$state" step="$i"
          exit 1
        done
        "#,
    );
    let s3 = json!({"bucket": "private", "endpoint": format!("https://{}", server.address)});
    merge(&mut manifest["spec"]["storage"], json!({"pvc": null, "s3": s3}));
    manifest["spec"]["workers"]["template"]["spec"]["containers"][0]["env"] = json!([
        {"name": "AWS_ACCESS_KEY_ID", "value": ACCESS_KEY},
        {"name": "AWS_SECRET_ACCESS_KEY", "value": SECRET_KEY},
        {"name": "AWS_EC2_METADATA_DISABLED", "value": "true"},
    ]);
    let experiment = sandbox.submit(&manifest);

    wait_until_stuck(&experiment, "has a certificate that isn't trusted");
    experiment.patch(&json!({"storage": {"s3": {"caBundle": server.authority}}}).to_string());
    experiment.succeeds();
    assert_eq!(sandbox.gates.notes("started"), ["scratch", "weights-1"]);
}

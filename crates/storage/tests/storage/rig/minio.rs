//! A MinIO on loopback that lasts as long as the test process, and a bucket in it for each test.

use std::{
    env, fs,
    io::{Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    path::Path,
    process::{Child, Command, Stdio},
    sync::LazyLock,
    time::Duration,
};

use aws_sdk_s3::{
    Client, Config,
    config::{BehaviorVersion, Credentials, Region},
    error::ProvideErrorMetadata,
    types::{DefaultRetention, ObjectLockConfiguration, ObjectLockEnabled, ObjectLockRetentionMode, ObjectLockRule},
};
use aws_smithy_http_client::Builder;
use cultivar_protocol::pod::{S3Location, StoreLocation};
use cultivar_storage::Store;
use tempfile::TempDir;

/// In the form that Garage insists on.
pub const ACCESS_KEY: &str = "GK0123456789abcdef01234567";
pub const SECRET_KEY: &str = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";
/// Exists in every server from the start.
pub const READY_BUCKET: &str = "ready";

static PLAIN: LazyLock<Minio> = LazyLock::new(|| Minio::start(false));
pub static WITH_TLS: LazyLock<Minio> = LazyLock::new(|| Minio::start(true));

pub struct Minio {
    pub address: SocketAddr,
    /// In PEM, and empty without TLS.
    pub authority: String,
    /// Ends the server and removes its folder once its input closes, however this process ends.
    _janitor: Child,
}

impl Minio {
    fn start(tls: bool) -> Self {
        let home = TempDir::new().unwrap().keep();
        fs::create_dir_all(home.join("data").join(READY_BUCKET)).unwrap();
        let authority = if tls { make_certificates(&home) } else { String::new() };
        // Something else can take the port before the server does.
        for _ in 0..5 {
            let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
            let mut server = Command::new("minio")
                .args(["server", "--quiet", "--certs-dir", "certs", "--address", &address.to_string(), "data"])
                .current_dir(&home)
                .envs([("MINIO_ROOT_USER", ACCESS_KEY), ("MINIO_ROOT_PASSWORD", SECRET_KEY), ("MINIO_CI_CD", "on")])
                .envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off"), ("AWS_EC2_METADATA_DISABLED", "true")])
                .env("HOME", &home)
                .stdout(Stdio::null())
                .stderr(fs::File::create(home.join("log")).unwrap())
                .spawn()
                .expect("minio is on the path");
            while server.try_wait().unwrap().is_none() {
                if answers(address, tls) {
                    let janitor = Command::new("sh")
                        .args(["-c", r#"trap '' INT; read -r _; kill -9 "$1"; rm -rf "$2""#, "sh"])
                        .args([server.id().to_string().as_ref(), home.as_os_str()])
                        .stdin(Stdio::piped())
                        .stdout(Stdio::null())
                        .stderr(Stdio::null())
                        .spawn();
                    return Self { address, authority, _janitor: janitor.unwrap() };
                }
                std::thread::sleep(Duration::from_millis(50));
            }
        }
        panic!("minio didn't start: {}", fs::read_to_string(home.join("log")).unwrap());
    }
}

/// With TLS, only that it listens: the caller waits out the rest as trouble.
fn answers(address: SocketAddr, tls: bool) -> bool {
    let Ok(mut connection) = TcpStream::connect(address) else { return false };
    let mut answer = String::new();
    tls || (connection.write_all(b"GET /minio/health/cluster HTTP/1.0\r\n\r\n").is_ok()
        && connection.read_to_string(&mut answer).is_ok()
        && answer.starts_with("HTTP/1.0 200"))
}

fn make_certificates(home: &Path) -> String {
    fs::create_dir(home.join("certs")).unwrap();
    let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    for rest in [
        "-subj /CN=authority -keyout ca.key -out ca.crt",
        "-subj /CN=server -keyout certs/private.key -out certs/public.crt -CA ca.crt -CAkey ca.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ] {
        let arguments = new.split(' ').chain(rest.split(' '));
        let output = Command::new("openssl").args(arguments).current_dir(home).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    fs::read_to_string(home.join("ca.crt")).unwrap()
}

pub struct Bucket {
    pub location: S3Location,
    pub address: SocketAddr,
    /// For looking at the bucket without the code under test.
    pub client: Client,
    secret: TempDir,
}

impl Bucket {
    pub async fn new() -> Self {
        Self::create(None).await
    }

    /// With Object Lock: no version of a file can be removed for a day.
    pub async fn locked() -> Self {
        let bucket = Self::create(Some(true)).await;
        let retention = DefaultRetention::builder().mode(ObjectLockRetentionMode::Compliance).days(1).build();
        let lock = ObjectLockConfiguration::builder()
            .object_lock_enabled(ObjectLockEnabled::Enabled)
            .rule(ObjectLockRule::builder().default_retention(retention).build());
        let request = bucket.client.put_object_lock_configuration().bucket(&bucket.location.bucket);
        request.object_lock_configuration(lock.build()).send().await.unwrap();
        bucket
    }

    async fn create(can_lock: Option<bool>) -> Self {
        let name = format!("bucket-{:016x}", rand::random::<u64>());
        let address = env::var("CULTIVAR_TEST_S3").map_or_else(|_| PLAIN.address, |address| address.parse().unwrap());
        let bucket = Self::at(address, "http", &name);
        bucket.client.create_bucket().bucket(name).set_object_lock_enabled_for_bucket(can_lock).send().await.unwrap();
        bucket
    }

    /// Always with a region and a Secret, so that nothing looks for the machine's own identity.
    pub fn at(address: SocketAddr, scheme: &str, name: &str) -> Self {
        let (endpoint, secret) = (format!("{scheme}://{address}"), TempDir::new().unwrap());
        let config = Config::builder()
            .behavior_version(BehaviorVersion::latest())
            .http_client(Builder::new().build_http())
            .endpoint_url(&endpoint)
            .force_path_style(true)
            .region(Region::new("us-east-1"))
            .credentials_provider(Credentials::new(ACCESS_KEY, SECRET_KEY, None, None, "test"));
        let location = S3Location {
            bucket: name.into(),
            endpoint: Some(endpoint),
            region: Some("us-east-1".into()),
            path_style: true,
            credentials_dir: Some(secret.path().to_str().unwrap().into()),
            ca_bundle: None,
        };
        let bucket = Self { location, address, client: Client::from_conf(config.build()), secret };
        bucket.set_secret("AWS_ACCESS_KEY_ID", ACCESS_KEY);
        bucket.set_secret("AWS_SECRET_ACCESS_KEY", SECRET_KEY);
        bucket
    }

    pub fn set_secret(&self, name: &str, value: &str) {
        fs::write(self.secret.path().join(name), value).unwrap();
    }

    pub fn store(&self) -> Store {
        self.store_with(|_| {})
    }

    pub fn store_with(&self, change: impl FnOnce(&mut S3Location)) -> Store {
        let mut location = self.location.clone();
        change(&mut location);
        Store::open(&StoreLocation::S3(location), None)
    }

    pub async fn keys(&self) -> Vec<String> {
        let listing = self.client.list_objects_v2().bucket(&self.location.bucket).send().await.unwrap();
        listing.contents().iter().map(|object| object.key().unwrap().to_owned()).collect()
    }

    pub async fn begin_upload(&self, key: &str) {
        self.client.create_multipart_upload().bucket(&self.location.bucket).key(key).send().await.unwrap();
    }

    /// The keys of unfinished multipart uploads, sorted.
    pub async fn uploads(&self) -> Vec<String> {
        let listing = self.client.list_multipart_uploads().bucket(&self.location.bucket).send().await.unwrap();
        let mut keys = Vec::new();
        for upload in listing.uploads() {
            // MinIO lists the uploads of every bucket.
            let parts = self.client.list_parts().bucket(&self.location.bucket).set_key(upload.key.clone());
            match parts.set_upload_id(upload.upload_id.clone()).send().await {
                Ok(_) => keys.extend(upload.key.clone()),
                Err(error) => assert_eq!(error.code(), Some("NoSuchUpload")),
            }
        }
        keys.sort();
        keys
    }
}

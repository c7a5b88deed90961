//! A throwaway namespace with a store of its own.

use std::{
    any::Any,
    env, fs,
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    sync::{PoisonError, RwLock},
    thread,
};

use serde_json::{Value, json};

use crate::{
    Backend, Experiment, Gates, Json, Store,
    command::{cluster_folder, run, text, try_run},
    machine::Machine,
    merge,
    store::remote,
    wait_for, yaml,
};

const OPERATOR_NAMESPACE: &str = "--namespace=cultivar-system";

/// Read by tests that share the operator and the nodes, written by those that disturb them.
static CLUSTER: RwLock<()> = RwLock::new(());

/// A test makes one at a time: a second would wait for any test that wants to be [alone](Self::alone).
///
/// Dropped in a panic, it prints what was in the namespace, and keeps it if `CULTIVAR_KEEP` is set.
pub struct Sandbox {
    pub namespace: String,
    pub store: Store,
    pub gates: Gates,
    folder: PathBuf,
    /// Stands in for the cluster.
    machine: Option<Machine>,
    _turn: Box<dyn Any>,
}

impl Sandbox {
    /// With the claim `checkpoints`. The namespace's name begins with `name`.
    pub fn new(name: &str) -> Self {
        Self::on(Backend::Pvc, name)
    }

    /// With the claim `checkpoints`, or with a bucket named like the namespace and the Secret `minio`.
    pub fn on(backend: Backend, name: &str) -> Self {
        Self::create(backend, name, Box::new(CLUSTER.read().unwrap_or_else(PoisonError::into_inner)))
    }

    /// With no cluster: Experiments run on the local runner, and can only be started and read.
    pub fn local(name: &str) -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder").keep();
        let [gates, store, _] = ["gates", "store", "tmp"].map(|name| {
            fs::create_dir(folder.join(name)).expect("a folder of our own");
            folder.join(name)
        });
        let (gates, store) = (Gates::new(gates), Store::Volume(store));
        Self {
            namespace: name.to_owned(),
            store,
            gates,
            folder,
            machine: Some(Machine::default()),
            _turn: Box::new(()),
        }
    }

    /// For a test that disturbs the operator, the chart or a node. No other test runs beside it.
    pub fn alone(backend: Backend, name: &str) -> Self {
        Self::create(backend, name, Box::new(CLUSTER.write().unwrap_or_else(PoisonError::into_inner)))
    }

    /// A second sandbox for the same test, which shares this one's turn. Drop it first.
    #[must_use]
    pub fn beside(&self, backend: Backend, name: &str) -> Self {
        Self::create(backend, name, Box::new(()))
    }

    fn create(backend: Backend, name: &str, turn: Box<dyn Any>) -> Self {
        let request =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"generateName": format!("{name}-")}});
        let args = ["create", "--filename=-", "--output=jsonpath={.metadata.name}"];
        let namespace = text(&try_run("kubectl", &args, request.to_string().as_bytes()).expect("a new namespace"));

        let folder = cluster_folder().join("volumes").join(&namespace);
        let shared_folder = |name| {
            let path = folder.join(name);
            fs::create_dir_all(&path).expect("a writable state folder");
            fs::set_permissions(&path, fs::Permissions::from_mode(0o777)).expect("a folder of our own");
            path
        };
        let gates = Gates::new(shared_folder("gates"));
        let store = match backend {
            Backend::Pvc => Store::Volume(shared_folder("store")),
            Backend::S3 => Store::Bucket(namespace.clone()),
        };
        let sandbox = Self { namespace, store, gates, folder, machine: None, _turn: turn };
        sandbox.provide_store();
        wait_for("the service account", || sandbox.try_kubectl(&["get", "serviceaccount/default"], "").is_ok());
        sandbox
    }

    fn provide_store(&self) {
        match &self.store {
            Store::Volume(_) => self.add_claim("checkpoints", "accessModes: [ReadWriteMany]"),
            Store::Bucket(bucket) => {
                run("rclone", &["mkdir", &remote(bucket, "")]);
                let mut secret =
                    yaml(&run("kubectl", &["get", "--namespace=default", "secret/minio", "--output=json"]));
                secret["metadata"] = json!({"name": "minio"});
                self.apply(&secret.to_string());
            }
        }
    }

    /// A bound claim on the folder of [`Store::Volume`]. `volume` is YAML for the volume's spec, with `accessModes`.
    pub fn add_claim(&self, name: &str, volume: &str) {
        let (volume_name, size) = (format!("{}-{name}", self.namespace), json!({"storage": "1Gi"}));
        let mut spec = json!({"capacity": size, "hostPath": {"path": self.folder.join("store")}});
        merge(&mut spec, yaml(volume));
        let metadata = json!({"name": volume_name, "labels": {"sandbox": self.namespace}});
        let volume = json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec});
        let claim = json!({
            "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name},
            "spec": {"accessModes": spec["accessModes"], "resources": {"requests": size}, "volumeName": volume_name},
        });
        self.apply(&format!("{volume}\n{claim}"));
        wait_for("the claim", || self.get(&format!("pvc/{name}"))["status"]["phase"] == "Bound");
    }

    /// Runs kubectl in the namespace, and returns its stdout or, if it fails, its stderr.
    pub fn try_kubectl(&self, args: &[&str], input: &str) -> Result<String, String> {
        let args = [&["--namespace", &self.namespace], args].concat();
        try_run("kubectl", &args, input.as_bytes()).map(|output| text(&output))
    }

    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> String {
        run("kubectl", &[&["--namespace", &self.namespace], args].concat())
    }

    /// The error is the API server's refusal.
    pub fn try_apply(&self, manifest: &str) -> Result<String, String> {
        self.try_kubectl(&["apply", "--filename=-"], manifest)
    }

    #[track_caller]
    pub fn apply(&self, manifest: &str) {
        if let Err(refusal) = self.try_apply(manifest) {
            panic!("{refusal}\n{manifest}");
        }
    }

    /// An object such as `pod/name`, or the list of a whole kind.
    #[track_caller]
    pub fn get(&self, what: &str) -> Value {
        if let Some(machine) = &self.machine {
            return machine.get(what);
        }
        serde_json::from_str(&self.kubectl(&["get", what, "--output=json"])).expect("kubectl prints JSON")
    }

    /// Runs a shell script in the pod's first container.
    #[track_caller]
    pub fn exec(&self, pod: &str, script: &str) -> String {
        self.kubectl(&["exec", pod, "--", "sh", "-euc", script])
    }

    /// The value of `spec.storage` that names this sandbox's store.
    pub fn storage(&self) -> Value {
        match &self.store {
            Store::Volume(_) => json!({"pvc": {"claimName": "checkpoints"}}),
            Store::Bucket(bucket) => json!({"s3": {
                "bucket": bucket, "endpoint": "http://minio.default.svc:9000", "region": "us-east-1",
                "secretName": "minio",
            }}),
        }
    }

    /// An Experiment that uses this sandbox's store and runs `script` in busybox, after `prelude.sh`.
    ///
    /// `spec` is YAML, [merged](merge) over those defaults.
    #[track_caller]
    pub fn manifest(&self, name: &str, spec: &str, script: &str) -> Value {
        let script = self.gates.write(&format!("{name}.sh"), &[include_str!("prelude.sh"), script].concat());
        let mut pod = json!({
            "terminationGracePeriodSeconds": 60,
            "containers": [{
                "name": "trainer", "image": "localhost/busybox:dev", "command": ["sh", script],
                "volumeMounts": [{"name": "gates", "mountPath": "/gates"}],
            }],
            "volumes": [{"name": "gates", "hostPath": {"path": self.gates.folder()}}],
        });
        if self.machine.is_some() {
            let variables = [("GATES", self.gates.folder()), ("TMPDIR", &self.folder.join("tmp"))]
                .map(|(name, value)| json!({"name": name, "value": value}));
            merge(
                &mut pod["containers"][0],
                json!({"command": ["sh", self.gates.folder().join(format!("{name}.sh"))], "env": variables}),
            );
        }
        let mut manifest = json!({
            "apiVersion": "cultivar.dev/v1alpha1", "kind": "Experiment", "metadata": {"name": name},
            "spec": {"storage": self.storage(), "workers": {"template": {"spec": pod}}},
        });
        merge(&mut manifest["spec"], yaml(spec));
        manifest
    }

    /// The Experiment in `examples/<name>.yaml`, with this sandbox's store in place of its own.
    pub fn example(&self, name: &str) -> Value {
        let file = format!("--filename=examples/{name}.yaml");
        let mut manifest = yaml(&run("kubectl", &["create", "--dry-run=client", "--output=json", &file]));
        manifest["metadata"]["namespace"] = self.namespace.as_str().into();
        if let Some(storage) = manifest["spec"].get_mut("storage") {
            *storage = self.storage();
        }
        manifest
    }

    #[track_caller]
    pub fn submit(&self, manifest: &Value) -> Experiment<'_> {
        match &self.machine {
            Some(machine) => machine.submit(manifest, &self.namespace, &self.folder.join("store")),
            None => self.apply(&manifest.to_string()),
        }
        Experiment::new(self, manifest["metadata"]["name"].text())
    }

    /// [Submits](Self::submit) a [manifest](Self::manifest).
    #[track_caller]
    pub fn start(&self, name: &str, spec: &str, script: &str) -> Experiment<'_> {
        self.submit(&self.manifest(name, spec, script))
    }

    /// Returns once a new operator leads. The sandbox should be [alone](Self::alone).
    pub fn restart_operator(&self) {
        run("kubectl", &["rollout", "restart", OPERATOR_NAMESPACE, "deployment/cultivar-operator"]);
        run("kubectl", &["rollout", "status", OPERATOR_NAMESPACE, "deployment/cultivar-operator", "--timeout=5m"]);
        crate::operator::leader();
    }

    /// Must not panic: it runs during a panic.
    fn print_contents(&self) {
        let output = |args: &[&str]| self.try_kubectl(args, "").unwrap_or_else(|error| error);
        let show =
            |args: &[&str]| eprintln!("\n--- kubectl -n {} {}\n{}", self.namespace, args.join(" "), output(args));
        show(&["get", "cexp,ctrial,pods", "--output=wide"]);
        show(&["describe", "cexp", "--show-events=false"]);
        show(&["get", "ctrial", r#"--output=jsonpath={range .items[*]}{.metadata.name} {.spec} {.status}{"\n"}{end}"#]);
        show(&["events"]);
        for pod in output(&["get", "pods", "--output=name"]).lines().take(8) {
            show(&["logs", pod, "--all-containers", "--tail=40"]);
        }
        eprintln!("--- the operator's log, where it names this namespace");
        let log = output(&["logs", OPERATOR_NAMESPACE, "deployment/cultivar-operator"]);
        let lines: Vec<_> = log.lines().filter(|line| line.contains(&self.namespace)).collect();
        eprintln!("{}", lines[lines.len().saturating_sub(40)..].join("\n"));
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if let Some(machine) = &self.machine {
            machine.clear();
            return drop(fs::remove_dir_all(&self.folder));
        }
        if thread::panicking() {
            self.print_contents();
            if env::var_os("CULTIVAR_KEEP").is_some() {
                eprintln!("--- kept the namespace {} and {}", self.namespace, self.folder.display());
                return;
            }
        }
        // Failures here are no test's concern: whatever stays goes with the cluster.
        let _ = self.try_kubectl(&["delete", "namespace", &self.namespace, "--wait=false"], "");
        let _ =
            self.try_kubectl(&["delete", "pv", &format!("--selector=sandbox={}", self.namespace), "--wait=false"], "");
        if let Store::Bucket(bucket) = &self.store {
            let _ = try_run("rclone", &["purge", &remote(bucket, "")], b"");
        }
        let _ = fs::remove_dir_all(&self.folder);
    }
}

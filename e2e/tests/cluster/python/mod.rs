//! The Python SDK in pods: with real PyTorch and the frameworks, and in reused processes.

mod client;
mod frameworks;
mod pytorch;
mod reuse;

use std::{env, path::Path};

use cultivar_e2e::{Json, Sandbox, merge, repository, run};
use serde_json::{Value, json};

/// Gives the Experiment a pod in which `python` is the tests' own, and these tests' scripts are under `/tests`.
///
/// Nodes can't pull an image, so it is busybox with the host's Python and C library.
pub fn run_on_python(sandbox: &Sandbox, manifest: &mut Value, command: &[&str]) {
    let prefix = run(&env::var("CULTIVAR_PYTHON").unwrap(), &["-c", "import sys; print(sys.prefix, end='')"]);
    let frameworks = Path::new(&prefix).with_file_name("frameworks");
    let folders = [
        (prefix.as_str(), prefix.clone().into()),
        ("/lib/x86_64-linux-gnu", "/lib/x86_64-linux-gnu".into()),
        ("/lib64", "/lib64".into()),
        ("/sdk", repository().join("python/src")),
        ("/app", repository().join("examples/python")),
        ("/examples", repository().join("examples")),
        ("/frameworks", frameworks),
        ("/sdk-tests", repository().join("python/tests")),
        ("/tests", repository().join("e2e/tests/cluster/python")),
        ("/gates", sandbox.gates.folder().to_owned()),
    ];
    let (mounts, volumes): (Vec<_>, Vec<_>) = (folders.iter().enumerate())
        .map(|(index, (inside, outside))| {
            let name = format!("host-{index}");
            let mount = json!({"name": name, "mountPath": inside, "readOnly": *inside != "/gates"});
            (mount, json!({"name": name, "hostPath": {"path": outside}}))
        })
        .unzip();
    let variables = [
        ("PATH", format!("{prefix}/bin:/frameworks/bin:/bin")),
        ("PYTHONPATH", "/sdk:/app:/frameworks:/sdk-tests".to_owned()),
        ("HF_HUB_OFFLINE", "1".to_owned()),
        ("HF_HUB_DISABLE_TELEMETRY", "1".to_owned()),
        ("HOME", "/tmp".to_owned()),
        // PyTorch asks for the user's name, and busybox has no /etc/passwd.
        ("USER", "trainer".to_owned()),
    ];
    let container = json!({
        "name": "trainer", "image": "localhost/busybox:dev", "command": command, "volumeMounts": mounts,
        "env": variables.map(|(name, value)| json!({"name": name, "value": value})),
    });
    merge(&mut manifest["spec"]["workers"]["template"]["spec"], json!({"containers": [container], "volumes": volumes}));
}

/// The JSON objects that scripts have noted under this name, oldest first.
fn notes(sandbox: &Sandbox, name: &str) -> Vec<Value> {
    sandbox.gates.notes(name).iter().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The index of the trial that wrote a note.
fn index(note: &Value) -> usize {
    note["trial"].text().rsplit('-').next().unwrap().parse().unwrap()
}

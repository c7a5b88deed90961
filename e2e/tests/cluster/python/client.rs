//! The installed client, against the cluster.

use std::{env, process::Command};

use cultivar_e2e::{Sandbox, repository, run};
use serde_json::json;

use super::run_on_python;

const SEARCH: &str = r#"
import cultivar, json, sys

def train(trial):
    for step in range(trial.iteration, 9):
        trial.report({"score": trial.params["k"] + step}, lambda folder: (folder / "model").write_text(cultivar.__file__))

def restored(trial):
    trial.restore_dir
    train(trial)

run = cultivar.tune(
    restored, {"k": cultivar.Grid([1, 5])}, metric="score", mode="max", iterations=2, storage="pvc://checkpoints",
    namespace=sys.argv[1], spec=json.loads(sys.argv[2]),
)
print(run.wait().best.value)
run = cultivar.get(run.name, namespace=sys.argv[1])
run.suspend()
print(run.extend(iterations=3).wait().best.value, len(run.history()), (run.best.download("best") / "model").read_text())
"#;

#[test]
fn the_wheels_tune_a_function_in_an_image_that_has_neither_the_sdk_nor_the_code() {
    let (sandbox, folder) = (Sandbox::new("client"), tempfile::tempdir().unwrap());
    let (venv, plugin) = (folder.path().join("venv"), run("sh", &["-c", "command -v kubectl-cultivar"]));
    run(repository().join("e2e/scripts/venv.sh").to_str().unwrap(), &[venv.to_str().unwrap(), plugin.trim()]);
    let mut manifest = json!({"spec": {"workers": {"template": {"spec": {}}}}});
    run_on_python(&sandbox, &mut manifest, &[]);
    let container = &mut manifest["spec"]["workers"]["template"]["spec"]["containers"][0];
    container.as_object_mut().unwrap().remove("command");
    container["env"].as_array_mut().unwrap().retain(|variable| variable["name"] != "PYTHONPATH");

    let mut python = Command::new(venv.join("bin/python"));
    python.args(["-c", SEARCH, &sandbox.namespace, &manifest["spec"].to_string()]).current_dir(&folder).env_clear();
    let output =
        python.env("KUBECONFIG", format!("{}/kubeconfig", env::var("CULTIVAR_CLUSTER").unwrap())).output().unwrap();
    let expected = "6.0\n7.0 6 /cultivar/home/python/last/cultivar/__init__.py\n";
    assert_eq!(String::from_utf8_lossy(&output.stdout), expected, "{}", String::from_utf8_lossy(&output.stderr));
}

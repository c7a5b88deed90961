//! `run`: code that no image has, and a search that moves between a machine and the cluster.

use std::{env, fs, path::Path, process::Command};

use cultivar_e2e::{Backend, Json, Sandbox, merge, wait_for, yaml};
use serde_json::{Value, json};

use super::{json, plugin};

fn write(folder: &Path, sandbox: &Sandbox, spec: &str) -> String {
    let mut manifest = sandbox.manifest("shipped", spec, "");
    let container = json!({"name": "trainer", "image": "localhost/busybox:dev", "command": ["sh", "train.sh"]});
    merge(&mut manifest["spec"]["workers"]["template"]["spec"], json!({"containers": [container], "volumes": null}));
    let file = folder.join("shipped.json");
    fs::write(&file, manifest.to_string()).unwrap();
    file.display().to_string()
}

#[test]
fn a_folder_of_several_parts_reaches_pods_without_storage_and_goes_with_its_experiment() {
    let (sandbox, folder) = (Sandbox::new("shipping"), tempfile::tempdir().unwrap());
    let noise =
        std::iter::successors(Some(1_u64), |it| Some((it ^ (it >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15) + 1));
    fs::write(folder.path().join("noise"), noise.take(300_000).flat_map(u64::to_le_bytes).collect::<Vec<_>>()).unwrap();
    fs::write(folder.path().join("train.sh"), "echo size=$(($(wc -c < noise) + $(cat made)))").unwrap();
    let spec = "
        objective: {metric: size, mode: Maximize}
        metrics: {stdout: {}}
        storage: null
        workers: {replicas: 2, setup: [sh, -c, echo 7 > made]}";
    let file = write(folder.path(), &sandbox, spec);
    plugin(&sandbox, &format!("run {file} --code {} --watch", folder.path().display()));

    assert_eq!(json(&sandbox, "best shipped")["value"].as_f64(), Some(2_400_007.0));
    let parts = || sandbox.kubectl(&["get", "configmaps", "--output=name"]).matches("shipped-code-").count();
    assert_eq!(parts(), 3);
    sandbox.kubectl(&["delete", "cexp/shipped"]);
    wait_for("the code to go", || parts() == 0);
}

#[test]
fn a_search_begun_locally_on_s3_goes_on_in_the_cluster_and_back() {
    let (sandbox, folder) = (Sandbox::on(Backend::S3, "travelling"), tempfile::tempdir().unwrap());
    let minio = |name: &str| env::var(format!("RCLONE_CONFIG_MINIO_{name}")).unwrap();
    let locally = |line: &str| {
        let mut command = Command::new("kubectl-cultivar");
        command.args(line.split(' ')).args(["--namespace", &sandbox.namespace]).env("KUBECONFIG", "/dev/null");
        command
            .env("AWS_ACCESS_KEY_ID", minio("ACCESS_KEY_ID"))
            .env("AWS_SECRET_ACCESS_KEY", minio("SECRET_ACCESS_KEY"));
        let output = command.env("AWS_ENDPOINT_URL", minio("ENDPOINT")).env("TMPDIR", folder.path()).output().unwrap();
        assert!(output.status.success(), "{line}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let script = r#"
        sum=$(cat "${CULTIVAR_RESTORE_DIR:-none}/sum" || echo 0)
        mkdir -p state
        while true; do
          sum=$((sum + 1)) && echo $sum > state/sum
          cultivar-agent report --checkpoint state sum=$sum pod=$([ -d /cultivar/home ] && echo 1 || echo 0) || exit 0
        done"#;
    fs::create_dir(folder.path().join("app")).unwrap();
    fs::write(folder.path().join("app/train.sh"), script).unwrap();
    let spec = "{objective: {metric: sum, mode: Maximize}, stop: {iterations: 1}, storage: {s3: {endpoint: ENDPOINT}}}";
    let file = write(folder.path(), &sandbox, &spec.replace("ENDPOINT", &format!("'{}'", minio("ENDPOINT"))));
    let run = format!("run --local {file} --code {}/app", folder.path().display());
    locally(&run);

    // The code comes from the store.
    let mut manifest = yaml(&locally(&format!("{run} --dry-run -o json")));
    manifest["spec"]["stop"]["iterations"] = 2.into();
    let experiment = sandbox.submit(&manifest);
    assert!(!experiment.succeeds()["message"].text().contains("warning"));
    experiment.delete();

    manifest["spec"]["stop"]["iterations"] = 3.into();
    fs::write(&file, manifest.to_string()).unwrap();
    locally(&format!("run --local {file}"));
    let rows = yaml(&locally(&format!("export --store s3://{} -o json", sandbox.namespace)));
    let rows: Vec<Value> = rows.as_array().unwrap().iter().map(|row| json!([row["sum"], row["pod"]])).collect();
    assert_eq!(rows, [[1, 0], [2, 1], [3, 0]].map(|row| json!(row)));
}

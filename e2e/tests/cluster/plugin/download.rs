//! `download`, through the pods.

use std::fs;

use cultivar_e2e::{Backend, Json, Sandbox, wait_for};

use super::{Background, assert_refused, json, plugin};

#[test]
fn a_bucket_is_followed_into_a_folder_and_a_model_that_is_an_artifact_is_found() {
    let (sandbox, folder) = (Sandbox::on(Backend::S3, "download"), tempfile::tempdir().unwrap());
    let spec = "{objective: {metric: f1, mode: Maximize}, parameters: [{name: k, grid: [1, 2]}]}";
    let script = r#"seq 500000 > "the model+1.pt"; report f1=$PARAM_k; [ $PARAM_k = 1 ] || gate end"#;
    let experiment = sandbox.start("tour", spec, script);
    experiment.wait_for_gate("end");
    let (copy, file) = (folder.path().join("copy"), "worker_0/the model+1.pt");
    let mut follower = Background::start(&sandbox, &format!("download tour {} --follow", copy.display()));
    wait_for("the ended trial's file", || copy.join("tour-0").join(file).exists());
    sandbox.gates.open("end");
    assert!(follower.ends().success());

    for index in 0..2 {
        for name in [file, "result.json"] {
            let stored = sandbox.store.read(&format!("{}/{name}", experiment.folder(index)));
            assert!(fs::read_to_string(copy.join(format!("tour-{index}/{name}"))).unwrap() == stored, "{name}");
        }
    }
    assert_refused(&sandbox, &format!("best tour --download {}/best", folder.path().display()), file);
    plugin(&sandbox, &format!("download ctrial/tour-1 {}/one --include *.pt", folder.path().display()));
    assert_eq!(fs::read_dir(folder.path().join("one/tour-1")).unwrap().count(), 1);
    assert!(json(&sandbox, "export tour --trials")[1]["pod_seconds"].number() > 0.0);
}

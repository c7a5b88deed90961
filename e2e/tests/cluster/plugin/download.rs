//! `download`, through the pods.

use std::fs;

use cultivar_e2e::{Backend, Json, Sandbox, wait_for};

use super::{Background, assert_refused, json, plugin};

#[test]
fn a_bucket_is_followed_into_a_folder_and_a_model_that_is_an_artifact_is_found() {
    let (sandbox, folder) = (Sandbox::on(Backend::S3, "download"), tempfile::tempdir().unwrap());
    let spec = "{objective: {metric: f1, mode: Maximize}, parameters: [{name: k, grid: [1, 2]}], workers: {processesPerPod: 2}}";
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
    plugin(&sandbox, &format!("download ctrial/tour-1 {}/one --include *.pt --rank 1", folder.path().display()));
    let one: Vec<_> =
        fs::read_dir(folder.path().join("one/tour-1")).unwrap().map(|it| it.unwrap().file_name()).collect();
    assert_eq!(one, ["worker_1"]);
    let events = fs::read_dir(copy.join("tour-1")).unwrap().filter_map(|it| fs::read(it.unwrap().path()).ok());
    assert!(String::from_utf8_lossy(&events.flatten().collect::<Vec<_>>()).contains("_hparams_/session_start_info"));
    assert!(json(&sandbox, "export tour --trials")[1]["pod_seconds"].number() > 0.0);
}

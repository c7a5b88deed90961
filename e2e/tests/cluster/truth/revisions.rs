//! Results name the code that made them.

use std::{fs, os::unix::fs::symlink};

use cultivar_e2e::{Experiment, Json, Sandbox, merge, run, yaml};
use serde_json::{Value, json};

use super::{OBJECTIVE, plugin};
use crate::resilience::{assert_says, pod_spec};

const WARNING: &str = "results of other code";

fn manifest(sandbox: &Sandbox, image: &str, score: &str, more: &str) -> Value {
    let mut manifest = sandbox.manifest("run", OBJECTIVE, "");
    let script = format!(r#"cultivar-agent report --checkpoint "$(mktemp -d)" score={score}"#);
    merge(&mut pod_spec(&mut manifest)["containers"][0], json!({"image": image, "command": ["sh", "-c", script]}));
    merge(&mut manifest["spec"], yaml(more));
    manifest
}

fn apply_anew<'a>(sandbox: &'a Sandbox, earlier: &Experiment, manifest: &Value) -> Experiment<'a> {
    earlier.delete();
    earlier.wait_for_leftovers_to_go();
    sandbox.submit(manifest)
}

/// Gives the nodes a busybox under this name, with `version` in the file `/version`.
fn build_image(name: &str, version: u32) {
    let root = tempfile::tempdir().unwrap();
    let bin = root.path().join("bin");
    fs::create_dir(&bin).unwrap();
    fs::copy("/bin/busybox", bin.join("busybox")).unwrap();
    for program in ["sh", "cat", "mktemp"] {
        symlink("busybox", bin.join(program)).unwrap();
    }
    fs::create_dir(root.path().join("tmp")).unwrap();
    fs::write(root.path().join("version"), version.to_string()).unwrap();
    run("images/pack/layout.sh", &[name, root.path().to_str().unwrap(), "{}"]);
    run("e2e/cluster/load.sh", &[name]);
}

#[test]
fn results_of_another_template_are_resumed_with_a_warning_and_shown_with_their_revision() {
    let sandbox = Sandbox::new("revision");
    let code = |score, more| manifest(&sandbox, "localhost/busybox:dev", score, more);
    let experiment = sandbox.submit(&code("1", "{}"));
    let first = experiment.succeeds()["revision"].take();
    assert!(first["digest"].text().starts_with("sha256:"), "{first}");

    let experiment = apply_anew(&sandbox, &experiment, &code("1", "{}"));
    let status = experiment.succeeds();
    assert_eq!((&status["best"]["revision"], &status["otherRevisions"]), (&first, &Value::Null));
    assert_eq!(experiment.events("RevisionChanged"), [""; 0]);
    assert_eq!(
        sandbox.store.json(&format!("{}/manifest.json", status["best"]["checkpoint"].text()))["revision"],
        first
    );

    let experiment = apply_anew(&sandbox, &experiment, &code("2", "{}"));
    let status = experiment.succeeds();
    let [old, new] = [&first, &status["revision"]].map(|revision| revision["template"].text().to_owned());
    assert_eq!((&status["best"]["value"], &status["otherRevisions"]), (&json!(1), &json!([first])));
    assert_says(status["message"].text(), &[WARNING, &old, &new]);
    assert_says(&experiment.wait_for_event("RevisionChanged")[0], &[&old, "IfUnchanged"]);

    experiment.patch("search: {samples: 2}");
    let status = experiment.succeeds();
    assert_eq!((&status["best"]["value"], status["best"]["revision"]["template"].text()), (&json!(2), &*new));
    assert_says(status["message"].text(), &[WARNING]);
    assert_eq!(experiment.events("RevisionChanged").len(), 1);
    assert_says(&plugin(&sandbox, "best run"), &[&new]);
    for verb in ["status run", "export run"] {
        let text = plugin(&sandbox, verb);
        for (trial, revision) in [("run-0", &old), ("run-1", &new)] {
            let mut lines = text.lines().filter(|line| line.trim_start().starts_with(trial));
            assert!(lines.any(|line| line.contains(revision)), "{text}");
        }
    }
}

#[test]
fn an_image_that_is_rebuilt_under_its_tag_is_other_code_and_if_unchanged_gives_it_a_folder_of_its_own() {
    let sandbox = Sandbox::new("rebuilt");
    let code = |resume| {
        manifest(&sandbox, "localhost/rebuilt:dev", "`cat /version`", &format!("storage: {{resume: {resume}}}"))
    };
    build_image("rebuilt", 1);
    let mut experiment = sandbox.submit(&code("IfUnchanged"));
    let folder = experiment.succeeds()["folder"].text().to_owned();

    for (version, resume, suffix, incarnation, best) in [
        (2, "Auto", "", 2, 1),
        (2, "IfUnchanged", "-2", 1, 2),
        (2, "IfUnchanged", "-2", 2, 2),
        (1, "IfUnchanged", "", 3, 1),
    ] {
        build_image("rebuilt", version);
        experiment = apply_anew(&sandbox, &experiment, &code(resume));
        let status = experiment.succeeds();
        assert_eq!(
            (status["folder"].text(), status["incarnation"].count(), status["best"]["value"].count()),
            (&*format!("{folder}{suffix}"), incarnation, best)
        );
        assert_eq!(status["message"].text().contains(WARNING), u64::from(version) != best, "{status}");
    }
}

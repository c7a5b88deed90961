//! The files under `examples/`. The toy problem and the real trainer have modules of their own.

use std::{collections::BTreeSet, fs, path::Path};

use cultivar_e2e::{Backend, Json, Sandbox, merge, repository, try_run, yaml};
use serde_json::json;
use walkdir::WalkDir;

/// The Experiments and Trials of a YAML file, or of a page's code blocks. Fragments have no `apiVersion`.
fn manifests_in(path: &Path) -> Vec<String> {
    let read = || fs::read_to_string(path).unwrap();
    let mut texts = match path.extension().and_then(|extension| extension.to_str()) {
        Some("yaml") => vec![read()],
        Some("md") => {
            read().split("```yaml\n").skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
        }
        _ => Vec::new(),
    };
    texts.retain(|text| text.lines().any(|line| line.starts_with("apiVersion: cultivar.dev/")));
    texts
}

#[test]
fn every_example_and_every_manifest_in_the_manual_is_accepted_and_valid() {
    let places = ["examples", "templates", "docs", "README.md", "python/README.md"];
    let files = places.into_iter().flat_map(|place| WalkDir::new(repository().join(place)));
    let (mut manifests, mut sources) = (Vec::new(), BTreeSet::new());
    for file in files.map(Result::unwrap) {
        let found = manifests_in(file.path());
        sources.extend(found.first().map(|_| file.file_name().to_string_lossy().into_owned()));
        manifests.extend(found);
    }
    for source in ["grid-search.yaml", "pbt.yaml", "experiment.yaml", "tutorial.md", "README.md"] {
        assert!(sources.contains(source), "no manifest was found in {source}");
    }

    // In a namespace of their own, because one that is left from the demo would make an example an edit.
    let (sandbox, input) = (Sandbox::new("manual"), manifests.join("---\n").replace("  namespace: default\n", ""));
    let run = |args: &[&str]| {
        let args = [args, &["--namespace", &sandbox.namespace]].concat();
        let output = try_run("kubectl", &args, input.as_bytes()).unwrap_or_else(|refusal| panic!("{refusal}"));
        String::from_utf8(output).unwrap()
    };
    let accepted = run(&["apply", "--dry-run=server", "--warnings-as-errors", "--filename=-"]);
    assert_eq!(accepted.lines().filter(|line| line.contains(".cultivar.dev/")).count(), manifests.len());
    for object in yaml(&run(&["cultivar", "validate", "--output=json", "-"]))["objects"].items() {
        assert_eq!(object["problems"], json!([]), "{}", object["name"]);
    }
}

#[test]
fn thousand_trials_scaled_down_runs_its_grid_in_one_pod() {
    let sandbox = Sandbox::new("thousand");
    let mut manifest = sandbox.example("thousand-trials");
    let smaller = "
        parameters:
        - {name: lr, grid: [0.001, 0.02]}
        - {name: hidden, grid: [16, 128]}
        - {name: train_examples, value: 256}
        - {name: eval_examples, value: 256}
        parallelism: 2
        stop: {iterations: 30}
    ";
    merge(&mut manifest["spec"], yaml(smaller));
    let trainer = &mut manifest["spec"]["workers"]["template"]["spec"]["containers"][0];
    merge(trainer, json!({"image": "localhost/cultivar-trainer:dev", "resources": null}));
    let experiment = sandbox.submit(&manifest);

    let counts = experiment.succeeds()["trials"].take();
    assert!(counts["stopped"].count() > 0, "no trial overfitted: {counts}");
    assert_eq!(counts["stopped"].count() + counts["succeeded"].count(), 4);
    for (index, trial) in experiment.trials().iter().enumerate() {
        let last = trial["status"]["iteration"].count();
        assert_eq!(experiment.saved_iterations(index), [last]);
        assert_eq!(experiment.column(index, "training_iteration"), (1..=last).collect::<Vec<_>>());
    }
    let scheduled = sandbox.kubectl(&["get", "events", "--field-selector=reason=Scheduled", "--output=name"]);
    assert_eq!(scheduled.lines().count(), 1);
}

#[test]
fn grid_search_finds_the_minimum_with_no_storage() {
    let sandbox = Sandbox::new("no-storage");
    let status = sandbox.submit(&sandbox.example("grid-search")).succeeds();

    assert_eq!(status["trials"]["succeeded"], 9);
    assert_eq!(status["best"]["parameters"], json!({"x": 2, "y": -1}));
    assert!(status["best"]["checkpoint"].is_null());
}

#[test]
fn s3_checkpoints_keeps_the_improvements_of_the_best_two_trials() {
    let sandbox = Sandbox::on(Backend::S3, "improvements");
    let experiment = sandbox.submit(&sandbox.example("s3-checkpoints"));

    let best = experiment.succeeds()["best"].take();
    assert_eq!([0, 1, 2].map(|index| experiment.saved_iterations(index)), [vec![4, 5, 8], vec![4, 5, 8], vec![]]);
    assert_eq!(best["trial"], "s3-checkpoints-0");
    let optimizer = format!("{}/rank_0/generator/optimizer", best["checkpoint"].text());
    assert_eq!(sandbox.store.read(&optimizer), "1\n2\n3\n4\n5\n");
}

#[test]
fn worker_files_stores_each_ranks_files_apart() {
    let sandbox = Sandbox::new("files");
    let experiment = sandbox.submit(&sandbox.example("worker-files"));

    experiment.succeeds();
    for rank in 0..2 {
        let folder = format!("{}/worker_{rank}", experiment.folder(0));
        let mut files = sandbox.store.list(&folder);
        files.retain(|file| file.contains('/'));
        assert_eq!(files, ["plots/1.gz", "plots/2.gz", "plots/3.gz"]);
        let stdout = sandbox.store.read(&format!("{folder}/stdout.log"));
        assert!(stdout.lines().eq((1..=3).map(|epoch| format!("rank {rank}, epoch {epoch}"))), "{stdout}");
    }
}

//! The files under `examples/`. The toy problem and the real trainer have modules of their own.

use cultivar_e2e::{Backend, Json, Sandbox, repository, run};
use serde_json::json;

#[test]
fn the_api_server_accepts_every_example() {
    let accepted = run("kubectl", &["apply", "--dry-run=server", "--warnings-as-errors", "--filename=examples"]);
    let files = repository().join("examples").read_dir().unwrap();
    let examples = files.filter(|file| file.as_ref().unwrap().path().extension().is_some_and(|it| it == "yaml"));
    assert_eq!(accepted.lines().filter(|line| line.starts_with("experiment.")).count(), examples.count());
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

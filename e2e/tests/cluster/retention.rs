//! Which checkpoints stay, in the store and on the pods' disks.

use cultivar_e2e::{Backend, Experiment, Json, Sandbox, merge, yaml};
use serde_json::json;

/// The names of the files on a pod's own disk.
fn local_files(sandbox: &Sandbox, pod: &str) -> Vec<String> {
    // find fails when a folder goes while it looks.
    let paths = sandbox.exec(pod, "find /cultivar/home -type f || true");
    paths.lines().filter_map(|path| path.rsplit('/').next()).map(str::to_owned).collect()
}

fn keep_n_holds_for_every_rank(backend: Backend) {
    let sandbox = Sandbox::on(backend, "keep");
    let mut manifest = sandbox.manifest(
        "keep",
        "
        objective: {metric: accuracy, mode: Maximize}
        search: {samples: 4}
        parallelism: 2
        stop: {iterations: 16}
        checkpoints: {every: 3, keepBest: 3}
        workers: {replicas: 2}
        ",
        r#"
        touch own-file
        while next; do
          [ "$index" -lt 2 ] || [ "$i" -lt 16 ] || gate last
          rm -f "$state"/*
          echo "$RANK" >"$state/weights-$index-$i"
          report --checkpoint "$state" accuracy=$((index - (i - 7) * (i - 7)))
        done
        "#,
    );
    let apart = yaml(
        "
        requiredDuringSchedulingIgnoredDuringExecution:
        - {topologyKey: kubernetes.io/hostname, labelSelector: {}, matchLabelKeys: [cultivar.dev/group]}
        ",
    );
    merge(
        &mut manifest["spec"],
        json!({
            "storage": {"path": format!("{}/keep/./", sandbox.namespace)},
            "workers": {"template": {"spec": {"affinity": {"podAntiAffinity": apart}}}},
        }),
    );
    let experiment = sandbox.submit(&manifest);

    // The pods have each run one whole trial, and most of another.
    experiment.wait_for("retention during the last two trials", || {
        (2..4).all(|index| experiment.saved_iterations(index) == [3, 6, 9, 15])
    });
    let kept: Vec<_> = (2..4).flat_map(|index| [3, 6, 9, 15].map(|i| format!("weights-{index}-{i}"))).collect();
    let pods = experiment.pods();
    let workers: Vec<_> = pods.iter().filter(|pod| pod["spec"]["containers"][0]["name"] == "trainer").collect();
    assert_eq!(workers.len(), 4);
    for pod in workers.iter().map(|pod| pod["metadata"]["name"].text()) {
        assert!(local_files(&sandbox, pod).iter().any(|file| file == "own-file"), "not where {pod} keeps its files");
        experiment.wait_for(&format!("{pod} to clear its disk"), || {
            local_files(&sandbox, pod).iter().all(|file| !file.starts_with("weights-") || kept.contains(file))
        });
    }
    sandbox.gates.open("last");
    let best = experiment.succeeds()["best"].take();

    for index in 0..4 {
        let files: Vec<_> = experiment.checkpoints(index).into_iter().map(|checkpoint| checkpoint.files).collect();
        assert_eq!(files, [3, 6, 9, 16].map(|i| [0, 1].map(|rank| format!("rank_{rank}/weights-{index}-{i}"))));
        assert_eq!(experiment.saved_iterations(index), [3, 6, 9, 16]);
    }
    assert_eq!((&best["trial"], &best["iteration"], &best["value"]), (&json!("keep-3"), &json!(6), &json!(2)));
    assert_eq!(sandbox.store.read(&format!("{}/rank_1/weights-3-6", best["checkpoint"].text())), "1\n");
}

#[test]
fn keep_n_holds_for_every_rank_on_a_claim_and_on_each_pods_disk() {
    keep_n_holds_for_every_rank(Backend::Pvc);
}

#[test]
fn keep_n_holds_for_every_rank_in_a_bucket_and_on_each_pods_disk() {
    keep_n_holds_for_every_rank(Backend::S3);
}

fn assert_named_checkpoints_exist(experiment: &Experiment) {
    let (status, trial) = (experiment.status(), experiment.trial(0)["status"].take());
    let stored = experiment.checkpoints(0);
    let names = [&status["best"]["checkpoint"], &trial["best"]["checkpoint"], &trial["checkpoint"]];
    for name in names.into_iter().filter(|name| !name.is_null()) {
        assert!(stored.iter().any(|it| *name == it.folder && it.manifest.is_object()), "{name} is not in {stored:#?}");
    }
}

#[test]
fn keeping_only_the_best_still_resumes_from_the_latest() {
    let sandbox = Sandbox::new("latest");
    let experiment = sandbox.start(
        "latest",
        "
        objective: {metric: score, mode: Maximize}
        stop: {iterations: 4}
        checkpoints: {keepBest: 1, keepLatest: 0}
        ",
        r#"
        note started "$i $(cat "$state/weights" 2>/dev/null || echo scratch)"
        while next; do
          [ "$i" -lt 4 ] || gate "from-$CULTIVAR_ITERATION"
          echo "weights-$i" >"$state/weights"
          report --checkpoint "$state" score="$(echo 0.9 0.5 0.4 0.3 | cut -d' ' -f"$i")"
        done
        "#,
    );

    experiment.wait_for("the best and the latest alone", || experiment.saved_iterations(0) == [1, 3]);
    sandbox.kubectl(&["delete", "pods", "--all", "--force", "--grace-period=0"]);
    experiment.wait_for("a second start", || sandbox.gates.notes("started").len() > 1);
    assert_eq!(sandbox.gates.notes("started"), ["0 scratch", "3 weights-3"]);
    assert_named_checkpoints_exist(&experiment);

    sandbox.gates.open("from-3");
    let best = experiment.succeeds()["best"].take();
    assert_eq!(sandbox.store.read(&format!("{}/rank_0/weights", best["checkpoint"].text())), "weights-1\n");
    assert!(!experiment.saved_iterations(0).contains(&3));
    assert_named_checkpoints_exist(&experiment);
}

//! What a rank finds in its restore folder.

use std::collections::BTreeMap;

use cultivar_e2e::{Backend, Json, Sandbox, yaml};
use serde_json::json;

use super::{
    relay::{Action, Relay},
    wait_for_commit,
};

/// `restored` prints each restored file as `path=content`, on one line.
const RESTORED: &str = r#"
    restored() {
      cd "$state"
      for file in $(find . -type f | sort); do echo "${file#./}=$(cat "$file")"; done | xargs
    }
"#;

#[test]
fn a_clone_crosses_nodes_through_the_bucket_alone_and_each_rank_gets_its_own_files_over_rank_zeros() {
    let sandbox = Sandbox::on(Backend::S3, "across");
    let script = r#"
        note "start-$index-$RANK" "$i $(restored)"
        while next; do
          [ "$i" != 2 ] || gate second
          [ "$RANK" != 0 ] || echo "$index" >"$state/model"
          mkdir -p "$state/shards"
          echo "$index" >"$state/shards/$RANK"
          echo "$index.$RANK" >"$state/rng"
          report --checkpoint "$state" score="$index"
        done
    "#;
    let mut manifest = sandbox.manifest(
        "across",
        "
        objective: {metric: score, mode: Maximize}
        search: {samples: 2}
        scheduler: {pbt: {}}
        stop: {iterations: 2}
        workers: {replicas: 2}
        ",
        &[RESTORED, script].concat(),
    );
    // No pod shares a node with one of another group.
    manifest["spec"]["workers"]["template"]["spec"]["affinity"] = yaml(
        "
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - {topologyKey: kubernetes.io/hostname, labelSelector: {}, mismatchLabelKeys: [cultivar.dev/group]}
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - {topologyKey: kubernetes.io/hostname, labelSelector: {}, matchLabelKeys: [cultivar.dev/group]}
        ",
    );
    let experiment = sandbox.submit(&manifest);

    experiment.wait_for("both ranks of the clone", || {
        ["start-0-0", "start-0-1"].iter().all(|name| sandbox.gates.notes(name).len() == 2)
    });
    let pods = experiment.pods();
    let mut nodes: Vec<_> = pods.iter().map(|pod| pod["spec"]["nodeName"].text()).collect();
    nodes.dedup();
    assert!(pods.len() == 4 && nodes.len() == 2, "the groups are not on a node each: {nodes:?}");
    assert!(!json!(pods).to_string().contains("persistentVolumeClaim"));
    assert_eq!(sandbox.gates.notes("start-0-0"), ["0 ", "1 model=1 rng=1.0 shards/0=1"]);
    assert_eq!(sandbox.gates.notes("start-0-1"), ["0 ", "1 model=1 rng=1.1 shards/0=1 shards/1=1"]);

    sandbox.gates.open("second");
    experiment.succeeds();
    assert_eq!(experiment.trial(0)["spec"]["clone"]["donor"], "across-1");
}

#[test]
fn one_ranks_damaged_file_takes_every_rank_back_a_checkpoint_and_a_half_written_one_is_never_seen() {
    let sandbox = Sandbox::on(Backend::S3, "damaged");
    let relay = Relay::start();
    relay.only_spoil(&["PUT ", "-000004/manifest.json"], Action::HangUp);
    let manifest = sandbox.manifest(
        "damaged",
        "
        stop: {iterations: 5}
        checkpoints: {keepLatest: 9}
        failures: {retries: 0}
        workers: {replicas: 2, template: {spec: {terminationGracePeriodSeconds: 1}}}
        ",
        r#"
        note "start-$RANK" "$(cat "$state/weights" 2>/dev/null || echo scratch)"
        while next; do
          [ "$i" != 5 ] || gate "from-$CULTIVAR_ITERATION"
          echo "rank $RANK at $i" >"$state/weights"
          report --checkpoint "$state" from="$CULTIVAR_ITERATION"
        done
        "#,
    );
    let experiment = relay.submit(&sandbox, manifest);

    let third = wait_for_commit(&experiment, 0, 3);
    experiment
        .wait_for("a fourth that lacks only its manifest", || relay.count(&["PUT ", "-000004/manifest.json"]) > 0);
    assert_eq!(experiment.saved_iterations(0), [1, 2, 3, 0]);
    sandbox.store.write(&format!("{third}/rank_1/weights"), b"rank 1 a");
    sandbox.gates.open("from-2");
    sandbox.kubectl(&["delete", "pods", "--all", "--wait=false"]);
    experiment.succeeds();

    for rank in 0..2 {
        assert_eq!(sandbox.gates.notes(&format!("start-{rank}")), ["scratch".to_owned(), format!("rank {rank} at 2")]);
    }
    let warning = experiment.wait_for_trial_event(0, "CheckpointDamaged").remove(0);
    assert!(warning.contains(&format!("{third}/rank_1/weights")), "{warning}");
    assert!(sandbox.kubectl(&["events", "--types=Warning"]).contains("CheckpointDamaged"));
    assert_eq!(experiment.column(0, "from"), [0, 0, 2, 2, 2]);
    assert_eq!(experiment.saved_iterations(0), [1, 2, 3, 4, 5]);
    assert!(sandbox.store.list(&third).is_empty());
}

#[test]
fn a_warm_start_takes_the_best_checkpoint_merged_or_a_plain_folder_and_never_changes_either() {
    let sandbox = Sandbox::on(Backend::S3, "warm");
    let source = sandbox.start(
        "source",
        "{objective: {metric: loss, mode: Minimize}, stop: {iterations: 3}, workers: {replicas: 2}}",
        r#"
        while next; do
          echo "$i" >"$state/shard-$RANK"
          echo "$RANK" >"$state/shared"
          report --checkpoint "$state" loss=$(((i - 2) * (i - 2)))
        done
        "#,
    );
    let warm_start = |name: &str, folder: &str| {
        let spec = json!({
            "initialCheckpoint": folder, "stop": {"iterations": 3},
            "checkpoints": {"restore": "Merged"}, "storage": {"reclaim": "Delete"},
        });
        let script = format!(
            r#"{RESTORED}
            note {name} "$i $(restored) initial=$CULTIVAR_RESTORE_IS_INITIAL"
            while next; do report --checkpoint "$state" step="$i"; done
            "#
        );
        sandbox.start(name, &spec.to_string(), &script)
    };
    let content = |folder: &str| -> BTreeMap<_, _> {
        let read = |file: String| (sandbox.store.read(&format!("{folder}/{file}")), file);
        sandbox.store.list(folder).into_iter().map(read).map(|(content, file)| (file, content)).collect()
    };

    // Inside the very folder that is reclaimed.
    let pretrained = format!("{}/plain/pretrained", sandbox.namespace);
    sandbox.store.write(&format!("{pretrained}/encoder/weights"), b"downloaded");
    let plain = warm_start("plain", &pretrained);
    let best = source.succeeds()["best"]["checkpoint"].text().to_owned();
    let before = content(&best);
    let merged = warm_start("merged", &best);

    for experiment in [&plain, &merged] {
        experiment.succeeds();
        assert_eq!(experiment.saved_iterations(0), [3]);
    }
    assert_eq!(sandbox.gates.notes("plain"), ["0 encoder/weights=downloaded initial=1"]);
    assert_eq!(sandbox.gates.notes("merged"), ["0 shard-0=2 shard-1=2 shared=0 initial=1"]);

    sandbox.kubectl(&["delete", "cexp", "plain", "merged", "--timeout=5m"]);
    assert!(sandbox.store.list(&format!("{}/merged", sandbox.namespace)).is_empty());
    let left = content(&format!("{}/plain", sandbox.namespace));
    assert_eq!(left, [("pretrained/encoder/weights".into(), "downloaded".into())].into());
    assert_eq!(content(&best), before);
}

//! Reading the store after the pods are gone.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use cultivar_e2e::{Backend, Experiment, Json, Sandbox, run};
use serde_json::{Value, json};

use super::{assert_refused, json, plugin};

/// `tour-1` leads, so `tour-0` is cloned from it. A cloned model then gains the most.
const SPEC: &str = "
    objective: {metric: score, mode: Maximize}
    parameters:
    - {name: gain, grid: [1, 10]}
    - {name: rate, float: {min: 1, max: 100}}
    - {name: label, value: '=1+1'}
    scheduler: {pbt: {interval: 2, quantile: 0.5}}
    stop: {iterations: 3}
    workers: {processesPerPod: 2, trialsPerGroup: 2}
";

const SCRIPT: &str = r#"
    bonus=0
    [ -z "${CULTIVAR_RESTORE_DIR:-}" ] || [ "$index" = 1 ] || bonus=100
    mkdir -p "$state/shards"
    while next; do
      echo "$CULTIVAR_TRIAL rank $RANK step $i"
      echo "$RANK" >"$state/rng"
      echo "shard $RANK at $i" >"$state/shards/$RANK"
      if [ "$RANK" = 0 ] && [ "$i" = 3 ]; then
        seq 400000 >"$state/weights"
        touch "$state/run" && chmod +x "$state/run"
      fi
      report --checkpoint "$state" score=$((i * PARAM_gain + bonus))
    done
"#;

#[test]
fn a_finished_experiment_is_read_from_a_bucket_with_no_pod_left() {
    let sandbox = Sandbox::on(Backend::S3, "plugin-results");
    let experiment = sandbox.start("tour", SPEC, SCRIPT);
    let status = experiment.succeeds();
    experiment.wait_for("the pods to go", || experiment.pods().is_empty());
    let folder = tempfile::tempdir().unwrap();

    let best = json(&sandbox, &format!("best cexp/tour --download {}/best", folder.path().display()));
    assert_eq!((&best["trial"], best["value"].number()), (&json!("tour-0"), 130.0));
    assert_eq!(best["checkpoint"], status["best"]["checkpoint"]);
    assert_merged(&folder.path().join("best"));
    plugin(&sandbox, &format!("checkpoints tour-0 --rank 1 --download {}/second", folder.path().display()));
    assert_eq!(fs::read_to_string(folder.path().join("second/rng")).unwrap(), "1\n");

    let listed = json(&sandbox, "checkpoints tour");
    let stored = [0, 1].into_iter().flat_map(|index| experiment.checkpoints(index)).map(|it| json!(it.folder));
    assert_eq!(listed.items().iter().map(|it| it["folder"].clone()).collect::<Vec<_>>(), stored.collect::<Vec<_>>());

    assert_eq!(json(&sandbox, "export tour"), json!([experiment.results(0), experiment.results(1)].concat()));
    let table = plugin(&sandbox, "export");
    assert!(table.starts_with("trial_id,training_iteration,") && table.contains(",'=1+1,"), "{table}");
    assert_eq!(table.lines().count(), 7);

    assert_eq!(
        plugin(&sandbox, "logs tour-1 --rank 1"),
        [1, 2, 3].map(|i| format!("tour-1 rank 1 step {i}\n")).concat()
    );
    assert_eq!(plugin(&sandbox, "logs ctrial/tour-0 --tail 1 --follow"), "tour-0 rank 0 step 3\n");
    assert_refused(&sandbox, "logs tour-0 --rank 2", "there is no rank 2");

    assert_lineage(&sandbox, &experiment);
    let page = plugin(&sandbox, "report tour --output -");
    assert!(page.contains("</html>") && page.contains("tour-1"));
    let offered = run("kubectl", &["__complete", "cultivar", "logs", "--namespace", &sandbox.namespace, "to"]);
    assert_eq!(offered, "tour-0\ntour-1\n:4\n");

    assert_damage_is_refused(&sandbox, best["checkpoint"].text());
    assert_eq!(experiment.status()["phase"], "Succeeded");
}

/// Rank 0 wins where both have a path. The weights take two parts.
fn assert_merged(folder: &Path) {
    let read = |path| fs::read_to_string(folder.join(path)).unwrap();
    assert_eq!(["rng", "shards/0", "shards/1", "run"].map(read), ["0\n", "shard 0 at 3\n", "shard 1 at 3\n", ""]);
    assert!(read("weights").lines().map(|line| line.parse::<u32>().unwrap()).eq(1..=400_000));
    assert_eq!(fs::metadata(folder.join("run")).unwrap().permissions().mode() & 0o100, 0o100);
    assert_eq!(fs::read_dir(folder).unwrap().count(), 4);
}

fn assert_lineage(sandbox: &Sandbox, experiment: &Experiment) {
    let lineage = json(sandbox, "lineage tour");
    let clones: Vec<_> =
        lineage["clones"].items().iter().map(|it| json!([it["trial"], it["donor"]["trial"]])).collect();
    assert_eq!(clones, [json!(["tour-0", "tour-1"])]);
    let rate = |index| experiment.trial(index)["spec"]["parameters"]["rate"].take();
    let period = |it: &Value| json!([it["from"], it["to"], it["trial"], it["parameters"]["rate"].number()]);
    let schedule: Vec<_> = lineage["schedule"].items().iter().map(period).collect();
    assert_eq!(schedule, [json!([1, 2, "tour-1", rate(1).number()]), json!([3, 3, "tour-0", rate(0).number()])]);
    assert!(plugin(sandbox, "lineage tour").contains("The schedule behind tour-0's score 130:"));
}

fn assert_damage_is_refused(sandbox: &Sandbox, checkpoint: &str) {
    let folder = tempfile::tempdir().unwrap();
    let download = format!("best tour --download {}/best", folder.path().display());
    sandbox.store.write(&format!("{checkpoint}/rank_1/shards/1"), b"shard 1 at 9\n");
    assert_refused(sandbox, &download, "rank_1/shards/1: it doesn't match its checksum");

    let key = format!("{checkpoint}/manifest.json");
    let mut manifest = sandbox.store.json(&key);
    manifest["files"][0]["path"] = "../outside".into();
    sandbox.store.write(&key, manifest.to_string().as_bytes());
    assert_refused(sandbox, &download, "\"../outside\", which is not inside it");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

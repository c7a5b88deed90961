//! Retention in a bucket, after the pods that wrote there have gone.

use cultivar_e2e::{Backend, Json, Sandbox, run, yaml};

use super::{
    first_pod,
    relay::{Action, Relay, has_all},
    wait_for_commit,
};

fn open_uploads(sandbox: &Sandbox) -> usize {
    let bucket = &sandbox.namespace;
    let uploads = yaml(&run("rclone", &["backend", "list-multipart-uploads", &format!("minio:{bucket}")]));
    // MinIO lists those of every bucket.
    uploads[bucket].as_array().into_iter().flatten().filter(|upload| upload["Key"].text().starts_with(bucket)).count()
}

#[test]
fn a_killed_pods_checkpoints_and_unfinished_upload_are_collected_even_where_batch_deletes_are_refused() {
    let sandbox = Sandbox::on(Backend::S3, "killed");
    let relay = Relay::start();
    relay.set_rule(|line| match line {
        _ if has_all(line, &["POST ", "?delete"]) => Action::Refuse(400, "MissingContentMD5"),
        _ if has_all(line, &["PUT ", "-000006/", "partNumber=2"]) => Action::Hold,
        _ => Action::Forward,
    });
    let manifest = sandbox.manifest(
        "killed",
        "
        stop: {iterations: 10}
        checkpoints: {keepLatest: 2}
        workers: {template: {spec: {terminationGracePeriodSeconds: 1}}}
        ",
        r#"
        while next; do
          case "$CULTIVAR_ITERATION $i" in "0 7" | "5 10") gate "before-$i" ;; esac
          rm -f "$state"/*
          echo "$i" | tee "$state/optimizer" >"$state/weights-$i"
          # Large enough to go in parts.
          [ "$i" != 6 ] || head -c 17000000 /dev/zero >"$state/weights-$i"
          report --checkpoint "$state" from="$CULTIVAR_ITERATION"
        done
        "#,
    );
    let experiment = relay.submit(&sandbox, manifest);

    wait_for_commit(&experiment, 0, 5);
    experiment.wait_for("an upload in parts", || relay.count(&["partNumber=2"]) > 0);
    assert_eq!(open_uploads(&sandbox), 1);
    sandbox.kubectl(&["delete", "pod", &first_pod(&experiment)]);

    experiment.wait_for_gate("before-10");
    experiment.wait_for("retention during the second run", || experiment.saved_iterations(0) == [8, 9]);
    let on_disk = sandbox.exec(&first_pod(&experiment), "find /cultivar/home -name 'weights-*'");
    assert!(on_disk.lines().all(|path| path.ends_with("/restore/weights-5")), "{on_disk}");
    sandbox.gates.open("before-10");
    experiment.succeeds();

    assert_eq!(experiment.saved_iterations(0), [9, 10]);
    assert_eq!(open_uploads(&sandbox), 0);
    assert!(relay.count(&["POST ", "?delete"]) > 0, "no batch delete was there to refuse");
}

#[test]
fn lowering_keep_trials_after_the_end_collects_the_losers_but_not_their_results_and_deleting_keeps_the_rest() {
    let sandbox = Sandbox::on(Backend::S3, "losers");
    let experiment = sandbox.submit(&sandbox.example("s3-checkpoints"));
    let saved = || [0, 1, 2].map(|index| experiment.saved_iterations(index));

    let best = experiment.succeeds()["best"].take();
    assert_eq!(saved(), [vec![4, 5, 8], vec![4, 5, 8], vec![]]);
    experiment.wait_for("the pods to go", || experiment.pods().is_empty());
    experiment.patch("{checkpoints: {keepTrials: 1}}");

    assert_eq!(experiment.succeeds()["best"], best);
    assert_eq!(saved(), [vec![4, 5, 8], vec![], vec![]]);
    let loser = experiment.trial(1)["status"].take();
    assert!(loser["checkpoint"].is_null() && loser["best"]["checkpoint"].is_null(), "{loser}");
    assert_eq!(loser["best"]["value"], 20);
    let folder = experiment.folder(1);
    assert_eq!(sandbox.store.json(&format!("{folder}/params.json"))["floor"], 20);
    assert_eq!(sandbox.store.read(&format!("{folder}/progress.csv")).lines().count(), 1 + 8);
    assert_eq!(experiment.results(1).len(), 8);
    assert!(sandbox.store.list(&folder).iter().any(|file| file.starts_with("events.out.tfevents.")));
    experiment.wait_for("the helper pod to go", || experiment.pods().is_empty());

    let files = sandbox.store.list("");
    sandbox.kubectl(&["delete", "cexp", &experiment.name, "--cascade=foreground", "--timeout=5m"]);
    assert_eq!(sandbox.store.list(""), files);
    assert!(files.contains(&format!("{}/manifest.json", best["checkpoint"].text())));
}

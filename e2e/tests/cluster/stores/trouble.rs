//! A store or a disk that lets a running trial down.

use cultivar_e2e::{Backend, Experiment, Json, Sandbox, merge, run, yaml};
use serde_json::json;

use super::{
    add_volume, first_pod,
    relay::{Action, Relay},
    stuck_condition, wait_for_commit, wait_until_stuck,
};

#[test]
fn a_store_that_is_away_costs_no_work_even_if_the_pod_is_deleted_meanwhile() {
    let sandbox = Sandbox::on(Backend::S3, "away");
    let relay = Relay::start();
    let manifest = sandbox.manifest(
        "away",
        "{stop: {iterations: 6}, checkpoints: {keepLatest: 6}, failures: {retries: 0}}",
        r#"
        while next; do
          [ "$i" != 2 ] || gate away
          if [ "$i" = 4 ]; then
            note waiting
            until cultivar-agent interrupted; do sleep 0.1; done
          fi
          note trained "$i"
          echo "$i" >>"$state/steps"
          report --checkpoint "$state" steps="$(wc -l <"$state/steps")" from="$CULTIVAR_ITERATION"
        done
        "#,
    );
    let experiment = relay.submit(&sandbox, manifest);

    let first = wait_for_commit(&experiment, 0, 1);
    relay.set_rule(|_| Action::HangUp);
    sandbox.gates.open("away");
    experiment.wait_for("training to go on", || !sandbox.gates.notes("waiting").is_empty());
    wait_until_stuck(&experiment, "can't be reached");
    let status = experiment.trial(0)["status"].take();
    assert!(status["message"].text().contains("can't be reached"), "{status}");
    assert_eq!(status["checkpoint"], first);

    sandbox.kubectl(&["delete", "pod", &first_pod(&experiment), "--wait=false"]);
    experiment.wait_for("the interrupted iteration", || sandbox.gates.notes("trained").len() == 4);
    relay.forward_all();
    experiment.succeeds();

    assert_eq!(sandbox.gates.notes("trained"), ["1", "2", "3", "4", "5", "6"]);
    assert_eq!(experiment.saved_iterations(0), [1, 2, 3, 4, 5, 6]);
    assert_eq!(experiment.column(0, "steps"), [1, 2, 3, 4, 5, 6]);
    assert_eq!(experiment.column(0, "from"), [0, 0, 0, 0, 4, 4]);
    assert_eq!(stuck_condition(&experiment), None);
}

/// Returns once the running pod has the new key.
fn set_secret_key(sandbox: &Sandbox, experiment: &Experiment, key: &str) {
    let patch = json!({"stringData": {"AWS_SECRET_ACCESS_KEY": key}});
    sandbox.kubectl(&["patch", "secret/minio", &format!("--patch={patch}")]);
    let (pod, mut nudges) = (first_pod(experiment), 0);
    experiment.wait_for("the kubelet to pass the Secret on", || {
        // Left alone, it does so only every minute or so.
        nudges += 1;
        sandbox.kubectl(&["annotate", "--overwrite", "pod", &pod, &format!("nudge={nudges}")]);
        sandbox.exec(&pod, "cat /cultivar/credentials/AWS_SECRET_ACCESS_KEY") == key
    });
}

#[test]
fn a_missing_bucket_and_a_wrong_key_are_named_and_the_same_pod_goes_on_once_they_are_put_right() {
    let sandbox = Sandbox::on(Backend::S3, "refused");
    let bucket = format!("minio:{}", sandbox.namespace);
    run("rclone", &["rmdir", &bucket]);
    let experiment = sandbox.start(
        "refused",
        "{stop: {iterations: 3}, failures: {retries: 0}}",
        r#"
        note started
        while next; do
          gate "before-$i"
          echo "$i" >"$state/weights"
          report --checkpoint "$state" step="$i"
        done
        "#,
    );

    let stuck = wait_until_stuck(&experiment, &format!("has no bucket {}", sandbox.namespace));
    assert_eq!(stuck["reason"], "StoreUnavailable");
    run("rclone", &["mkdir", &bucket]);
    sandbox.gates.open("before-1");
    let first = wait_for_commit(&experiment, 0, 1);

    let key = sandbox.exec(&first_pod(&experiment), "cat /cultivar/credentials/AWS_SECRET_ACCESS_KEY");
    set_secret_key(&sandbox, &experiment, "not-the-key");
    sandbox.gates.open("before-2");
    experiment.wait_for_gate("before-3");
    let stuck = wait_until_stuck(&experiment, "rejects the secret key");
    assert!(!stuck.to_string().contains("not-the-key"), "{stuck}");
    assert_eq!(experiment.saved_iterations(0), [1]);
    assert_eq!(sandbox.store.read(&format!("{first}/rank_0/weights")), "1\n");

    set_secret_key(&sandbox, &experiment, &key);
    wait_for_commit(&experiment, 0, 2);
    experiment.wait_for("the trouble to leave the status", || stuck_condition(&experiment).is_none());
    sandbox.gates.open("before-3");
    experiment.succeeds();
    assert_eq!(sandbox.gates.notes("started").len(), 1);
    assert_eq!(experiment.saved_iterations(0), [3]);
}

/// Makes the claim `small`, of 1 MiB and on node1 alone. It is the memory that the pod `disk` has at `/disk`.
fn provide_small_claim(sandbox: &Sandbox) {
    sandbox.apply(
        "
        apiVersion: v1
        kind: Pod
        metadata: {name: disk}
        spec:
          nodeName: node1
          terminationGracePeriodSeconds: 0
          containers:
          - {name: disk, image: 'localhost/busybox:dev', command: [sleep, inf], volumeMounts: [{name: disk, mountPath: /disk}]}
          volumes: [{name: disk, emptyDir: {medium: Memory, sizeLimit: 1Mi}}]
        ",
    );
    sandbox.kubectl(&["wait", "--for=condition=Ready", "pod/disk", "--timeout=5m"]);
    let uid = sandbox.get("pod/disk")["metadata"]["uid"].take();
    let path = format!("/var/lib/kubelet/pods/{}/volumes/kubernetes.io~empty-dir/disk", uid.text());
    // The sandbox deletes the volume that has its name.
    let (name, modes, size) = (&sandbox.namespace, ["ReadWriteOnce"], json!({"storage": "1Mi"}));
    let volume = json!({
        "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name},
        "spec": {"accessModes": modes, "capacity": size, "hostPath": {"path": path, "type": "Directory"}},
    });
    let claim = json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "small"},
        "spec": {"accessModes": modes, "resources": {"requests": size}, "volumeName": name},
    });
    sandbox.apply(&format!("{volume}\n{claim}"));
}

#[test]
fn a_full_claim_and_a_full_staging_volume_are_named_and_leave_the_last_commit_whole() {
    let sandbox = Sandbox::on(Backend::S3, "full");
    provide_small_claim(&sandbox);
    let mut manifest = sandbox.manifest(
        "full",
        "
        stop: {iterations: 4}
        checkpoints: {stagingVolume: tiny}
        storage: {s3: null, pvc: {claimName: small}}
        failures: {retries: 0}
        ",
        r#"
        while next; do
          gate "before-$i"
          yes "$i" | head -c "$(echo 300000 300000 2000000 300000 | cut -d' ' -f"$i")" >"$state/weights"
          report --checkpoint "$state" step="$i"
        done
        "#,
    );
    add_volume(&mut manifest, yaml("{name: tiny, emptyDir: {medium: Memory, sizeLimit: 1Mi}}"));
    merge(&mut manifest, yaml("spec: {workers: {template: {spec: {nodeSelector: {kubernetes.io/hostname: node1}}}}}"));
    let experiment = sandbox.submit(&manifest);
    let assert_latest_is_whole = |iteration: u64| {
        let folder = wait_for_commit(&experiment, 0, iteration);
        let check = format!(
            "cd /disk/{folder}; test -s manifest.json; yes {iteration} | head -c 300000 | cmp - rank_0/weights"
        );
        sandbox.exec("disk", &check);
    };

    sandbox.gates.open("before-1");
    assert_latest_is_whole(1);
    sandbox.exec("disk", "head -c 600000 /dev/zero >/disk/ballast");
    sandbox.gates.open("before-2");
    wait_until_stuck(&experiment, "the storage volume is full");
    assert_latest_is_whole(1);
    sandbox.exec("disk", "rm /disk/ballast");
    assert_latest_is_whole(2);

    sandbox.gates.open("before-3");
    let warning = experiment.wait_for_trial_event(0, "SaveFailed").remove(0);
    assert!(warning.contains("iteration 3") && warning.contains("the staging disk is full"), "{warning}");
    assert_latest_is_whole(2);
    sandbox.gates.open("before-4");
    experiment.succeeds();
    assert_latest_is_whole(4);
    let left = sandbox.exec("disk", &format!("cd /disk/{}/checkpoints; find . -type f", experiment.folder(0)));
    assert_eq!(left.lines().count(), 2, "{left}");
}

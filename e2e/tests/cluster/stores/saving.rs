//! When a checkpoint is saved, and what waits for it.

use cultivar_e2e::{Backend, Json, Sandbox, yaml};

use super::{
    add_volume, first_pod,
    relay::{Action, Relay},
    wait_for_commit,
};

#[test]
fn how_often_to_save_is_set_apart_from_how_many_to_keep() {
    let sandbox = Sandbox::on(Backend::S3, "triggers");
    let relay = Relay::start();
    let script = r#"
        while next; do
          # Longer than the short period, however fast the machine is.
          sleep 0.02
          echo "$i" >"$state/weights"
          report --checkpoint "$state" loss="$(echo 5 3 4 1 2 6 7 | cut -d' ' -f"$i")"
        done
    "#;
    let cases = [
        ("every", "every: 2, keepBest: 1, keepLatest: 2", 4, vec![4, 6, 7]),
        ("period", "every: 0, period: 10ms, keepBest: 0, keepLatest: 3", 7, vec![5, 6, 7]),
        ("either", "every: 2, onImprovement: true, keepBest: 9", 5, vec![1, 2, 4, 6, 7]),
        ("end", "every: 0, keepBest: 9", 1, vec![7]),
    ];
    let started = cases.map(|(name, policy, saves, kept)| {
        let spec = format!(
            "{{objective: {{metric: loss, mode: Minimize}}, stop: {{iterations: 7}}, checkpoints: {{{policy}}}}}"
        );
        (relay.submit(&sandbox, sandbox.manifest(name, &spec, script)), saves, kept)
    });

    for (experiment, saves, kept) in started {
        let (name, best) = (&experiment.name, experiment.succeeds()["best"].take());
        assert_eq!(relay.count(&["PUT ", &experiment.folder(0), "/weights"]), saves, "{name}");
        assert_eq!(experiment.saved_iterations(0), kept, "{name}");
        let weights = sandbox.store.read(&format!("{}/rank_0/weights", best["checkpoint"].text()));
        assert_eq!(weights, format!("{}\n", best["iteration"]), "{name}");
    }
}

#[test]
fn a_slow_upload_holds_up_no_training_until_the_queue_is_full_and_success_waits_for_the_last_commit() {
    let sandbox = Sandbox::on(Backend::S3, "queue");
    let relay = Relay::start();
    relay.only_spoil(&["PUT ", "/queue-0/checkpoints/"], Action::Hold);
    let mut manifest = sandbox.manifest(
        "queue",
        "
        search: {samples: 2}
        checkpoints: {maxPending: 2, keepLatest: 5, stagingVolume: fast}
        ",
        r#"
        [ "$index" = 0 ] || gate neighbour
        mkdir "$state/model"
        while [ "$i" -lt 5 ]; do
          next
          echo "$i" >"$state/model/weights"
          report --checkpoint "$state" step="$i"
          note "passed-$index" "$i"
        done
        "#,
    );
    add_volume(&mut manifest, yaml("{name: fast, emptyDir: {}}"));
    let experiment = relay.submit(&sandbox, manifest);

    experiment.wait_for_gate("neighbour");
    experiment.wait_for("the third report", || experiment.trial(0)["status"]["iteration"] == 3);
    sandbox.gates.open("neighbour");
    experiment.wait_for("the other trial to succeed, and its pod to go", || {
        experiment.trial(1)["status"]["phase"] == "Succeeded" && experiment.pods().len() == 1
    });
    assert_eq!(sandbox.gates.notes("passed-0"), ["1", "2"]);
    let staged = sandbox.exec(&first_pod(&experiment), "find /cultivar/staging -type f | xargs cat | sort");
    assert_eq!(staged, "1\n2\n");
    assert!(experiment.trial(0)["status"]["checkpoint"].is_null());

    relay.only_spoil(&["PUT ", "-000005/manifest.json"], Action::Hold);
    wait_for_commit(&experiment, 0, 4);
    experiment.wait_for("the program to end", || sandbox.gates.notes("passed-0").len() == 5);
    experiment.wait_for("every file but the last manifest", || experiment.saved_iterations(0) == [1, 2, 3, 4, 0]);
    assert_eq!(experiment.trial(0)["status"]["phase"], "Running");

    relay.forward_all();
    experiment.succeeds();
    let weights = |folder: &str| sandbox.store.read(&format!("{folder}/rank_0/model/weights"));
    let stored: Vec<_> = experiment.checkpoints(0).iter().map(|checkpoint| weights(&checkpoint.folder)).collect();
    assert_eq!(stored.concat(), "1\n2\n3\n4\n5\n");
    assert_eq!(experiment.saved_iterations(0), [1, 2, 3, 4, 5]);
}

#[test]
fn without_storage_no_checkpoint_is_wanted_and_status_says_what_that_costs() {
    let sandbox = Sandbox::new("storeless");
    let experiment = sandbox.start(
        "storeless",
        "{storage: null, stop: {iterations: 3}}",
        r#"
        while next; do
          if cultivar-agent wants-checkpoint; then note seen "$i wanted"; else note seen "$i"; fi
          report --checkpoint "$state" step="$i"
          [ "$i" != 2 ] || [ -f /tmp/crashed ] || { touch /tmp/crashed; exit 1; }
        done
        "#,
    );

    let status = experiment.succeeds();
    assert!(status["message"].text().contains("there is no storage"), "{status}");
    assert_eq!(sandbox.gates.notes("seen"), ["1", "2", "1", "2", "3"]);
    let lost = experiment.wait_for_trial_event(0, "ProgressLost").remove(0);
    assert!(lost.contains("no storage") && lost.contains("2 iterations"), "{lost}");
    assert!(experiment.trial(0)["status"]["checkpoint"].is_null());
}

//! The cluster, or a person, takes pods away.

use cultivar_e2e::{Backend, Experiment, Json, Sandbox, Undo, merge, yaml};
use serde_json::{Value, json};

use super::{assert_nothing_lost, assert_says, assert_whole_history, name, noted, stepper, uids, wait_for_hold};

fn evict(sandbox: &Sandbox, pod: &Value) {
    let path = format!("/api/v1/namespaces/{}/pods/{}/eviction", sandbox.namespace, name(pod));
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name(pod)}});
    sandbox.try_kubectl(&["create", "--raw", &path, "--filename=-"], &eviction.to_string()).unwrap();
}

/// The urgent pod won't share its node with the victim. Unlike a large request, that preempts no other test's pods.
fn preempt(sandbox: &Sandbox, victim: &Value) -> Undo {
    let (class, node) = (&sandbox.namespace, victim["spec"]["nodeName"].text());
    let undo = Undo::with("kubectl", &["delete", "priorityclass", class]);
    sandbox.kubectl(&["create", "priorityclass", class, "--value=1000"]);
    sandbox.kubectl(&["label", "pod", name(victim), "unwelcome=true"]);
    sandbox.apply(&format!(
        "
        apiVersion: v1
        kind: Pod
        metadata: {{name: urgent}}
        spec:
          priorityClassName: {class}
          nodeSelector: {{kubernetes.io/hostname: {node}}}
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
              - {{topologyKey: kubernetes.io/hostname, labelSelector: {{matchLabels: {{unwelcome: 'true'}}}}}}
          containers: [{{name: urgent, image: 'localhost/busybox:dev', command: ['true']}}]
          restartPolicy: Never
        "
    ));
    undo
}

#[track_caller]
fn suspend(experiment: &Experiment) {
    experiment.patch("suspend: true");
    experiment.wait_for_phase("Suspended");
    assert_eq!(uids(&experiment.pods()), [""; 0]);
}

fn every_interrupt_saves_all_ranks_at_one_step_and_spends_no_retry(backend: Backend) {
    let sandbox = Sandbox::on(backend, "interrupts");
    let spec = "{stop: {iterations: 12}, checkpoints: {every: 100}, failures: {retries: 0}, workers: {replicas: 2}}";
    let manifest = sandbox.manifest("run", spec, &stepper("hold 2 4 6 8 10"));
    let experiment = sandbox.submit(&manifest);

    wait_for_hold(&experiment, 0, 2, 2);
    evict(&sandbox, &experiment.pod(1));

    wait_for_hold(&experiment, 0, 2, 4);
    let _class = preempt(&sandbox, &experiment.pod(0));

    wait_for_hold(&experiment, 0, 2, 6);
    sandbox.kubectl(&["delete", "pod", name(&experiment.pod(1)), "--wait=false"]);

    wait_for_hold(&experiment, 0, 2, 8);
    suspend(&experiment);
    let status = &experiment.trial(0)["status"];
    assert_eq!((&status["phase"], &status["iteration"]), (&json!("Paused"), &json!(8)), "{status}");
    assert_eq!((&status["attempts"], &status["failures"]), (&json!(4), &json!(0)), "{status}");
    let saved = sandbox.store.json(&format!("{}/manifest.json", status["checkpoint"].text()));
    assert_eq!((&saved["iteration"], &saved["worldSize"]), (&json!(8), &json!(2)));
    experiment.patch("suspend: false");

    // The successor comes at once, so it must wait for the old pods' save.
    wait_for_hold(&experiment, 0, 2, 10);
    experiment.delete();
    sandbox.submit(&manifest).succeeds();

    assert_nothing_lost(&sandbox, &experiment, 0, 2, 12);
    for rank in 0..2 {
        assert_eq!(noted(&sandbox, "started", "run-0", rank), [0, 2, 4, 6, 8, 10]);
    }
    assert_eq!(experiment.saved_iterations(0), [12]);
    let causes = ["EvictionByEvictionAPI", "PreemptionByScheduler", "was deleted", "no retry is spent"];
    assert_says(&experiment.events("Disrupted").join("\n"), &causes);
}

#[test]
fn every_interrupt_saves_to_a_claim_and_spends_no_retry() {
    every_interrupt_saves_all_ranks_at_one_step_and_spends_no_retry(Backend::Pvc);
}

#[test]
fn every_interrupt_saves_to_a_bucket_and_spends_no_retry() {
    every_interrupt_saves_all_ranks_at_one_step_and_spends_no_retry(Backend::S3);
}

#[test]
fn a_pod_that_vanishes_or_never_finishes_terminating_restarts_the_whole_group_and_spends_no_retry() {
    let sandbox = Sandbox::new("vanish");
    let spec = "
        stop: {iterations: 9}
        checkpoints: {every: 2}
        failures: {retries: 0}
        workers: {replicas: 3, template: {spec: {terminationGracePeriodSeconds: 20}}}
    ";
    let script = "if first_time_at 4 || first_time_at 6; then block; fi; hold 7; [ $i != 9 ] || exit 1";
    let experiment = sandbox.start("run", spec, &stepper(script));

    // With no time to save, and two ranks that are left alive and would wait for ever.
    for (rank, iteration) in [(1, 4), (0, 6)] {
        wait_for_hold(&experiment, 0, 3, iteration);
        experiment.wait_for("a checkpoint behind the trial's progress", || {
            experiment.saved_iterations(0) == [iteration - 2]
                && experiment.trial(0)["status"]["iteration"] == iteration - 1
        });
        sandbox.kubectl(&["delete", "pod", name(&experiment.pod(rank)), "--force", "--grace-period=0"]);
    }

    wait_for_hold(&experiment, 0, 3, 7);
    let lingering = format!("pod/{}", name(&experiment.pod(2)));
    let release = ["patch", &lingering, "--namespace", &sandbox.namespace, "--patch=metadata: {finalizers: null}"];
    let _finalizer = Undo::with("kubectl", &release);
    sandbox.kubectl(&["patch", &lingering, "--patch=metadata: {finalizers: [example.com/linger]}"]);
    sandbox.kubectl(&["delete", &lingering, "--wait=false"]);

    // Only the program's own exit counts.
    assert_eq!(experiment.ends()["phase"], "Failed");
    let status = &experiment.trial(0)["status"];
    assert_eq!((&status["attempts"], &status["failures"]), (&json!(4), &json!(1)), "{status}");
    assert_says(status["message"].text(), &["exited with code 1"]);
    for rank in 0..3 {
        assert_eq!(noted(&sandbox, "started", "run-0", rank), [0, 2, 4, 7]);
    }
    assert_whole_history(&sandbox, &experiment, 0, 8);
    let setbacks = experiment.events("ProgressLost");
    assert_eq!(setbacks.len(), 2, "{setbacks:?}");
    assert_says(&setbacks.join("\n"), &["iteration 2, losing 1 iteration (", "iteration 4, losing 1 iteration ("]);
}

#[test]
fn the_real_trainer_evicted_and_suspended_in_mid_epoch_ends_bit_identical_to_an_undisturbed_run() {
    let sandbox = Sandbox::new("mid-epoch");
    let mut manifest = sandbox.example("fashion-convnet");
    // With no limit, the run can't end before it has been interrupted.
    merge(&mut manifest["spec"], yaml("{search: {samples: 1}, stop: null, failures: {retries: 0}}"));
    let parameters = manifest["spec"]["parameters"].as_array_mut().unwrap();
    for (name, value) in [("train_examples", json!(4096)), ("eval_examples", json!(64)), ("dropout", json!(0.1))] {
        parameters.push(json!({"name": name, "value": value}));
    }
    let disturbed = sandbox.submit(&manifest);
    let status = || disturbed.trials().first().map(|trial| trial["status"].clone()).unwrap_or_default();
    let latest = |experiment: &Experiment, file: &str| {
        let folder = experiment.trial(0)["status"]["checkpoint"].take();
        sandbox.store.try_read(&format!("{}/rank_0/{file}", folder.text())).unwrap()
    };
    let trains_on = || {
        let reached = status()["iteration"].as_u64().unwrap_or(0);
        disturbed.wait_for("another epoch", || status()["iteration"].as_u64() > Some(reached));
    };

    trains_on();
    evict(&sandbox, &disturbed.pod(1));
    disturbed.wait_for("a second attempt", || status()["attempts"] == 2);
    // Now and then an interrupt falls between two epochs.
    loop {
        trains_on();
        suspend(&disturbed);
        if serde_json::from_slice::<Value>(&latest(&disturbed, "progress.json")).unwrap()["position"] != 0 {
            break;
        }
        disturbed.patch("suspend: false");
    }
    let epochs = status()["iteration"].count() + 1;
    disturbed.patch(&format!("{{suspend: false, stop: {{iterations: {epochs}}}}}"));
    merge(&mut manifest, json!({"metadata": {"name": "undisturbed"}, "spec": {"stop": {"iterations": epochs}}}));
    let undisturbed = sandbox.submit(&manifest);
    disturbed.succeeds();
    undisturbed.succeeds();

    for file in ["model.safetensors", "optimizer.safetensors", "progress.json"] {
        assert!(latest(&disturbed, file) == latest(&undisturbed, file), "{file} differs after {epochs} epochs");
    }
    let curve = |experiment: &Experiment| -> Vec<_> {
        experiment
            .results(0)
            .iter()
            .map(|row| (row["training_iteration"].count(), row["train_loss"].number()))
            .collect()
    };
    assert_eq!(curve(&disturbed), curve(&undisturbed));
    assert_eq!(disturbed.events("ProgressLost"), [""; 0]);
    assert!(disturbed.checkpoints(0).len() <= 4, "the best three and the latest");
}

//! An Experiment that can't move says why, and moves once that is put right.

use cultivar_e2e::{Backend, Experiment, Json, Sandbox, merge, wait_for, yaml};
use serde_json::{Value, json};

use super::{assert_says, pod_spec};

const ONE_REPORT: &str = r#"report --checkpoint "$state" "${METRIC:-score}=1""#;

/// Waits for a condition of this type and reason that has all the words, as `status.message` must too.
#[track_caller]
fn wait_for_explanation(experiment: &Experiment, kind: &str, reason: &str, words: &[&str]) {
    wait_for(&format!("{} to be {kind} for {reason}, saying {words:?}", experiment.name), || {
        let status = experiment.status();
        let has_words = |text: &Value| words.iter().all(|word| text.as_str().is_some_and(|text| text.contains(word)));
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        has_words(&status["message"])
            && conditions.any(|it| it["type"] == kind && it["reason"] == reason && has_words(&it["message"]))
    });
}

#[track_caller]
fn assert_recovers(experiment: &Experiment) {
    let status = experiment.succeeds();
    assert_eq!(status["trials"]["succeeded"], status["trials"]["total"]);
    assert!(status["conditions"].items().iter().all(|condition| condition["type"] == "Complete"), "{status}");
}

#[test]
fn a_template_that_cannot_start_is_explained_and_correcting_it_recovers() {
    let sandbox = Sandbox::new("templates");
    let no_such_key = "env: [{name: TOKEN, valueFrom: {secretKeyRef: {name: tokens, key: hub}}}]";
    // The name, the mistakes in the pod and in its container, and what status must say.
    let cases: [(&str, &str, &str, &str, &[&str]); 6] = [
        ("image", "{}", "image: localhost/misspelt:dev", "ImagePull", &["localhost/misspelt:dev"]),
        ("large", "{}", "resources: {requests: {cpu: 4000}}", "Unschedulable", &["Insufficient cpu"]),
        ("secret", "{}", no_such_key, "CreateContainerConfigError", &[r#"secret "tokens" not found"#]),
        ("rejected", "{nodeName: node1, nodeSelector: {disk: tape}}", "{}", "PodFailed", &["NodeAffinity"]),
        ("invalid", "hostname: Not_A_Name", "{}", "WriteRefused", &["spec.hostname", "Not_A_Name"]),
        ("command", "{}", "command: [trian]", "AllTrialsFailed", &["command not found: trian"]),
    ];
    let good = |name| sandbox.manifest(name, "failures: {retries: 0}", ONE_REPORT);
    let experiments = cases.map(|(name, pod, container, ..)| {
        let mut manifest = good(name);
        merge(pod_spec(&mut manifest), yaml(pod));
        merge(&mut pod_spec(&mut manifest)["containers"][0], yaml(container));
        sandbox.submit(&manifest)
    });

    for ((name, .., reason, words), experiment) in cases.iter().zip(&experiments) {
        let kind = if *reason == "AllTrialsFailed" { "Failed" } else { "Stuck" };
        wait_for_explanation(experiment, kind, reason, words);
        sandbox.submit(&good(name));
    }
    experiments.iter().for_each(assert_recovers);
}

#[test]
fn an_objective_that_is_never_reported_is_explained_and_correcting_the_template_recovers() {
    let sandbox = Sandbox::new("objective");
    let spec = "{objective: {metric: accuracy, mode: Maximize}, failures: {retries: 0}}";
    let mut manifest = sandbox.manifest("run", spec, ONE_REPORT);
    let experiment = sandbox.submit(&manifest);

    wait_for_explanation(&experiment, "Failed", "AllTrialsFailed", &[r#""accuracy" was never reported"#, r#""score""#]);
    pod_spec(&mut manifest)["containers"][0]["env"] = json!([{"name": "METRIC", "value": "accuracy"}]);
    assert_recovers(&sandbox.submit(&manifest));
    assert_eq!(experiment.status()["best"]["value"], 1);
}

#[test]
fn a_quota_and_a_missing_store_secret_are_explained_and_correcting_the_spec_recovers() {
    let sandbox = Sandbox::on(Backend::S3, "quota");
    sandbox.kubectl(&["create", "quota", "small", "--hard=requests.memory=64Mi"]);
    sandbox.kubectl(&["wait", "quota/small", "--for=jsonpath={.status.used}", "--timeout=5m"]);
    let mut manifest = sandbox.manifest("run", "storage: {s3: {secretName: mino}}", ONE_REPORT);
    let mut request = |memory: &str| {
        pod_spec(&mut manifest)["containers"][0]["resources"] = json!({"requests": {"memory": memory}});
        sandbox.submit(&manifest)
    };

    wait_for_explanation(&request("1Gi"), "Stuck", "QuotaExceeded", &["small", "requests.memory"]);
    let experiment = request("32Mi");
    wait_for_explanation(&experiment, "Stuck", "FailedMount", &[r#"secret "mino" not found"#]);
    assert_says(&experiment.wait_for_event("FailedMount")[0], &["mino"]);
    experiment.patch("storage: {s3: {secretName: minio}}");
    assert_recovers(&experiment);
}

#[test]
fn a_claim_that_is_missing_unbound_or_not_for_sharing_is_explained_and_correcting_the_spec_recovers() {
    let sandbox = Sandbox::new("claims");
    sandbox.apply(
        "
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata: {name: unbound}
        spec: {accessModes: [ReadWriteMany], storageClassName: absent, resources: {requests: {storage: 1Gi}}}
        ",
    );
    let on_node1 = "{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node1]}]}";
    sandbox.add_claim("one-pod", "accessModes: [ReadWriteOncePod]");
    sandbox.add_claim(
        "one-node",
        &format!("{{accessModes: [ReadWriteOnce], nodeAffinity: {{required: {{nodeSelectorTerms: [{on_node1}]}}}}}}"),
    );
    let spread = "
        replicas: 2
        template:
          metadata: {labels: {spread: 'true'}}
          spec:
            affinity:
              podAntiAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {spread: 'true'}}}
    ";
    let shared_claim = "storage: {pvc: {claimName: checkpoints}}";
    // The claim, the workers, what status must say, and the correction.
    let cases = [
        ("missing", "{}", r#"persistentvolumeclaim "missing" not found"#, shared_claim),
        ("unbound", "{}", "unbound immediate PersistentVolumeClaims", shared_claim),
        ("one-pod", "replicas: 2", "ReadWriteOncePod", "workers: {replicas: 1}"),
        ("one-node", spread, "PersistentVolume's node affinity", "workers: {template: {spec: {affinity: null}}}"),
    ];
    let experiments = cases.map(|(claim, workers, ..)| {
        let spec = json!({"storage": {"pvc": {"claimName": claim}}, "workers": yaml(workers)});
        sandbox.start(claim, &spec.to_string(), ONE_REPORT)
    });

    for ((.., words, correction), experiment) in cases.iter().zip(&experiments) {
        wait_for_explanation(experiment, "Stuck", "Unschedulable", &[words]);
        experiment.patch(correction);
    }
    experiments.iter().for_each(assert_recovers);
}

/// As when a claim is applied beside its Experiment, and a provisioner takes its time.
#[test]
fn a_claim_that_is_made_and_bound_late_is_waited_for_with_no_change_to_the_spec() {
    let sandbox = Sandbox::new("late-claim");
    let experiment = sandbox.start("run", "{storage: {pvc: {claimName: late}}, failures: {retries: 0}}", ONE_REPORT);
    wait_for_explanation(&experiment, "Stuck", "Unschedulable", &[r#"persistentvolumeclaim "late" not found"#]);

    let mut spec = yaml("{accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}");
    spec["volumeName"] = format!("{}-late", sandbox.namespace).into();
    let claim =
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "late"}, "spec": spec});
    sandbox.apply(&claim.to_string());
    wait_for_explanation(&experiment, "Stuck", "Unschedulable", &["unbound immediate PersistentVolumeClaims"]);

    sandbox.add_claim("late", "accessModes: [ReadWriteMany]");
    assert_recovers(&experiment);
    assert_eq!(experiment.trial(0)["status"]["attempts"].count(), 1);
}

/// A cloud disk has no node affinity, so the scheduler sees nothing wrong and only the attach controller objects.
#[test]
fn a_read_write_once_disk_that_two_nodes_want_is_explained_and_correcting_the_spec_recovers() {
    let sandbox = Sandbox::new("disk");
    let csi = json!({"driver": "absent.cultivar.dev", "volumeHandle": sandbox.namespace});
    sandbox.add_claim("disk", &json!({"accessModes": ["ReadWriteOnce"], "hostPath": null, "csi": csi}).to_string());
    let spec = "{storage: {pvc: {claimName: disk}}, workers: {replicas: 2, placement: Spread}}";
    let experiment = sandbox.start("run", spec, ONE_REPORT);

    // The test stands in for the disk's driver, and grants the first node's request.
    let volume = format!("{}-disk", sandbox.namespace);
    let query =
        format!(r#"--output=jsonpath={{.items[?(@.spec.source.persistentVolumeName=="{volume}")].metadata.name}}"#);
    let attachment = || sandbox.kubectl(&["get", "volumeattachments", &query]);
    wait_for("a node to ask for the disk", || !attachment().is_empty());
    let attached = r#"--patch={"status": {"attached": true}}"#;
    sandbox.kubectl(&["patch", "volumeattachment", &attachment(), "--subresource=status", "--type=merge", attached]);

    let words = ["the claim disk is ReadWriteOnce", "ReadWriteMany", "workers.placement: Pack", "Multi-Attach error"];
    wait_for_explanation(&experiment, "Stuck", "ReadWriteOnce", &words);
    experiment.patch("storage: {pvc: {claimName: checkpoints}}");
    assert_recovers(&experiment);
}

#[test]
fn a_trial_that_cannot_be_created_is_explained_and_holds_up_none_that_is_running() {
    let sandbox = Sandbox::new("name-taken");
    let deep = (0..70).fold(json!(1), |inner, _| json!([inner]));
    for (name, labels, value, flaw) in [
        ("foreign", json!({}), json!(1), "is not this Experiment's"),
        ("deep", json!({"cultivar.dev/experiment": "deep"}), deep, "can't be read"),
    ] {
        let holder = format!("{name}-1");
        let (metadata, spec) = (json!({"name": holder, "labels": labels}), json!({"parameters": {"a": value}}));
        let trial = json!({"apiVersion": "cultivar.dev/v1alpha1", "kind": "Trial", "metadata": metadata, "spec": spec});
        sandbox.apply(&trial.to_string());
        let experiment = sandbox.start(name, "{search: {samples: 3}, parallelism: 2}", "report score=1");

        experiment.wait_for("the other trials", || experiment.status()["trials"]["succeeded"] == 2);
        assert_eq!(experiment.condition("Stuck")["reason"], "NameTaken");
        assert_says(experiment.status()["message"].text(), &[&holder, flaw, "delete it"]);

        sandbox.kubectl(&["delete", "ctrial", &holder]);
        assert_eq!(experiment.succeeds()["trials"]["succeeded"], 3);
    }
}

//! The Helm chart.

use std::fs;

use cultivar_e2e::{Backend, Sandbox, operator, run, try_run, wait_for, yaml};
use serde_json::{Value, json};

const TRIAL_SPEC: &str = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties";
const OPERATOR: &str = "system:serviceaccount:cultivar-system:cultivar-operator";

/// `request` is words for `kubectl auth can-i`.
fn can(user: &str, namespace: &str, request: &str) -> bool {
    let who = ["auth", "can-i", "--as", user, "--namespace", namespace];
    try_run("kubectl", &who.into_iter().chain(request.split(' ')).collect::<Vec<_>>(), b"").is_ok()
}

/// Unpacks into `folder` a later release of the chart, whose Trial has one more field.
fn package_newer_chart(folder: &str) -> String {
    run("helm", &["package", "charts/cultivar", "--version=99.0.0", "--destination", folder]);
    run("tar", &["--extract", "--file", &format!("{folder}/cultivar-99.0.0.tgz"), "--directory", folder]);
    let file = format!("{folder}/cultivar/definitions/trials.yaml");
    let mut newer = yaml(&fs::read_to_string(&file).unwrap());
    newer.pointer_mut(TRIAL_SPEC).unwrap()["fieldOfTomorrow"] = json!({"type": "string"});
    fs::write(file, newer.to_string()).unwrap();
    format!("{folder}/cultivar")
}

#[test]
fn an_upgrade_to_new_crds_two_replicas_and_one_namespace_restarts_no_worker_and_loses_nothing() {
    let sandbox = Sandbox::alone(Backend::Pvc, "upgrade");
    let script = r#"
        note started "$RANK"
        while next; do
          [ "$i" != 3 ] || gate third
          [ "$i" != 6 ] || gate last
          report --checkpoint "$state" step="$i"
        done
    "#;
    let experiment = sandbox.start("across", "{stop: {iterations: 6}, workers: {replicas: 2}}", script);
    experiment.wait_for_gate("third");
    let uids = || experiment.pods().iter().map(|pod| pod["metadata"]["uid"].clone()).collect::<Vec<_>>();
    let (pods, folder) = (uids(), tempfile::tempdir().unwrap());
    let chart = package_newer_chart(folder.path().to_str().unwrap());
    let values = format!(
        "--set=watchNamespace={},operator.podSecurityContext.runAsUser=1000650000,image.pullSecrets={{unused}}",
        sandbox.namespace
    );

    let reinstall = operator::reinstall_later();
    run("helm", &["upgrade", operator::NAMESPACE, "cultivar", &chart, &values, "--force-conflicts", "--wait"]);
    wait_for("only the two new replicas to be left", || operator::pods().len() == 2 && operator::ready().len() == 2);
    sandbox.gates.open("third");
    experiment.wait_for("reports to reach the new leader", || experiment.trial(0)["status"]["iteration"] == 5);

    assert_eq!(uids(), pods);
    let new_field = || sandbox.get("crd/trials.cultivar.dev").pointer(TRIAL_SPEC).unwrap()["fieldOfTomorrow"].clone();
    assert_eq!(new_field(), json!({"type": "string"}));
    assert!(can(OPERATOR, &sandbox.namespace, "create pods"));
    assert!(!can(OPERATOR, "default", "create pods") && !can(OPERATOR, "default", "list experiments.cultivar.dev"));
    let leader = operator::leader();
    wait_for("both agents", || operator::metrics(&leader)["cultivar_agents"] == "2");
    let metrics = operator::metrics(&leader);
    for (series, value) in [
        ("cultivar_leader", "1"),
        ("cultivar_pods", "2"),
        (r#"cultivar_experiments{phase="Running"}"#, "1"),
        (r#"cultivar_trials{phase="Running"}"#, "1"),
        (r#"cultivar_trials{phase="Failed"}"#, "0"),
    ] {
        assert_eq!(metrics[series], value, "{series}");
    }
    assert!(metrics.contains_key(r#"cultivar_passes_total{outcome="done"}"#), "{metrics:?}");
    let spare = "--for=jsonpath={.status.disruptionsAllowed}=1";
    run("kubectl", &["wait", operator::NAMESPACE, "pdb/cultivar-operator", spare, "--timeout=5m"]);

    sandbox.gates.open("last");
    experiment.succeeds();
    assert_eq!(experiment.column(0, "step"), [1, 2, 3, 4, 5, 6]);
    assert_eq!(sandbox.gates.notes("started").len(), 2);
    drop(reinstall);
    assert_eq!(new_field(), Value::Null);
}

#[test]
fn the_installed_crds_are_the_generated_ones_and_outlive_the_release() {
    // The upgrade test changes them for a moment.
    let sandbox = Sandbox::new("crds");
    for kind in ["experiments", "trials"] {
        let file = format!("--filename=deploy/crds/{kind}.yaml");
        let generated = yaml(&sandbox.kubectl(&["create", "--dry-run=client", "--output=json", &file]));
        let installed = sandbox.get(&format!("crd/{kind}.cultivar.dev"));
        let schema = "/spec/versions/0/schema";
        assert!(installed.pointer(schema) == generated.pointer(schema), "the chart changes the schema of {kind}");
        assert_eq!(installed["metadata"]["annotations"]["helm.sh/resource-policy"], "keep");
    }
}

#[test]
fn the_operator_meets_the_restricted_pod_security_standard() {
    // With no pod to look at, as during an uninstall, the check would pass.
    let _release_stays = Sandbox::new("standard");
    let label = "pod-security.kubernetes.io/enforce=restricted";
    run("kubectl", &["label", "namespace/cultivar-system", label, "--dry-run=server", "--warnings-as-errors"]);
}

#[test]
fn the_operator_reads_no_secret_but_its_own_and_enters_no_pod() {
    let _release_stays = Sandbox::new("rights");
    assert!(
        can(OPERATOR, "default", "create pods") && can(OPERATOR, "cultivar-system", "get secret/cultivar-operator")
    );
    for request in ["get secrets", "create pods --subresource=exec", "create leases"] {
        assert!(!can(OPERATOR, "default", request), "{request}");
    }
    for request in ["get secrets", "list secrets", "create secrets"] {
        assert!(!can(OPERATOR, "cultivar-system", request), "{request}");
    }
}

#[test]
fn viewers_only_look_and_editors_steer_but_write_no_status() {
    let sandbox = Sandbox::new("roles");
    for role in ["cultivar-view", "view", "cultivar-edit", "edit"] {
        sandbox.kubectl(&["create", "rolebinding", role, "--clusterrole", role, "--user", role]);
        let (can, edits) = (|request| can(role, &sandbox.namespace, request), role.ends_with("edit"));
        wait_for(&format!("{role} to see Trials"), || can("watch trials.cultivar.dev"));
        for request in ["create experiments.cultivar.dev", "patch trials.cultivar.dev", "get pods --subresource=exec"] {
            assert_eq!(can(request), edits, "{role}: {request}");
        }
        assert!(!can("patch trials.cultivar.dev --subresource=status"), "{role}");
    }
}

#[test]
fn a_misspelt_or_impossible_value_is_refused_by_name() {
    for (value, name) in [("operator.replica=2", "replica"), ("watchNamespace=Team_A", "watchNamespace")] {
        let refusal = try_run("helm", &["template", "charts/cultivar", "--set", value], b"").unwrap_err();
        assert!(refusal.contains(name), "{refusal}");
    }
}

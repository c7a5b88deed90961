//! The Helm chart.

use std::fs;

use cultivar_e2e::{Backend, Sandbox, run, try_run, yaml};
use serde_json::{Value, json};

const TRIAL_SPEC: &str = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties";

fn upgrade(chart: &str) {
    run("helm", &["upgrade", "cultivar", chart, "--namespace=cultivar-system", "--reuse-values"]);
}

#[test]
fn upgrading_to_a_packaged_chart_upgrades_the_crds() {
    let sandbox = Sandbox::alone(Backend::Pvc, "upgrade");
    let temporary = tempfile::tempdir().unwrap();
    let folder = temporary.path().to_str().unwrap();
    run("helm", &["package", "charts/cultivar", "--version=99.0.0", "--destination", folder]);
    run("tar", &["--extract", "--file", &format!("{folder}/cultivar-99.0.0.tgz"), "--directory", folder]);
    let file = format!("{folder}/cultivar/definitions/trials.yaml");
    let mut newer = yaml(&fs::read_to_string(&file).unwrap());
    newer.pointer_mut(TRIAL_SPEC).unwrap()["fieldOfTomorrow"] = json!({"type": "string"});
    fs::write(file, newer.to_string()).unwrap();
    let installed = || sandbox.get("crd/trials.cultivar.dev");
    let new_field = |crd: &Value| crd.pointer(TRIAL_SPEC).unwrap()["fieldOfTomorrow"].clone();

    upgrade(&format!("{folder}/cultivar"));
    let upgraded = installed();
    upgrade("charts/cultivar");

    assert_eq!(new_field(&upgraded), json!({"type": "string"}));
    assert_eq!(new_field(&installed()), Value::Null);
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
    let label = "pod-security.kubernetes.io/enforce=restricted";
    run("kubectl", &["label", "namespace/cultivar-system", label, "--dry-run=server", "--warnings-as-errors"]);
}

#[test]
fn the_operator_can_neither_read_secrets_nor_enter_pods() {
    let can = |request: &[&str]| {
        let user = "--as=system:serviceaccount:cultivar-system:cultivar-operator";
        try_run("kubectl", &[&["auth", "can-i", user, "--namespace=default"], request].concat(), b"").is_ok()
    };
    assert!(can(&["create", "pods"]));
    assert!(!can(&["get", "secrets"]));
    assert!(!can(&["create", "pods", "--subresource=exec"]));
    assert!(!can(&["create", "leases"]));
}

//! Fewer GPUs than are asked for.

use cultivar_e2e::{Experiment, Json, Sandbox, Undo, run};
use serde_json::json;

use super::Gpus;
use crate::resilience::pod_spec;

const TRAIN: &str = r#"while next; do echo "$i" >"$state/step"; report --checkpoint "$state" score="$index"; done"#;

fn label(node: &str, key: &str) -> Undo {
    run("kubectl", &["label", "node", node, &format!("{key}=true")]);
    Undo::with("kubectl", &["label", "node", node, &format!("{key}-")])
}

fn holds_a_gpu(experiment: &Experiment) -> bool {
    experiment.pods().iter().any(|pod| pod["spec"]["nodeName"].is_string())
}

#[test]
fn two_experiments_that_each_get_half_of_a_group_both_finish() {
    let sandbox = Sandbox::new("halves");
    let gpus = Gpus::advertise(&sandbox, [1, 1]);
    let key = |name: &str| format!("{}.example.com/{name}", sandbox.namespace);
    // At first each may use one node alone, so each takes that node's GPU and waits for the other's.
    let [(elder, _first), (younger, _second)] = [("elder", "node1"), ("younger", "node2")].map(|(name, node)| {
        let undo = label(node, &key(name));
        let mut manifest = sandbox.manifest(name, "{stop: {iterations: 1}, workers: {replicas: 2}}", TRAIN);
        gpus.request(&mut manifest, 1);
        pod_spec(&mut manifest)["nodeSelector"] = json!({key(name): "true"});
        let experiment = sandbox.submit(&manifest);
        experiment.wait_for("a GPU", || holds_a_gpu(&experiment));
        (experiment, undo)
    });

    // The message is written after the pods are deleted, and lasts only until the next try.
    younger.wait_for("the younger group to give way, and to say so", || {
        let says = |message: &str| message.contains("can't be scheduled") && message.contains("given back");
        younger.pods().is_empty() && says(younger.status()["message"].text())
    });
    let _everywhere = [label("node2", &key("elder")), label("node1", &key("younger"))];

    for experiment in [elder, younger] {
        experiment.succeeds();
        assert_eq!(experiment.trial(0)["status"]["attempts"], 1);
    }
}

#[test]
fn a_population_takes_turns_on_the_one_group_that_fits() {
    let sandbox = Sandbox::new("short");
    let gpus = Gpus::advertise(&sandbox, [2, 1]);
    let spec = "
        objective: {metric: score, mode: Maximize}
        search: {samples: 3}
        scheduler: {pbt: {}}
        stop: {iterations: 3}
        workers: {replicas: 2}
    ";
    let mut manifest = sandbox.manifest("short", spec, TRAIN);
    gpus.request(&mut manifest, 1);
    let experiment = sandbox.submit(&manifest);

    assert_eq!(experiment.succeeds()["trials"]["succeeded"], 3);
    for index in 0..3 {
        assert_eq!(experiment.column(index, "training_iteration"), [1, 2, 3]);
    }
    assert_eq!(experiment.trial(0)["status"]["clones"], 2);
    assert_eq!(experiment.events("ProgressLost"), [""; 0]);
}

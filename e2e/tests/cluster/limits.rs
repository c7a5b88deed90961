//! Experiments at the limits run, and those past them fail clearly while the others carry on.

use cultivar_e2e::{Json, Sandbox};
use serde_json::{Value, json};

const STATUS_LIMIT: usize = 64 << 10;

fn numbers(count: u32) -> Value {
    (0..count).collect()
}

/// Specs that the API server takes, each with a part of the operator's refusal.
fn excesses() -> Vec<(Value, &'static str)> {
    let double = |i| json!({"name": format!("p{}", i + 1), "expression": format!("p{i} + p{i}")});
    let doubling: Value = [json!({"name": "p0", "value": "a"})].into_iter().chain((0..100).map(double)).collect();
    let nested = "xs.all(a, xs.all(b, a + b >= 0))";
    let list = |item| format!("[{}]", [item; 120].join(","));
    let cube = format!("size({}.map(a, {}).map(b, {})) > 0", list("1"), list("a"), list("b"));
    let grids = ["a", "b", "c"].map(|name| json!({"name": name, "grid": numbers(101)}));
    vec![
        (json!({"parameters": doubling}), "bytes of JSON, and the limit is 8192"),
        (
            json!({"parameters": [{"name": "xs", "value": numbers(1000)}, {"name": "b", "value": 1, "when": nested}]}),
            "spec.parameters[b]: can bring the conditions and expressions to",
        ),
        (json!({"stop": {"when": [cube]}}), "spec.stop.when[0]: the expression could take"),
        (json!({"parameters": grids}), "is more than 1000000 trials"),
        (json!({"search": {"samples": 99}, "parallelism": 99, "workers": {"replicas": 4096}}), "405504 pods at once"),
    ]
}

#[test]
fn any_name_runs_and_the_largest_spec_stays_small_while_excessive_ones_are_refused() {
    let sandbox = Sandbox::new("limits");
    let start = |name: &str, spec: &Value, script| {
        let mut manifest = sandbox.manifest(&name[..name.len().min(20)], &spec.to_string(), script);
        manifest["metadata"]["name"] = name.into();
        sandbox.submit(&manifest)
    };

    // 128 parameters in all but a few of the 8 KiB, kept in a PB2 trail and in clones, beside large reports.
    let parameter = |i| json!({"name": format!("{i:x>35}"), "float": {"min": 1e-9, "max": 1e-8}});
    let largest = json!({
        "objective": {"metric": "score", "mode": "Maximize"}, "parameters": (0..128).map(parameter).collect::<Value>(),
        "search": {"samples": 2}, "scheduler": {"pb2": {}}, "stop": {"iterations": 5}, "workers": {"trialsPerGroup": 2},
    });
    let report_much = r#"
        long=$(printf '%0240d' 0 | tr 0 x)
        gate refusals
        while next; do
          echo "$i" >"$state/weights"
          report --checkpoint "$state" score=$((i + index)) $(seq 100 | sed "s/.*/$long&=$long/")
        done
    "#;
    let largest = start(&"x".repeat(253), &largest, report_much);
    let dotted = format!("0.{}", ["1e3"; 62].join("."));
    let others = [("7", 1), (dotted.as_str(), 2)].map(|(name, replicas)| {
        start(
            name,
            &json!({"workers": {"replicas": replicas}}),
            r#"echo 1 >"$state/a"; report --checkpoint "$state" a=1"#,
        )
    });
    largest.wait_for_gate("refusals");

    for (index, (spec, expected)) in excesses().into_iter().enumerate() {
        let excessive = start(&format!("excessive-{index}"), &spec, "true");
        let status = excessive.ends();
        assert!(status["message"].text().contains(expected), "{status}");
        assert_eq!(excessive.condition("Failed")["reason"], "InvalidSpec");
        assert_eq!((excessive.pods(), excessive.trials()), (vec![], vec![]));
    }

    sandbox.gates.open("refusals");
    let status = largest.succeeds();
    assert!(sandbox.store.try_read(&format!("{}/manifest.json", status["best"]["checkpoint"].text())).is_some());
    assert!(status.to_string().len() < STATUS_LIMIT);
    for experiment in others {
        assert_eq!(experiment.succeeds()["trials"]["succeeded"], 1);
    }
    let trials = sandbox.get("ctrial");
    assert!(trials["items"].items().iter().any(|trial| trial["status"]["clones"].count() > 0));
    for trial in trials["items"].items() {
        let size = trial["status"].to_string().len();
        assert!(size < STATUS_LIMIT && trial["status"]["checkpoint"].is_string(), "{size} bytes: {trial}");
    }
}

#[test]
fn the_largest_reports_of_a_packed_group_reach_the_operator_and_a_resume() {
    let sandbox = Sandbox::new("packed-reports");
    let spec = "
        objective: {metric: score, mode: Maximize}
        search: {samples: 64}
        parallelism: 64
        workers: {trialsPerGroup: 64}
    ";
    // 64 of them are more than the 16 MiB of a message. Each trial stays, so that one report lists them all.
    let script = r#"
        text=$(printf %04000d 0 | tr 0 x)
        report score="$index" $(for n in $(seq 70); do echo "m$n=$text"; done)
        until [ -e /gates/end.open ]; do sleep 2; done
    "#;
    let experiment = sandbox.start("run", spec, script);
    experiment.wait_for("every report", || {
        experiment.trials().iter().filter(|it| it["status"]["iteration"] == 1).count() == 64
    });
    sandbox.gates.open("end");
    experiment.succeeds();
    assert_eq!(experiment.results(0)[0]["m70"].text().len(), 4000);

    experiment.delete();
    experiment.wait_for_leftovers_to_go();
    let status = sandbox.start("run", spec, script).succeeds();
    assert_eq!([&status["incarnation"], &status["trials"]["succeeded"], &status["best"]["value"]], [2, 64, 63]);
}

#[test]
fn an_object_that_the_operator_cannot_read_gets_an_event() {
    let sandbox = Sandbox::new("unreadable");
    let spec = format!("parameters: [{{name: a, value: {}1{}}}]", "[".repeat(70), "]".repeat(70));
    let experiment = sandbox.start("run", &spec, "report score=1");
    let told = experiment.wait_for_event("Unreadable");
    assert!(told[0].ends_with("it is nested more than 64 deep"), "{told:?}");
}

//! `workers.reuse: Process`, with `reused.py`.

use cultivar_e2e::{Experiment, Json, Sandbox};
use serde_json::{Value, json};

use super::{index, notes, run_on_python};

fn start<'a>(sandbox: &'a Sandbox, name: &str, spec: &str) -> Experiment<'a> {
    let mut manifest = sandbox.manifest(name, spec, "");
    manifest["spec"]["objective"] = json!({"metric": "total", "mode": "Maximize"});
    manifest["spec"]["workers"]["reuse"] = "Process".into();
    run_on_python(sandbox, &mut manifest, &["python", "/tests/reused.py"]);
    sandbox.submit(&manifest)
}

fn process(call: &Value) -> (&str, u64) {
    (call["pod"].text(), call["pid"].count())
}

#[test]
fn trials_share_a_process_but_nothing_else_and_a_crash_fails_only_its_own() {
    let sandbox = Sandbox::new("reuse");
    let spec = "
        parameters:
        - {name: kind, grid: [extra, plain, crash, after, last]}
        - {name: rate, value: 1}
        - {name: extra, value: Köln, when: \"kind == 'extra'\"}
        parallelism: 1
        stop: {iterations: 2}
        failures: {retries: 0}
    ";
    let experiment = start(&sandbox, "reuse", spec);
    let status = experiment.ends();
    assert_eq!([&status["trials"]["succeeded"], &status["trials"]["failed"]], [4, 1], "{status}");

    let calls = notes(&sandbox, "calls");
    assert!(calls.iter().map(index).eq(0..5), "{calls:#?}");
    let processes: Vec<_> = calls.iter().map(process).collect();
    assert_eq!(processes, [[processes[0]; 3].as_slice(), &[processes[3]; 2]].concat());
    assert!(processes[0].0 == processes[3].0 && processes[0].1 != processes[3].1, "a new process in the same pod");
    assert_eq!(calls[0]["variables"], json!({"PARAM_kind": "extra", "PARAM_rate": "1", "PARAM_extra": "Köln"}));
    assert_eq!(calls[1]["variables"], json!({"PARAM_kind": "plain", "PARAM_rate": "1"}));

    for trial in [0, 1, 3, 4] {
        let read = |file| sandbox.store.read(&format!("{}/worker_0/{file}", experiment.folder(trial)));
        let name = format!("reuse-{trial}");
        let expected = [name.clone(), format!("left {name};"), format!("stderr of {name}\n")];
        assert_eq!(["name", "stdout.log", "stderr.log"].map(read), expected);
        assert_eq!(experiment.column(trial, "total"), [1, 2]);
    }
    let crashed = experiment.trial(2)["status"]["message"].take();
    assert!(crashed.text().contains("RuntimeError: diverged") && !crashed.text().contains("reuse-1"), "{crashed}");
}

#[test]
fn one_process_takes_every_turn_and_clone_of_a_population() {
    let sandbox = Sandbox::new("reuse-pbt");
    let spec = "
        parameters:
        - {name: kind, value: plain}
        - {name: rate, float: {min: 1, max: 1000}}
        search: {samples: 2, points: [{rate: 100}, {rate: 1}]}
        scheduler: {pbt: {interval: 1, resampleProbability: 0}}
        parallelism: 1
        stop: {iterations: 2}
    ";
    let experiment = start(&sandbox, "turns", spec);
    experiment.succeeds();

    let calls = notes(&sandbox, "calls");
    assert!(calls.iter().all(|call| process(call) == process(&calls[0])), "{calls:#?}");
    let clone = calls.iter().rfind(|call| index(call) == 1).unwrap();
    assert_eq!([&clone["iteration"], &clone["total"]], [1.0, 100.0]);
    assert!([80.0, 120.0].iter().any(|rate| (clone["params"]["rate"].number() - rate).abs() < 1e-9), "{clone}");
    for call in &calls {
        assert_eq!(call["variables"]["CULTIVAR_RESTORE_DIR"].is_string(), call["iteration"] == 1, "{call}");
    }
}

//! Scripts and templates that were written with no thought of Cultivar.

use cultivar_e2e::{Json, Sandbox, merge, yaml};
use serde_json::{Value, json};

fn container(manifest: &mut Value) -> &mut Value {
    &mut manifest["spec"]["workers"]["template"]["spec"]["containers"][0]
}

#[test]
fn a_script_that_prints_and_saves_gets_pbt() {
    let sandbox = Sandbox::new("files");
    // The model is the sum of the gains that it was trained with.
    let experiment = sandbox.start(
        "files",
        "
        objective: {metric: sum, mode: max}
        parameters: [{name: gain, int: {min: 1, max: 100}}]
        search: {samples: 2, points: [{gain: 1}, {gain: 50}]}
        scheduler: {pbt: {interval: 2, quantile: 0.5, resampleProbability: 0, factors: [2]}}
        stop: {iterations: 4}
        metrics: {stdout: {}, step: epoch}
        checkpoints: {files: [last.txt]}
        workers: {trialsPerGroup: 2}
        ",
        r#"
        epoch=0 sum=0
        [ ! -f last.txt ] || read -r epoch sum < last.txt
        while true; do
          sleep 3
          epoch=$((epoch + 1)) sum=$((sum + PARAM_gain))
          echo "epoch=$epoch sum=$sum"
          echo "$epoch $sum" > last.txt
        done
        "#,
    );
    let status = experiment.succeeds();

    assert_eq!([experiment.column(0, "sum"), experiment.column(1, "sum")], [[1, 2, 200, 300], [50, 100, 150, 200]]);
    let best = sandbox.store.read(&format!("{}/rank_0/last.txt", status["best"]["checkpoint"].text()));
    assert_eq!((best.as_str(), &status["warnings"]), ("4 300\n", &Value::Null));
}

#[test]
fn a_script_that_resumes_by_itself_keeps_its_best_score_through_an_eviction() {
    let sandbox = Sandbox::new("resumes");
    let experiment = sandbox.start(
        "resumes",
        "{objective: {metric: score, mode: Maximize}, metrics: {stdout: {}, step: epoch}}",
        r#"
        epoch=$(cat last 2>/dev/null || echo 0)
        while [ $epoch -lt 5 ]; do
          [ $epoch != 3 ] || gate evicted
          epoch=$((epoch + 1))
          echo $epoch > last
          echo "epoch=$epoch score=$((epoch == 2 ? 9 : 1))"
        done
        "#,
    );
    experiment.wait_for_gate("evicted");
    experiment.wait_for("three iterations", || experiment.trial(0)["status"]["iteration"] == 3);
    sandbox.kubectl(&["delete", "pod", experiment.pod(0)["metadata"]["name"].text()]);
    sandbox.gates.open("evicted");

    assert_eq!(experiment.succeeds()["best"]["value"].as_f64(), Some(9.0));
    assert_eq!((experiment.column(0, "epoch"), experiment.events("ProgressLost")), (vec![1, 2, 3, 4, 5], vec![]));
}

#[test]
fn a_trial_finds_nothing_of_the_last_in_its_working_directory_or_the_user_is_told() {
    let sandbox = Sandbox::new("leftovers");
    let run = |name, folder: &str| {
        let spec = "
            objective: {metric: score, mode: Maximize}
            parameters: [{name: k, grid: [3, 1]}]
            metrics: {stdout: {}}
            parallelism: 1
            workers: {template: {spec: {securityContext: {runAsUser: 0}}}}";
        let script =
            "mkdir -p out; w=$(cat out/last || echo 0); echo $((w + PARAM_k)) > out/last; echo score=$(cat out/last)";
        let mut manifest = sandbox.manifest(name, spec, script);
        container(&mut manifest)["workingDir"] = folder.into();
        sandbox.submit(&manifest).succeeds()
    };

    let own = run("own", "/app");
    assert_eq!((own["best"]["value"].as_f64(), &own["warnings"]), (Some(3.0), &Value::Null));
    let mounted = run("mounted", "/gates");
    assert!(
        mounted["message"].text().contains("; warning: mounted-1: rank 0: /gates/out is as mounted-0"),
        "{mounted}"
    );
    assert!(sandbox.gates.folder().join("out/last").exists());
}

#[test]
fn a_trial_that_resumes_from_the_last_ones_file_in_tmp_is_named() {
    let sandbox = Sandbox::new("strays");
    let spec = "
        objective: {metric: score, mode: Maximize}
        parameters: [{name: k, grid: [3, 1]}]
        metrics: {stdout: {}}
        parallelism: 1";
    let run = |name, script| sandbox.start(name, spec, script).succeeds()["warnings"].take();

    let warnings = run("resumes", "w=$(($(cat /tmp/last || echo 0) + PARAM_k)); echo $w > /tmp/last; echo score=$w");
    assert!(warnings[0]["message"].text().starts_with("resumes-1: rank 0: it has read /tmp/last,"), "{warnings}");
    let caches = "[ -f /tmp/data ] || echo 1 > /tmp/data; echo score=$(($(cat /tmp/data) + PARAM_k))";
    assert_eq!(run("caches", caches), Value::Null);
}

#[test]
fn arguments_arrive_as_kubernetes_users_expect_and_doubts_about_them_are_told() {
    let sandbox = Sandbox::new("arguments");
    let spec = "
        parameters:
        - {name: share, value: 1.0, type: Float}
        - {name: note, value: $(RANK)}
        - {name: momentum, value: 0.9, when: share < 1}
        search: {algorithm: random}";
    let mut manifest = sandbox.manifest("arguments", spec, r#"note seen "$* $RANK""#);
    let given = "
        args:
        - $(RUN)
        - $$(CULTIVAR_TRIAL)
        - --momentum
        - ${params.momentum}
        - ${params.share}
        - ${params.note}
        - ${trialParameters.share}
        env: [{name: RUN, value: run-$(CULTIVAR_TRIAL)}, {name: RANK, value: '-1'}]";
    merge(container(&mut manifest), yaml(given));
    let experiment = sandbox.submit(&manifest);
    let status = experiment.succeeds();

    let expected = "run-arguments-0 $(CULTIVAR_TRIAL) 1.0 $(RANK) ${trialParameters.share} -1";
    assert_eq!(sandbox.gates.notes("seen"), [expected]);
    let events = experiment.events("DoubtfulSpec");
    assert_eq!(json!(events), json!([status["warnings"][0]["message"]]));
    assert!(events[0].ends_with("write ${params.share}"), "{events:?}");
}

#[test]
fn a_deadline_stops_a_fit_that_has_printed_nothing() {
    let sandbox = Sandbox::new("deadline");
    let spec = "{objective: {metric: score, mode: Maximize}, metrics: {stdout: {}}, stop: {trialDeadline: 1s}}";
    let experiment = sandbox.start("deadline", spec, "gate never; echo score=1");
    experiment.succeeds();
    let status = &experiment.trial(0)["status"];
    assert_eq!(
        (status["phase"].text(), status["stopReason"].text()),
        ("Stopped", "it has run for its stop.trialDeadline of 1s")
    );
}

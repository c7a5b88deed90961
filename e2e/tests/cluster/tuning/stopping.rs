use cultivar_e2e::{Json, Sandbox};

#[test]
fn a_bad_expression_is_named_before_any_pod_starts() {
    let sandbox = Sandbox::new("bad-rule");
    let experiment = sandbox.start("bad-rule", "stop: {when: ['loss >']}", "report loss=1");

    let status = experiment.ends();
    assert_eq!(status["phase"], "Failed");
    assert!(status["message"].text().contains("stop.when[0]"), "{status}");
    assert!(experiment.pods().is_empty() && experiment.trials().is_empty());

    sandbox.start("bad-rule", "stop: {when: ['loss > 2']}", "report loss=1").succeeds();
}

#[test]
fn time_limits_end_a_trial_and_an_experiment_that_would_never_end() {
    let sandbox = Sandbox::new("time");
    let endless = r#"while next; do report --checkpoint "$state" loss=1; sleep 0.1; done"#;

    let short = sandbox.start("trial", "stop: {trialTime: 1s}", endless);
    let running = sandbox.start("experiment", "search: {samples: 9}\nparallelism: 1", endless);
    running.wait_for("a report", || {
        running.trials().first().is_some_and(|trial| trial["status"]["iteration"].as_u64() > Some(0))
    });
    sandbox.kubectl(&[
        "patch",
        "cexp/experiment",
        "--type=merge",
        r#"--patch={"spec": {"stop": {"experimentTime": "1s"}}}"#,
    ]);

    short.succeeds();
    assert!(short.trial(0)["status"]["stopReason"].text().contains("trialTime"));
    let status = running.succeeds();
    assert_eq!((status["trials"]["stopped"].count(), status["trials"]["total"].count()), (1, 1));
    assert!(status["message"].text().contains("experimentTime"), "{status}");
    assert!(running.trial(0)["status"]["stopReason"].text().contains("experimentTime"));
}

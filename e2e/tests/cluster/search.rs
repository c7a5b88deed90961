//! Which trials run, how many at once, and on which pods.

use cultivar_e2e::Sandbox;
use serde_json::json;

#[test]
fn a_grid_runs_each_point_once_on_reused_pods_that_go_at_the_end() {
    let sandbox = Sandbox::new("grid");
    let experiment = sandbox.start(
        "grid",
        "
        objective: {metric: area, mode: Maximize}
        parameters: [{name: width, grid: [1, 2, 3]}, {name: height, grid: [10, 20]}]
        parallelism: 2
        ",
        r#"
        echo "$index" >>/tmp/trials
        note started "$PARAM_width x $PARAM_height"
        gate start
        report area=$((PARAM_width * PARAM_height)) trials_in_pod="$(wc -l </tmp/trials)"
        "#,
    );

    experiment.wait_for("two running trials on two pods", || {
        let started = sandbox.gates.notes("started").len();
        started >= 2 && experiment.status()["trials"]["running"] == 2 && experiment.pods().len() == 2
    });
    assert_eq!(sandbox.gates.notes("started").len(), 2);
    sandbox.gates.open("start");
    let status = experiment.succeeds();

    let mut started = sandbox.gates.notes("started");
    started.sort();
    assert_eq!(started, ["1 x 10", "1 x 20", "2 x 10", "2 x 20", "3 x 10", "3 x 20"]);
    let trials = experiment.trials();
    let first_in_their_pod = trials.iter().filter(|trial| trial["status"]["metrics"]["trials_in_pod"] == 1);
    assert_eq!(first_in_their_pod.count(), 2);
    assert_eq!(status["trials"]["succeeded"], 6);
    assert_eq!(status["best"]["value"], 60);
    assert_eq!(status["best"]["parameters"], json!({"width": 3, "height": 20}));
    sandbox.kubectl(&["wait", "--for=condition=Complete", "cexp/grid"]);
    experiment.wait_for("the pods to go", || experiment.pods().is_empty());
    experiment.wait_for_event("Started");
    experiment.wait_for_event("Completed");
}

#[test]
fn a_search_starts_from_one_that_promoted_its_best_and_counted_what_its_pods_held() {
    let sandbox = Sandbox::new("promote");
    let script = r#"while next; do echo "$i" >"$state/i"; report --checkpoint "$state" score=$((PARAM_gain * i)) kb=$PARAM_gain; done"#;
    let first = sandbox.start(
        "first",
        "
        objective: {metric: score, mode: Maximize, others: [{metric: kb, mode: min}], constraints: [kb <= 8]}
        parameters: [{name: gain, int: {min: 1, max: 9}, prior: {value: 8}}]
        search: {algorithm: Auto, samples: 4, points: [{gain: 2}, {gain: 9}, {gain: 5}]}
        scheduler: {asha: {reductionFactor: 2, promote: true}}
        stop: {iterations: 3, totalIterations: 30}
        parallelism: 1
        ",
        script,
    );
    let second = sandbox.start(
        "second",
        "
        objective: {metric: score, mode: Maximize}
        parameters: [{name: gain, int: {min: 1, max: 1000}}]
        search: {from: [{experiment: first}]}
        stop: {iterations: 1}
        storage: null
        ",
        script,
    );

    let status = first.succeeds();
    assert_eq!(
        json!([status["algorithm"], status["best"]["value"], status["trials"]["paused"]]),
        json!(["Forest", 24, 0])
    );
    assert_eq!(status["pareto"].as_array().unwrap().len(), 3);
    assert_eq!(first.trial(1)["status"]["assessment"]["feasible"], false);
    let of_trials: f64 =
        first.trials().iter().map(|trial| trial["status"]["usage"]["podSeconds"].as_f64().unwrap()).sum();
    assert!(0.0 < of_trials && Some(of_trials) < status["usage"]["podSeconds"].as_f64(), "{of_trials}: {status}");
    assert_eq!(second.succeeds()["best"]["parameters"], json!({"gain": 8}));
}

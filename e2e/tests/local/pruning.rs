use cultivar_e2e::{Json, Sandbox};

use super::{expected, outcomes};

const SCRIPT: &str =
    r#"while next; do echo "$i" >"$state/i"; report --checkpoint "$state" score=$((PARAM_gain * i)); done"#;

#[test]
fn asha_cuts_at_its_rungs_and_a_cut_trial_saves_where_it_stands() {
    let sandbox = Sandbox::local("asha");
    let experiment = sandbox.start(
        "asha",
        "
        objective: {metric: score, mode: Maximize}
        parameters: [{name: gain, grid: [5, 1, 9, 2]}]
        scheduler: {asha: {gracePeriod: 2, reductionFactor: 2, maxIterations: 8}}
        checkpoints: {every: 0}
        parallelism: 1
        ",
        SCRIPT,
    );

    let status = experiment.succeeds();
    assert_eq!(outcomes(&experiment), expected([("Succeeded", 8), ("Stopped", 2), ("Succeeded", 8), ("Stopped", 2)]));
    assert_eq!(status["best"]["value"], 72);
    assert_eq!((experiment.saved_iterations(0), experiment.saved_iterations(1)), (vec![8], vec![2]));
    assert!(experiment.trial(1)["status"]["message"].text().contains("ASHA"));
    assert_eq!(sandbox.store.json(&format!("{}/trial.json", experiment.folder(1)))["phase"], "Stopped");
}

#[test]
fn the_median_rule_waits_for_enough_peers_and_for_its_grace_period() {
    let sandbox = Sandbox::local("median");
    let experiment = sandbox.start(
        "median",
        "
        objective: {metric: score, mode: Maximize}
        parameters: [{name: gain, grid: [8, 2, 6, 1, 9]}]
        scheduler: {median: {gracePeriod: 3}}
        stop: {iterations: 5}
        parallelism: 1
        storage: null
        ",
        SCRIPT,
    );

    experiment.succeeds();
    let full = ("Succeeded", 5);
    assert_eq!(outcomes(&experiment), expected([full, full, full, ("Stopped", 3), full]));
    assert!(experiment.wait_for_trial_event(3, "Stopped")[0].contains("median"));
}
